# SPDX-License-Identifier: GPL-2.0-or-later
client_sources += files(
  'choice.c',
  'draw.c',
  'fetcher.c',
  'keys.c',
  'main_table.c',
  'page.c',
  'paint.c',
  'refresh.c',
  'screen.c',
  'sparklines.c',
  'terminal.c',
)
