# SPDX-License-Identifier: GPL-2.0-or-later
common_sources += files(
  'db.c',
  'dbcopy.c',
  'migration.c',
  'schema.c',
)
