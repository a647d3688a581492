# SPDX-License-Identifier: GPL-2.0-or-later
unit_tests += [
  'machine/affinity',
  'machine/container',
  'machine/interrupts',
  'machine/topology',
]
