# SPDX-License-Identifier: GPL-2.0-or-later
client_sources += files(
  'check_activity.c',
  'check_boot.c',
  'check_memory.c',
  'check_scheduler.c',
  'check_steering.c',
  'doctor.c',
  'finding.c',
  'host_state.c',
  'interrupt_table.c',
  'print.c',
  'tasks.c',
)
