# SPDX-License-Identifier: GPL-2.0-or-later
common_sources += files(
  'affinity.c',
  'cmdline.c',
  'host_facts.c',
  'interrupts.c',
  'topology.c',
)
