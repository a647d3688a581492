// SPDX-License-Identifier: GPL-2.0-or-later
/* A private folder under $TMPDIR or /tmp, for the database of an ipid that this program runs. */
#pragma once

#include "common/base/util.h"

int temp_folder_make(char **ret_path, struct error *error);
/* With all that is in it. */
void temp_folder_remove(const char *path);
