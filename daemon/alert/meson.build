# SPDX-License-Identifier: GPL-2.0-or-later
daemon_sources += files(
  'alert.c',
  'mutes.c',
  'placement.c',
  'routine.c',
  'rulebook.c',
  'rules.c',
  'silence.c',
  'tally.c',
)
