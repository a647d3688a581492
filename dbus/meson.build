# SPDX-License-Identifier: GPL-2.0-or-later
install_data('io.ipid1.conf', install_dir: get_option('datadir') / 'dbus-1/system.d')
install_data('io.ipid1.xml', install_dir: get_option('datadir') / 'dbus-1/interfaces')
