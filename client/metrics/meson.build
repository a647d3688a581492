# SPDX-License-Identifier: GPL-2.0-or-later
client_sources += files(
  'exposition.c',
  'listener.c',
  'server.c',
  'textfile.c',
)
