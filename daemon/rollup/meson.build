# SPDX-License-Identifier: GPL-2.0-or-later
daemon_sources += files(
  'batch.c',
  'capture_doubts.c',
  'counters.c',
  'features_in_force.c',
  'flight_recorder.c',
  'gaps.c',
  'neighbours.c',
  'pipeline.c',
  'rollup.c',
  'sampler.c',
  'seen_senders.c',
  'spans.c',
  'status.c',
  'stored_clock.c',
  'waiting_work.c',
)
