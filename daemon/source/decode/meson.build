# SPDX-License-Identifier: GPL-2.0-or-later
daemon_sources += files(
  'decoder.c',
  'dialect.c',
  'event_formats.c',
  'event_table.c',
  'merge.c',
  'page.c',
)
