# SPDX-License-Identifier: GPL-2.0-or-later
unit_tests += [
  'config/causes',
  'config/config',
  'config/rule',
  'config/rule_scope',
  'config/schedule',
]
