# SPDX-License-Identifier: GPL-2.0-or-later
unit_tests += [
  'model/filter',
  'model/histogram',
  'model/user_stack',
]
