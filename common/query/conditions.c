// SPDX-License-Identifier: GPL-2.0-or-later
#include "common/query/conditions.h"

#include <fnmatch.h>
#include <unistd.h>

#include "common/query/setting_files.h"

#define VALUE_MAX 8192
#define TESTED_FILES_MAX 8192

struct test {
	bool is_negated;
	const char *file, *glob;
	const struct verb_of_test *verb;
	const struct cpuset *cpus;
};

static enum truth truth_of(bool fact)
{
	return fact ? TRUTH_YES : TRUTH_NO;
}

/* Of "always [madvise] never", the value is madvise. */
static enum truth value_is(const struct test *test, char *value)
{
	char *choice = strchr(value, '[');

	if (choice) {
		value = choice + 1;
		*strchrnul(value, ']') = '\0';
	}
	return truth_of(fnmatch(test->glob, value, 0) == 0);
}

static enum truth value_has(const struct test *test, char *value)
{
	while (value)
		if (fnmatch(test->glob, strsep(&value, " "), 0) == 0)
			return TRUTH_YES;
	return TRUTH_NO;
}

static bool parse_list(const char *value, struct cpuset *ret)
{
	struct error error;

	return cpuset_parse(value, CPUS_MAX, ret, &error) >= 0;
}

static enum truth overlaps(struct cpuset *set, const struct cpuset *cpus)
{
	cpuset_intersect(set, cpus);
	return truth_of(!cpuset_is_empty(set));
}

static enum truth lists_all(const struct test *test, char *value)
{
	struct cpuset set;

	return parse_list(value, &set) ? truth_of(cpuset_includes(&set, test->cpus)) : TRUTH_UNKNOWN;
}

static enum truth lists_any(const struct test *test, char *value)
{
	struct cpuset set;

	return parse_list(value, &set) ? overlaps(&set, test->cpus) : TRUTH_UNKNOWN;
}

static enum truth masks_any(const struct test *test, char *value)
{
	struct cpuset set;

	return cpuset_parse_mask(value, &set) ? overlaps(&set, test->cpus) : TRUTH_UNKNOWN;
}

static const struct verb_of_test {
	const char *name;
	bool takes_glob;
	/* Without it the file is not read. */
	enum truth (*judge)(const struct test *test, char *value);
} verbs[] = {
	{ "exists", false, NULL },         { "is", true, value_is },
	{ "has", true, value_has },        { "lists-all", false, lists_all },
	{ "lists-any", false, lists_any }, { "masks-any", false, masks_any },
};

static const char *next_word(char **cursor)
{
	return strtok_r(*cursor, " \t", cursor) ?: "";
}

/* Returns 1 if another test follows, and 0 after the last. */
static int take_test(char **cursor, struct test *test, struct error *error)
{
	*test = (struct test){ .file = next_word(cursor) };
	if (streq(test->file, "not"))
		*test = (struct test){ .is_negated = true, .file = next_word(cursor) };

	const char *word = next_word(cursor);

	FOREACH (verb, verbs)
		if (streq(verb->name, word))
			test->verb = verb;
	if (!test->verb)
		return fail(error, -EINVAL,
			    "write a file and then exists, is, has, lists-all, lists-any or masks-any, not "
			    "'%.100s'",
			    word);
	if (test->verb->takes_glob && !*(test->glob = next_word(cursor)))
		return fail(error, -EINVAL, "a value must follow '%s'", word);
	word = next_word(cursor);
	if (*word && !streq(word, "or"))
		return fail(error, -EINVAL, "only 'or' can follow a test, not '%.100s'", word);
	return *word != '\0';
}

int condition_check(const char *condition, struct error *error)
{
	AUTO(string) copy = xstrdup(condition);
	char *cursor = copy;
	struct test test;
	int more;

	do {
		if ((more = take_test(&cursor, &test, error)) < 0 || setting_file_check(test.file, error) < 0)
			return -EINVAL;
	} while (more);
	return 0;
}

static enum truth judge_file(const struct test *test, const char *path)
{
	char buffer[VALUE_MAX];
	char *value = NULL;

	if (!test->verb->judge && access(path, F_OK) == 0)
		return TRUTH_YES;
	if (test->verb->judge)
		value = setting_file_read(path, buffer, sizeof(buffer));
	if (!value)
		return errno == ENOENT ? TRUTH_NO : TRUTH_UNKNOWN;
	/* It may have been cut, and the trimming takes a last newline. */
	return strlen(value) >= sizeof(buffer) - 2 ? TRUTH_UNKNOWN : test->verb->judge(test, value);
}

/* Whether it holds of any of the files that it names. */
static enum truth judge_files(const struct test *test, const struct culprit *culprit)
{
	AUTO(json) patterns = placeholders_fill_path(test->file, culprit);
	enum truth truth = patterns ? TRUTH_NO : TRUTH_UNKNOWN;
	size_t n_files = 0;

	JSON_FOREACH (pattern, patterns) {
		AUTO(json) paths = setting_files_find(json_object_get_string(pattern));

		JSON_FOREACH (path, paths) {
			if (++n_files > TESTED_FILES_MAX)
				return TRUTH_UNKNOWN;

			enum truth of_file = judge_file(test, json_object_get_string(path));

			if (of_file == TRUTH_YES)
				return TRUTH_YES;
			truth = MAX(truth, of_file);
		}
	}
	return truth;
}

static enum truth condition_holds(const char *condition, const struct culprit *culprit)
{
	AUTO(string) copy = xstrdup(condition);
	enum truth truth = TRUTH_NO;
	char *cursor = copy;

	for (int more = 1; more && truth != TRUTH_YES;) {
		struct error error;
		struct test test;

		if ((more = take_test(&cursor, &test, &error)) < 0)
			return TRUTH_UNKNOWN;
		test.cpus = culprit->cpus;

		enum truth of_test = judge_files(&test, culprit);

		if (test.is_negated && of_test != TRUTH_UNKNOWN)
			of_test = truth_of(of_test == TRUTH_NO);
		truth = MAX(truth, of_test);
	}
	return truth;
}

enum truth conditions_hold(json_object *conditions, const struct culprit *culprit)
{
	enum truth truth = TRUTH_YES;

	JSON_FOREACH (condition, conditions) {
		enum truth of_condition = condition_holds(json_object_get_string(condition) ?: "", culprit);

		truth = MIN(truth, of_condition);
	}
	return truth;
}
