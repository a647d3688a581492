# SPDX-License-Identifier: GPL-2.0-or-later
daemon_sources += files(
  'event_queue.c',
  'log.c',
  'loop.c',
  'privileges.c',
  'worker.c',
)
