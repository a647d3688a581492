# SPDX-License-Identifier: GPL-2.0-or-later
# Each has a NAME.c and a seeds/NAME.
fuzz_targets = [
  'config',
  'dat',
  'events',
  'machine',
  'query',
  'text',
  'values',
]

fuzz_dependencies = [daemon_dep, client_dep]
fuzz_harness = static_library(
  'fuzz-harness',
  ['harness.c'] + (get_option('fuzz') ? [] : ['main.c']),
  dependencies: fuzz_dependencies,
)

foreach name : fuzz_targets
  program = executable(
    'fuzz-' + name,
    name + '.c',
    c_args: '-DCAPTURES="@0@"'.format(meson.project_source_root() / 'tests/replay/captures'),
    link_whole: fuzz_harness,
    link_args: ['-Wl,--wrap=read_file'] + (get_option('fuzz') ? ['-fsanitize=fuzzer'] : []),
    dependencies: fuzz_dependencies,
  )
  if not get_option('fuzz')
    test('fuzz-' + name, program, args: meson.current_source_dir() / 'seeds' / name, protocol: 'tap')
  endif
endforeach
