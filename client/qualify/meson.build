# SPDX-License-Identifier: GPL-2.0-or-later
client_sources += files(
  'judge.c',
  'prepare.c',
  'print.c',
  'report.c',
  'run.c',
  'spinner.c',
  'tally.c',
)
