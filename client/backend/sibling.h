// SPDX-License-Identifier: GPL-2.0-or-later
/* What it takes to run the ipid that is installed beside this program on a database of its own. */
#pragma once

#include "common/base/util.h"

int sibling_find(char **ret_path, struct error *error);
/* A private folder under $TMPDIR or /tmp. */
int sibling_make_folder(char **ret_path, struct error *error);
void sibling_remove_folder(const char *path);
