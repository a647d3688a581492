# SPDX-License-Identifier: GPL-2.0-or-later
daemon_sources += files(
  'cause_match.c',
  'cause_values.c',
  'causes.c',
  'config.c',
  'options.c',
  'remedy_list.c',
  'rule.c',
  'rule_doubts.c',
  'schedule.c',
  'settings.c',
  'watched_cpus.c',
)
