// SPDX-License-Identifier: GPL-2.0-or-later
/* A file for node_exporter's textfile collector. */
#pragma once

#include "common/base/util.h"

/* Replaces the file in one step, and leaves it readable by everyone. */
int textfile_write(const char *path, const char *text, struct error *error);
