# SPDX-License-Identifier: GPL-2.0-or-later
unit_tests += [
  'alert/placement',
  'alert/routine',
  'alert/rulebook',
  'alert/rules',
  'alert/silence',
]
