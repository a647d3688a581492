# SPDX-License-Identifier: GPL-2.0-or-later
executable('ipid-feed', 'feed.c', dependencies: daemon_dep, install: false)
executable('ipid-chores', 'chores.c', override_options: ['b_sanitize=none'], install: false)
