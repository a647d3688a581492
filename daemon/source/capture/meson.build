# SPDX-License-Identifier: GPL-2.0-or-later
daemon_sources += files(
  'capture.c',
  'dat/index.c',
  'dat/pages.c',
  'dat/reader.c',
  'guard.c',
  'progress.c',
  'text/event.c',
  'text/file.c',
  'text/line.c',
  'text/mask.c',
  'text/reader.c',
  'text/survey.c',
  'text/symbols.c',
  'text/tasks.c',
  'text/window.c',
)
