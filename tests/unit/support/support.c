// SPDX-License-Identifier: GPL-2.0-or-later
#include "tests/unit/support/support.h"

#include <ftw.h>
#include <sys/stat.h>
#include <unistd.h>

int scratch_enter(void **state)
{
	char *folder = xasprintf("%s/ipid-test-XXXXXX", temporary_folder("/tmp"));

	*state = folder;
	return mkdtemp(folder) ? chdir(folder) : -1;
}

static int remove_entry(const char *path, UNUSED const struct stat *status, UNUSED int type,
			UNUSED struct FTW *place)
{
	return remove(path);
}

int scratch_leave(void **state)
{
	AUTO(string) folder = *state;

	return chdir("/") ?: nftw(folder, remove_entry, 16, FTW_DEPTH | FTW_PHYS);
}

void put_file(const char *path, const char *text)
{
	for (const char *slash = path; (slash = strchr(slash + 1, '/'));) {
		AUTO(string) folder = must(strndup(path, (size_t)(slash - path)));

		assert_true(mkdir(folder, 0755) == 0 || errno == EEXIST);
	}

	AUTO(file) file = fopen(path, "we");

	assert_true(file && fputs(text, file) >= 0);
}

struct cpuset cpus_of(const char *list)
{
	struct cpuset set = { 0 };
	struct error error;

	assert_int_equal(cpuset_parse(list, CPUS_MAX, &set, &error), 0);
	return set;
}

unsigned int random_below(unsigned int bound)
{
	static unsigned short seed[3] = { 1, 2, 3 };

	return (unsigned int)(erand48(seed) * bound);
}

void random_text(char *out, size_t size, const char *alphabet)
{
	size_t length = random_below((unsigned int)size);

	for (size_t i = 0; i < length; i++)
		out[i] = alphabet[random_below((unsigned int)strlen(alphabet))];
	out[length] = '\0';
}
