# SPDX-License-Identifier: GPL-2.0-or-later
unit_tests += [
  'query/alert_query',
  'query/events',
  'query/explain',
  'query/histogram_query',
  'query/kept_hits',
  'query/local_windows',
  'query/missing_features',
  'query/query',
  'query/remedies',
  'query/stall_shares',
]
