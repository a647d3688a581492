# SPDX-License-Identifier: GPL-2.0-or-later
daemon_sources += files(
  'causes.c',
  'config.c',
  'options.c',
  'rule.c',
  'schedule.c',
  'settings.c',
  'watched_cpus.c',
)
