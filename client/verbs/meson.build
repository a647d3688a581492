# SPDX-License-Identifier: GPL-2.0-or-later
client_sources += files(
  'alerts.c',
  'check.c',
  'comparison.c',
  'cpus.c',
  'diff.c',
  'doctor.c',
  'events.c',
  'export.c',
  'follow.c',
  'hist.c',
  'metrics.c',
  'rules.c',
  'status.c',
  'top.c',
  'why.c',
)
