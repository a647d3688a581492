# SPDX-License-Identifier: GPL-2.0-or-later
client_sources += files(
  'ask.c',
  'print.c',
  'spike_csv.c',
  'spike_cyclictest.c',
  'spike_text.c',
  'spike_words.c',
  'spikes.c',
  'stall_time.c',
  'summary.c',
)
