# SPDX-License-Identifier: GPL-2.0-or-later
client_sources += files(
  'backend.c',
  'bus.c',
  'child.c',
  'ipid_path.c',
  'private_daemon.c',
  'replay.c',
  'request.c',
  'service_state.c',
  'temp_folder.c',
  'watched_command.c',
)
