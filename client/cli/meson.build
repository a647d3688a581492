# SPDX-License-Identifier: GPL-2.0-or-later
client_sources += files(
  'command_line.c',
  'help.c',
  'options.c',
  'verb.c',
)
