# SPDX-License-Identifier: GPL-2.0-or-later
unwinder_libraries = [
  common_dep,
  dependency('libdw', include_type: 'system'),
  dependency('libelf', include_type: 'system'),
  meson.get_compiler('c').find_library('iberty'),
]

unwinder_library = static_library(
  'unwinder',
  'files.c',
  'frame_names.c',
  'memory_map.c',
  'messages.c',
  'parser.c',
  'processes.c',
  'supervisor.c',
  'unwind.c',
  implicit_include_directories: false,
  dependencies: unwinder_libraries,
)

unwinder_dep = declare_dependency(
  link_with: unwinder_library,
  # libiberty has a function of this name too. Asked for from the start, it is found in common/ first.
  link_args: '-Wl,--undefined=xstrdup',
  dependencies: unwinder_libraries,
)
executable('ipid-unwinder', 'main.c', dependencies: unwinder_dep, install: true, install_dir: get_option('libexecdir'))
