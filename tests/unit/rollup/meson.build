# SPDX-License-Identifier: GPL-2.0-or-later
unit_tests += [
  'rollup/counters',
  'rollup/flight_recorder',
  'rollup/pipeline',
  'rollup/rollup',
]
