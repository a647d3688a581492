# SPDX-License-Identifier: GPL-2.0-or-later
common_libraries = [
  dependency('json-c', include_type: 'system'),
  dependency('libsystemd', version: '>= 247'),
  dependency('sqlite3', version: '>= 3.34'),
]

common_sources = []
subdir('base')
subdir('bus')
subdir('db')
subdir('machine')
subdir('model')
subdir('query')
subdir('recording')

common_library = static_library(
  'common',
  common_sources,
  include_directories: root_include,
  implicit_include_directories: false,
  dependencies: common_libraries,
)

common_dep = declare_dependency(
  link_with: common_library,
  include_directories: root_include,
  dependencies: common_libraries,
)
