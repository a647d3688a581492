# SPDX-License-Identifier: GPL-2.0-or-later
unit_tests = [
  'affinity',
  'config',
  'cpuset',
  'filter',
  'ini',
  'names',
  'rule',
  'table',
  'text',
  'times',
  'topology',
]

unit_dependencies = [daemon_dep, dependency('cmocka')]
unit_support = static_library('unit-support', 'support.c', dependencies: unit_dependencies)

foreach name : unit_tests
  test(
    name,
    executable('test_' + name, 'test_' + name + '.c', link_with: unit_support, dependencies: unit_dependencies),
    protocol: 'tap',
    env: {'CMOCKA_MESSAGE_OUTPUT': 'TAP'},
  )
endforeach
