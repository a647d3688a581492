# SPDX-License-Identifier: GPL-2.0-or-later
client_sources += files(
  'bar.c',
  'csv.c',
  'paragraphs.c',
  'render.c',
  'table.c',
)
