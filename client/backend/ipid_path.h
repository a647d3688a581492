// SPDX-License-Identifier: GPL-2.0-or-later
/* Finds the ipid that is installed beside this program, and so has the same version. */
#pragma once

#include "common/base/util.h"

int ipid_path_find(char **ret_path, struct error *error);
