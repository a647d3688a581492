# SPDX-License-Identifier: GPL-2.0-or-later
common_sources += files(
  'column.c',
  'feature.c',
  'field.c',
  'filter.c',
  'histogram.c',
  'kind.c',
  'measure.c',
  'priority.c',
  'sender.c',
  'series.c',
  'single_keys.c',
  'suspect.c',
  'user_stack.c',
  'workload.c',
)
