# SPDX-License-Identifier: GPL-2.0-or-later
common_sources += files(
  'atomic_file.c',
  'cpuset.c',
  'ini.c',
  'json.c',
  'keyed_array.c',
  'names.c',
  'out_of_memory.c',
  'packed_rows.c',
  'rows.c',
  'table.c',
  'text.c',
  'text_file.c',
  'times.c',
  'util.c',
)
