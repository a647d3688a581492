# SPDX-License-Identifier: GPL-2.0-or-later
unit_tests += [
  'storage/history',
  'storage/local_history',
  'storage/migration',
  'storage/retention',
  'storage/roll_up',
  'storage/storage_faults',
]
