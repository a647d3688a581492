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

if has_bpf
  install_data('ipid-unwinder.socket', install_dir: 'lib/systemd/system')
  configure_file(
    input: 'ipid-unwinder@.service.in',
    output: 'ipid-unwinder@.service',
    configuration: {'libexecdir': get_option('prefix') / get_option('libexecdir')},
    install_dir: 'lib/systemd/system',
  )
endif
