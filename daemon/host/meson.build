# SPDX-License-Identifier: GPL-2.0-or-later
daemon_sources += files(
  'interrupt_counts.c',
  'kallsyms.c',
  'machine.c',
  'pod_names.c',
  'pods.c',
  'proc_tasks.c',
  'task_lookups.c',
  'vm_names.c',
)
