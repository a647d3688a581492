// SPDX-License-Identifier: GPL-2.0-or-later
/* A slip in a cause's id matches nothing, and would read as a clean zero. */
#pragma once

#include "common/query/context.h"

/* Before coverage_add(): notes a filter's cause that neither the catalogue nor the history has. */
int misspelt_add_remark(struct query *query);
