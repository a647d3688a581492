# SPDX-License-Identifier: GPL-2.0-or-later
client_sources += files(
  'bar.c',
  'csv.c',
  'hint.c',
  'mutes.c',
  'noise_table.c',
  'paragraphs.c',
  'render.c',
  'table.c',
  'task_text.c',
  'view.c',
  'waiting.c',
)
