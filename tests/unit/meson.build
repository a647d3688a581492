# SPDX-License-Identifier: GPL-2.0-or-later
unit_tests = [
  'affinity',
  'alert_query',
  'analysis',
  'blame',
  'causes',
  'config',
  'counters',
  'cpuset',
  'disorder',
  'doctor',
  'events',
  'fair_queue',
  'filter',
  'histogram',
  'histogram_query',
  'history',
  'ini',
  'interrupts',
  'kallsyms',
  'kernel_filters',
  'migration',
  'names',
  'owner',
  'page',
  'pipeline',
  'query',
  'retention',
  'rule',
  'rulebook',
  'rules',
  'storage_faults',
  'table',
  'text',
  'times',
  'topology',
]

unit_dependencies = [daemon_dep, client_dep, dependency('cmocka')]
unit_support = static_library('unit-support', 'ledger.c', 'rig.c', 'scene.c', 'support.c', dependencies: unit_dependencies)

foreach name : unit_tests
  test(
    name,
    executable('test_' + name, 'test_' + name + '.c', link_with: unit_support, dependencies: unit_dependencies),
    protocol: 'tap',
    suite: name in ['history', 'retention', 'storage_faults'] ? ['slow'] : [],
    timeout: 180,
    env: {'CMOCKA_MESSAGE_OUTPUT': 'TAP'},
  )
endforeach
