# SPDX-License-Identifier: GPL-2.0-or-later
common_sources += files(
  'chunk.c',
  'recording.c',
)
