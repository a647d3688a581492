// SPDX-License-Identifier: GPL-2.0-or-later
#include "common/model/workload.h"

#include "common/base/util.h"

#define DIGITS "0123456789"
/* Kubernetes makes its random words of these, so that none spells a real one. */
#define RANDOM_LETTERS "bcdfghjklmnpqrstvwxz2456789"

/* Drops the last word if it is of these characters, and of such a length. */
static bool drop_word(char *name, const char *characters, size_t shortest, size_t longest)
{
	char *dash = strrchr(name, '-');
	size_t length = dash ? strspn(dash + 1, characters) : 0;

	if (!dash || dash == name || dash[1 + length] || length < shortest || length > longest)
		return false;
	*dash = '\0';
	return true;
}

char *workload_of_pod(const char *pod_name)
{
	char *name = xstrdup(pod_name);

	/* A Deployment has its template's hash before the random word. A Job can have a time or an index
	 * there, and a StatefulSet has only an ordinal. */
	if (!drop_word(name, RANDOM_LETTERS, 5, 5) || !drop_word(name, RANDOM_LETTERS, 6, 10))
		(void)drop_word(name, DIGITS, 1, 10);
	return name;
}
