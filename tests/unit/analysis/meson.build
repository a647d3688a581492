# SPDX-License-Identifier: GPL-2.0-or-later
unit_tests += [
  'analysis/analysis',
  'analysis/blame',
  'analysis/disorder',
  'analysis/owner',
]
