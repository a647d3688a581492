# SPDX-License-Identifier: GPL-2.0-or-later
daemon_sources += files(
  'filters.c',
  'instance.c',
  'instance_setup.c',
  'probes.c',
)
