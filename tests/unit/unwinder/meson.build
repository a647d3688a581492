# SPDX-License-Identifier: GPL-2.0-or-later
unit_tests += ['unwinder/memory_map']
