# SPDX-License-Identifier: GPL-2.0-or-later
daemon_sources += files(
  'dbfile.c',
  'histogram_sql.c',
  'prune.c',
  'retention.c',
  'writer.c',
)
