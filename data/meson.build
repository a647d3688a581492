# SPDX-License-Identifier: GPL-2.0-or-later
# An example to copy: in /etc, each install would overwrite the administrator's own.
install_data('ipid.conf', install_dir: get_option('datadir') / 'doc/ipid')
install_emptydir(get_option('sysconfdir') / 'ipid/ipid.conf.d')
install_emptydir(get_option('sysconfdir') / 'ipid/causes.d')

# systemd looks in lib, whatever libdir is.
install_data('ipid.catalog', install_dir: 'lib/systemd/catalog')

install_data(
  'prometheus/grafana-dashboard.json',
  'prometheus/ipid.rules.yml',
  install_dir: get_option('datadir') / 'ipid/prometheus',
)
