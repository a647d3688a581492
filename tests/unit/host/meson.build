# SPDX-License-Identifier: GPL-2.0-or-later
unit_tests += [
  'host/guest_and_pod_names',
  'host/kallsyms',
]
