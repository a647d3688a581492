# SPDX-License-Identifier: GPL-2.0-or-later
client_sources += files(
  'coverage.c',
  'files.c',
  'fleet.c',
  'hosts.c',
  'merge_noise.c',
  'merge_top.c',
  'merge_why.c',
  'merged_rows.c',
  'notes.c',
  'question.c',
)
