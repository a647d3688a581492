# SPDX-License-Identifier: GPL-2.0-or-later
daemon_sources += files(
  'analysis.c',
  'arrival.c',
  'blame.c',
  'cause.c',
  'functions.c',
  'match.c',
  'owner.c',
  'pending.c',
  'stacks.c',
  'tasks.c',
  'work.c',
)
