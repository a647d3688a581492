# SPDX-License-Identifier: GPL-2.0-or-later
unit_tests += [
  'base/cpuset',
  'base/ini',
  'base/names',
  'base/packed_rows',
  'base/table',
  'base/text',
  'base/times',
]
