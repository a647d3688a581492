# SPDX-License-Identifier: GPL-2.0-or-later
daemon_sources += files(
  'aiming.c',
  'buffer_sizes.c',
  'buffers.c',
  'events.c',
  'filters.c',
  'formats.c',
  'grace_period.c',
  'instance.c',
  'kvm_events.c',
  'noise.c',
  'probes.c',
  'tracefs.c',
)
