# SPDX-License-Identifier: GPL-2.0-or-later
client_sources += files(
  'backend.c',
  'bus.c',
  'private_daemon.c',
  'replay.c',
  'request.c',
  'sibling.c',
  'trial.c',
)
