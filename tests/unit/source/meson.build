# SPDX-License-Identifier: GPL-2.0-or-later
unit_tests += [
  'source/collector',
  'source/event_table',
  'source/kernel_filters',
  'source/merge',
  'source/page',
]
if has_bpf
  unit_tests += 'source/rings'
endif
