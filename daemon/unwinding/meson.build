# SPDX-License-Identifier: GPL-2.0-or-later
daemon_sources += files('link.c', 'user_stacks.c')
