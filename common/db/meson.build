# SPDX-License-Identifier: GPL-2.0-or-later
common_sources += files(
  'bucket_rows.c',
  'db.c',
  'dbcopy.c',
  'format1.c',
  'format1_features.c',
  'format2.c',
  'formats.c',
  'migration.c',
  'schema.c',
  'span_features.c',
  'sql.c',
)
