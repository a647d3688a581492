// SPDX-License-Identifier: GPL-2.0-or-later
/* Stands in for libFuzzer: runs each file of a folder once, and reports in TAP. */
#include <glob.h>
#include <sys/stat.h>

#include "tests/fuzz/harness.h"

#define SEED_MAX (1 << 20)

int main(int argc, char **argv)
{
	require(argc == 2);

	AUTO(string) pattern = xasprintf("%s/*", argv[1]);
	AUTO(string) first_lines = xstrdup("\n");
	glob_t seeds;

	require(glob(pattern, 0, NULL, &seeds) == 0);
	for (size_t i = 0; i < seeds.gl_pathc; i++) {
		const char *path = seeds.gl_pathv[i];
		AUTO(string) seed = read_file(path, SEED_MAX);
		struct stat status;

		require(seed && stat(path, &status) == 0);
		printf("# %s\n", basename(path));
		(void)fflush(stdout);
		require(LLVMFuzzerTestOneInput((const uint8_t *)seed, (size_t)status.st_size) == 0);
		append(&first_lines, "%.*s\n", (int)strcspn(seed, "\n"), seed);
	}
	globfree(&seeds);
	for (const struct parser *parser = parsers; parser->name; parser++) {
		AUTO(string) line = xasprintf("\n%s\n", parser->name);

		printf("%s - %s has seeds, and they pass\n", strstr(first_lines, line) ? "ok" : "not ok",
		       parser->name);
	}

	size_t count = 0;

	while (parsers[count].name)
		count++;
	printf("1..%zu\n", count);
	return 0;
}
