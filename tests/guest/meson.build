# SPDX-License-Identifier: GPL-2.0-or-later

# Never sanitized: ASan's own mappings would add TLB flushes to the known counts.
executable(
  'ipid-workload',
  'workload.c',
  'workload_memory.c',
  dependencies: dependency('threads'),
  override_options: ['b_sanitize=none'],
  install: false,
)

executable(
  'ipid-steps',
  'steps.c',
  dependencies: dependency('threads'),
  override_options: ['b_sanitize=none'],
  install: false,
)

executable(
  'ipid-stalls',
  'stalls.c',
  dependencies: dependency('threads'),
  override_options: ['b_sanitize=none'],
  install: false,
)

# The tests build it themselves, in several ways.
executable(
  'ipid-frees',
  'frees.c',
  dependencies: dependency('threads'),
  override_options: ['b_sanitize=none'],
  install: false,
)

if host_machine.cpu_family() == 'x86_64'
  executable(
    'ipid-vm',
    'vm.c',
    dependencies: dependency('threads'),
    override_options: ['b_sanitize=none'],
    install: false,
  )
endif
