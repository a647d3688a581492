// SPDX-License-Identifier: GPL-2.0-or-later
#include "common/model/kind.h"

const struct kind_info kinds[N_KINDS] = {
#define X(constant, ...) { __VA_ARGS__ },
	HIT_KINDS(X)
#undef X
};

const char *const context_names[N_CONTEXTS] = { "task", "softirq", "hardirq", "nmi" };

const char *kind_name(size_t index)
{
	return index < N_KINDS ? kinds[index].name : NULL;
}

enum kind kind_find(const char *name)
{
	enum kind kind = 0;

	while (kind < N_KINDS && !streq(kinds[kind].name, name))
		kind++;
	return kind;
}

bool kind_is_local(const char *name)
{
	enum kind kind = kind_find(name);

	return kind < N_KINDS && class_of_kind(kind) == CLASS_LOCAL;
}

const char *context_name(size_t index)
{
	return index < N_CONTEXTS ? context_names[index] : NULL;
}

bool context_is_interrupt(const char *name)
{
	for (enum context context = CONTEXT_SOFTIRQ; context < N_CONTEXTS; context++)
		if (streq(name, context_names[context]))
			return true;
	return false;
}
