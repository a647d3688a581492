# SPDX-License-Identifier: GPL-2.0-or-later
"""The benchmarks behind bench/run."""
