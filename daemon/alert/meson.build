# SPDX-License-Identifier: GPL-2.0-or-later
daemon_sources += files(
  'alert.c',
  'rulebook.c',
  'rules.c',
  'tally.c',
)
