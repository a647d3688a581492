# SPDX-License-Identifier: GPL-2.0-or-later
daemon_libraries = [
  common_dep,
  dependency('libtracecmd', include_type: 'system'),
  dependency('libtraceevent', version: '>= 1.7.1', include_type: 'system'),
  dependency('libtracefs', version: '>= 1.6', include_type: 'system'),
  dependency('libuv'),
  dependency('threads'),
]

# meson configures again when a file that it has read changes.
shipped_causes = import('fs').read('../data/causes.conf').replace('\\', '\\\\').replace('"', '\\"')
configure_file(
  output: 'shipped_causes.h',
  configuration: {'SHIPPED_CAUSES': '"' + shipped_causes.replace('\n', '\\n') + '"'},
)

daemon_library = static_library(
  'daemon',
  'alert/alert.c',
  'alert/rules.c',
  'alert/tally.c',
  'analysis/analysis.c',
  'analysis/arrival.c',
  'analysis/functions.c',
  'analysis/match.c',
  'analysis/pending.c',
  'analysis/tasks.c',
  'audit.c',
  'batch.c',
  'bus.c',
  'bus_link.c',
  'causes.c',
  'collector.c',
  'config.c',
  'follower.c',
  'handover.c',
  'instance.c',
  'live.c',
  'log.c',
  'options.c',
  'pipeline.c',
  'queries.c',
  'recorder.c',
  'replay.c',
  'rule.c',
  'source/capture.c',
  'source/decoder.c',
  'source/dialect.c',
  'source/filters.c',
  'source/interrupts.c',
  'source/kallsyms.c',
  'source/machine.c',
  'source/merge.c',
  'source/probes.c',
  'stall.c',
  'store.c',
  'topology.c',
  implicit_include_directories: false,
  dependencies: daemon_libraries,
)

daemon_dep = declare_dependency(link_with: daemon_library, dependencies: daemon_libraries)
