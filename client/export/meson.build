# SPDX-License-Identifier: GPL-2.0-or-later
client_sources += files(
  'charts.c',
  'database.c',
  'export.c',
  'folded.c',
  'html.c',
  'markup.c',
  'nesting.c',
  'output.c',
  'page.c',
  'perfetto.c',
)
