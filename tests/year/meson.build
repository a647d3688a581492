# SPDX-License-Identifier: GPL-2.0-or-later
executable('ipid-simulate', 'simulate.c', dependencies: daemon_dep, install: false)
