# SPDX-License-Identifier: GPL-2.0-or-later
daemon_sources += files(
  'analysis.c',
  'arrival.c',
  'blame.c',
  'cause.c',
  'functions.c',
  'match.c',
  'new_hits.c',
  'owner.c',
  'pending.c',
  'readiness.c',
  'renames.c',
  'report.c',
  'stacks.c',
  'tasks.c',
  'work.c',
)
