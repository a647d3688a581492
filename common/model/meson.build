# SPDX-License-Identifier: GPL-2.0-or-later
common_sources += files(
  'feature.c',
  'field.c',
  'filter.c',
  'histogram.c',
  'kind.c',
  'series.c',
)
