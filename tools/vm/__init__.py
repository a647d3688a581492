# SPDX-License-Identifier: GPL-2.0-or-later
"""A throw-away QEMU guest with isolated CPUs, for tools/guest and the guest tests."""
