# SPDX-License-Identifier: GPL-2.0-or-later
client_libraries = [common_dep, dependency('smartcols', version: '>= 2.31')]
client_libraries += dependency('libmicrohttpd', version: '>= 0.9.71')
client_libraries += [dependency('ncursesw'), dependency('threads')]

report_style = import('fs').read('../data/report.css').replace('\\', '\\\\').replace('"', '\\"')
configure_file(
  output: 'report_style.h',
  configuration: {'REPORT_STYLE': '"' + report_style.replace('\n', '\\n') + '"'},
)

client_sources = []
subdir('backend')
subdir('check')
subdir('cli')
subdir('doctor')
subdir('export')
subdir('fleet')
subdir('metrics')
subdir('qualify')
subdir('render')
subdir('screen')
subdir('stalls')
subdir('verbs')

client_library = static_library(
  'client',
  client_sources,
  dependencies: client_libraries,
)

client_dep = declare_dependency(link_with: client_library, dependencies: client_libraries)
