# SPDX-License-Identifier: GPL-2.0-or-later
unit_tests += [
  'analysis/analysis',
  'analysis/blame',
  'analysis/disorder',
  'analysis/local',
  'analysis/owner',
  'analysis/preemptions',
  'analysis/time_once',
]
