# SPDX-License-Identifier: GPL-2.0-or-later
daemon_sources += files(
  'kallsyms.c',
  'machine.c',
  'proc_tasks.c',
  'task_lookups.c',
)
