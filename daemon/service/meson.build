# SPDX-License-Identifier: GPL-2.0-or-later
daemon_sources += files(
  'aim.c',
  'commit_loop.c',
  'committer.c',
  'handover.c',
  'kvm_follower.c',
  'last_look.c',
  'loss_check.c',
  'other_clocks.c',
  'own_ipis.c',
  'program.c',
  'reconfigure.c',
  'reload_request.c',
  'signals.c',
  'stack_throttle.c',
  'tamper_check.c',
  'wait_notice.c',
)
