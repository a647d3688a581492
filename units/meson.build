# SPDX-License-Identifier: GPL-2.0-or-later
# systemd looks in lib, whatever libdir is.
configure_file(
  input: 'ipid.service.in',
  output: 'ipid.service',
  configuration: {'bindir': get_option('prefix') / get_option('bindir')},
  install_dir: 'lib/systemd/system',
)

configure_file(
  input: 'ipid-exporter.service.in',
  output: 'ipid-exporter.service',
  configuration: {'bindir': get_option('prefix') / get_option('bindir')},
  install_dir: 'lib/systemd/system',
)

install_data('ipid.sysusers', rename: 'ipid.conf', install_dir: 'lib/sysusers.d')
