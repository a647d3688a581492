# SPDX-License-Identifier: GPL-2.0-or-later
client_libraries = [common_dep, dependency('smartcols', version: '>= 2.31')]

client_library = static_library(
  'client',
  'backend.c',
  'bar.c',
  'bus.c',
  'follow.c',
  'doctor/check_activity.c',
  'doctor/check_boot.c',
  'doctor/check_memory.c',
  'doctor/check_scheduler.c',
  'doctor/check_steering.c',
  'doctor/doctor.c',
  'doctor/exam.c',
  'doctor/finding.c',
  'doctor/interrupts.c',
  'doctor/print.c',
  'doctor/tasks.c',
  'help.c',
  'options.c',
  'render.c',
  'render_csv.c',
  'render_table.c',
  'replay.c',
  'request.c',
  'verb.c',
  'verbs/cpus.c',
  'verbs/doctor.c',
  'verbs/events.c',
  'verbs/hist.c',
  'verbs/status.c',
  'verbs/top.c',
  'verbs/why.c',
  dependencies: client_libraries,
)

client_dep = declare_dependency(link_with: client_library, dependencies: client_libraries)
