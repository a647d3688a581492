# SPDX-License-Identifier: GPL-2.0-or-later
client_sources += files(
  'report.c',
  'sums.c',
)
