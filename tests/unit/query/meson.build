# SPDX-License-Identifier: GPL-2.0-or-later
unit_tests += [
  'query/alert_query',
  'query/events',
  'query/histogram_query',
  'query/local_windows',
  'query/missing_features',
  'query/query',
]
