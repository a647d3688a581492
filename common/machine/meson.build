# SPDX-License-Identifier: GPL-2.0-or-later
common_sources += files(
  'affinity.c',
  'cmdline.c',
  'container.c',
  'host_facts.c',
  'interrupts.c',
  'lockdown.c',
  'proc_ids.c',
  'topology.c',
  'vcpus.c',
)
