# SPDX-License-Identifier: GPL-2.0-or-later
# Each folder adds FOLDER/NAME for its test_NAME.c.
unit_tests = []
subdir('alert')
subdir('analysis')
subdir('base')
subdir('bus')
subdir('cli')
subdir('config')
subdir('core')
subdir('doctor')
subdir('export')
subdir('host')
subdir('machine')
subdir('model')
subdir('query')
subdir('rollup')
subdir('source')
subdir('storage')

unit_dependencies = [daemon_dep, client_dep, dependency('cmocka')]
if has_bpf
  subdir('unwinder')
  unit_dependencies += unwinder_dep
endif
unit_support = static_library(
  'unit-support',
  'support/ledger.c',
  'support/local_scene.c',
  'support/rig.c',
  'support/scene.c',
  'support/support.c',
  dependencies: unit_dependencies,
)

foreach path : unit_tests
  name = path.split('/')[1]
  test(
    name,
    executable(
      'test_' + name,
      path.replace('/', '/test_') + '.c',
      link_with: unit_support,
      dependencies: unit_dependencies,
    ),
    protocol: 'tap',
    suite: name in ['history', 'local_history', 'retention', 'roll_up', 'storage_faults'] ? ['slow'] : [],
    timeout: 180,
    env: {'CMOCKA_MESSAGE_OUTPUT': 'TAP'},
  )
endforeach
