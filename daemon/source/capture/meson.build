# SPDX-License-Identifier: GPL-2.0-or-later
daemon_sources += files(
  'capture.c',
  'dat/cursor.c',
  'dat/formats.c',
  'dat/index.c',
  'dat/metadata.c',
  'dat/pages.c',
  'dat/reader.c',
  'progress.c',
  'text/event.c',
  'text/line.c',
  'text/mask.c',
  'text/reader.c',
  'text/survey.c',
  'text/symbols.c',
  'text/tasks.c',
  'text/window.c',
)
