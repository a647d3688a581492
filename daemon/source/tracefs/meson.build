# SPDX-License-Identifier: GPL-2.0-or-later
daemon_sources += files(
  'buffer_sizes.c',
  'buffers.c',
  'events.c',
  'filters.c',
  'instance.c',
  'probes.c',
  'tracefs.c',
)
