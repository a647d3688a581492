# SPDX-License-Identifier: GPL-2.0-or-later
daemon_sources += files(
  'commit_loop.c',
  'handover.c',
  'loss_check.c',
  'reconfigure.c',
  'stack_throttle.c',
  'tamper_check.c',
  'wait_notice.c',
)
