# SPDX-License-Identifier: GPL-2.0-or-later
common_libraries = [
  dependency('inih'),
  dependency('json-c', include_type: 'system'),
  dependency('libsystemd', version: '>= 252'),
  dependency('sqlite3', version: '>= 3.35'),
]

common_library = static_library(
  'common',
  'affinity.c',
  'cmdline.c',
  'cpuset.c',
  'db.c',
  'field.c',
  'filter.c',
  'ini.c',
  'json.c',
  'names.c',
  'query/coverage.c',
  'query/cpus.c',
  'query/listing.c',
  'query/query.c',
  'query/request.c',
  'query/scan.c',
  'query/status.c',
  'query/top.c',
  'query/window.c',
  'schema.c',
  'table.c',
  'text.c',
  'times.c',
  'topology.c',
  'util.c',
  'wire.c',
  include_directories: root_include,
  implicit_include_directories: false,
  dependencies: common_libraries,
)

common_dep = declare_dependency(
  link_with: common_library,
  include_directories: root_include,
  dependencies: common_libraries,
)
