# SPDX-License-Identifier: GPL-2.0-or-later
unit_tests += [
  'machine/affinity',
  'machine/interrupts',
  'machine/topology',
]
