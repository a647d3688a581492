// SPDX-License-Identifier: GPL-2.0-or-later
/* Which cause of the catalogue a hit has. */
#pragma once

#include "daemon/config/causes.h"

/* What is known about a hit. NULL is unknown. */
struct evidence {
	const char *function, *callsite, *via;
	/* Function names, innermost first, joined by semicolons. */
	const char *stack;
	/* This daemon sent it. */
	bool own;
	/* All sent kinds are alike here. */
	enum kind kind;
	/* Only of a local hit. The reason is a word from docs/causes.md, such as why a tick runs. */
	const char *comm, *reason;
};

/* The id of the first cause that fits, valid as long as the catalogue; or CAUSE_UNKNOWN. */
const char *causes_match(const struct causes *causes, const struct evidence *evidence);
