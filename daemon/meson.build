# SPDX-License-Identifier: GPL-2.0-or-later
daemon_libraries = [
  common_dep,
  dependency('libarchive'),
  dependency('libtraceevent', version: '>= 1.7.1', include_type: 'system'),
  dependency('libtracefs', version: '>= 1.6', include_type: 'system'),
  dependency('libuv'),
  dependency('libzstd'),
  dependency('threads'),
]

# meson configures again when a file that it has read changes.
shipped_causes = import('fs').read('../data/causes.conf').replace('\\', '\\\\').replace('"', '\\"')
configure_file(
  output: 'shipped_causes.h',
  configuration: {'SHIPPED_CAUSES': '"' + shipped_causes.replace('\n', '\\n') + '"'},
)

daemon_sources = files('collector.c', 'live.c', 'replay.c', 'source/choice.c', 'store.c')
subdir('alert')
subdir('analysis')
subdir('bus')
subdir('config')
subdir('core')
subdir('host')
subdir('rollup')
subdir('service')
subdir('source/bpf')
subdir('source/capture')
subdir('source/decode')
subdir('source/tracefs')
subdir('storage')
subdir('unwinding')

daemon_library = static_library(
  'daemon',
  daemon_sources,
  implicit_include_directories: false,
  dependencies: daemon_libraries,
)

daemon_dep = declare_dependency(link_with: daemon_library, dependencies: daemon_libraries)
