# SPDX-License-Identifier: GPL-2.0-or-later
# In the order of --help. Each has a NAME.c that defines verb_NAME.
verb_names = [
  'top',
  'noise',
  'events',
  'why',
  'explain',
  'hist',
  'check',
  'qualify',
  'diff',
  'cpus',
  'alerts',
  'rules',
  'mute',
  'status',
  'doctor',
  'metrics',
  'export',
]

foreach name : verb_names
  client_sources += files(name + '.c')
endforeach
configure_file(
  output: 'verb_names.h',
  configuration: {'VERB_NAMES(X)': 'X(' + ') X('.join(verb_names) + ')'},
)

client_sources += files(
  'comparison.c',
  'follow.c',
  'verbs.c',
)
