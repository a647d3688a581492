# SPDX-License-Identifier: GPL-2.0-or-later

# Built with the tests, which run it. Never sanitized: ASan's own mappings would stall it.
executable(
  'stall_watch',
  'stall_watch.c',
  dependencies: [dependency('libsystemd'), dependency('threads')],
  override_options: ['b_sanitize=none'],
  install: false,
)
