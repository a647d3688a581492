# SPDX-License-Identifier: GPL-2.0-or-later
common_sources += files(
  'atomic_file.c',
  'cpuset.c',
  'ini.c',
  'json.c',
  'names.c',
  'table.c',
  'text.c',
  'times.c',
  'util.c',
)
