# SPDX-License-Identifier: GPL-2.0-or-later
project(
  'ipid',
  'c',
  version: '0.1.0',
  license: 'GPL-2.0-or-later',
  meson_version: '>= 0.61',
  default_options: ['c_std=gnu11', 'warning_level=2', 'buildtype=debugoptimized', 'prefix=/usr'],
)

add_project_arguments(
  '-D_GNU_SOURCE',
  '-DIPID_VERSION="@0@"'.format(meson.project_version()),
  '-DUNWINDER_PATH="@0@"'.format(get_option('prefix') / get_option('libexecdir') / 'ipid-unwinder'),
  '-Wconversion',
  '-Wshadow',
  '-Wmissing-prototypes',
  '-Wformat=2',
  '-Wno-format-nonliteral',
  language: 'c',
)

if get_option('fuzz')
  # clang counts NULL + 0, the end of an empty array, as pointer overflow. gcc's check, which does not, stays.
  add_project_arguments(
    '-fsanitize=fuzzer-no-link',
    '-fno-sanitize-recover=all',
    '-fno-sanitize=pointer-overflow',
    language: 'c',
  )
endif

root_include = include_directories('.')

subdir('common')
subdir('daemon')
subdir('client')
subdir('completion')
subdir('data')
subdir('dbus')
subdir('man')
subdir('units')
if has_bpf
  subdir('unwinder')
endif

# Side by side, here as in bindir: `ipictl --from` runs the ipid beside itself.
ipid = executable('ipid', 'daemon/ipid.c', dependencies: daemon_dep, install: true)
ipictl = executable('ipictl', 'client/ipictl.c', dependencies: client_dep, install: true)

if get_option('tests')
  # Only the unit tests need more than the product does. tools/test installs it.
  if dependency('cmocka', required: false).found()
    subdir('tests/unit')
  endif
  subdir('tests/replay')
  subdir('tests/guest')
  subdir('tests/year')
  subdir('bench')
  subdir('examples')
endif
if get_option('tests') or get_option('fuzz')
  subdir('tests/fuzz')
endif
