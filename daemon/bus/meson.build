# SPDX-License-Identifier: GPL-2.0-or-later
daemon_sources += files(
  'backup.c',
  'callers.c',
  'connection.c',
  'fair_queue.c',
  'interface.c',
  'pump.c',
  'query_queue.c',
  'socket.c',
)
