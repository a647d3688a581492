# SPDX-License-Identifier: GPL-2.0-or-later
daemon_sources += files(
  'batch.c',
  'counters.c',
  'gaps.c',
  'pipeline.c',
  'sampler.c',
  'seen_senders.c',
)
