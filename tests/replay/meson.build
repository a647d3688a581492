# SPDX-License-Identifier: GPL-2.0-or-later
executable('bus-host', 'bus_host.c', dependencies: daemon_dep, install: false)
executable('ipid-open-store', 'storage/open_store.c', dependencies: daemon_dep)
