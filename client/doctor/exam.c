// SPDX-License-Identifier: GPL-2.0-or-later
#include "client/doctor/exam.h"

#include <glob.h>
#include <sys/stat.h>

#include "common/base/text.h"

#define SETTING_MAX (4 << 20)

static struct cpuset spare_cpus(const struct exam *exam)
{
	struct cpuset spare = exam->topology.online;

	cpuset_subtract(&spare, &exam->topology.isolated);
	cpuset_subtract(&spare, &exam->cpus);
	return spare;
}

struct exam *exam_begin(const char *root, const struct topology *topology)
{
	struct exam *exam = NEW(struct exam, 1);

	exam->root = root;
	exam->topology = *topology;
	exam->cpus = topology->watched;
	cpuset_intersect(&exam->cpus, &topology->online);
	exam->housekeeping = spare_cpus(exam);
	/* The kernel too falls back on one CPU when all are isolated. */
	if (cpuset_is_empty(&exam->housekeeping))
		cpuset_add(&exam->housekeeping, cpuset_next(&topology->online, 0));
	exam->housekeeping_list = cpuset_format(&exam->housekeeping);
	exam->housekeeping_mask = cpuset_format_mask(&exam->housekeeping);
	exam->tasks = tasks_read(root, &exam->cpus);
	exam->interrupts = interrupts_read(root, &exam->cpus);
	exam->interrupts_errno = errno;
	return exam;
}

void exam_end_watch(struct exam *exam, uint64_t watched_ns)
{
	AUTO(interrupts) before = TAKE(exam->interrupts);

	exam->watched_ns = watched_ns;
	if (before) {
		exam->interrupts = interrupts_read(exam->root, &exam->cpus);
		exam->interrupts_errno = errno;
	}
	if (before && exam->interrupts)
		interrupts_subtract(exam->interrupts, before);
	tasks_confirm(exam->tasks, exam->root);
}

void exam_free(struct exam *exam)
{
	if (!exam)
		return;
	free(exam->housekeeping_list);
	free(exam->housekeeping_mask);
	interrupts_free(exam->interrupts);
	tasks_release(exam->tasks);
	free(exam);
}

char *exam_read(const struct exam *exam, struct finding *finding, const char *path)
{
	AUTO(string) full = xasprintf("%s%s", exam->root, path);
	AUTO(string) text = read_file(full, SETTING_MAX);
	int cause = errno;

	if (text)
		return xstrdup(text_trim(text));
	if (cause == EACCES)
		found_unknown(finding, "Only root can read %s.", path);
	else if (cause != ENOENT)
		found_unknown(finding, "Cannot read %s: %s.", path, strerror(cause));
	return NULL;
}

static bool understood(struct finding *finding, const char *path, const char *text, bool parsed)
{
	if (!parsed)
		found_unknown(finding, "Cannot make sense of '%.40s' in %s.", text, path);
	return parsed;
}

bool exam_read_number(const struct exam *exam, struct finding *finding, const char *path, long long *ret)
{
	AUTO(string) text = exam_read(exam, finding, path);
	char *end;

	if (!text)
		return false;

	long long number = strtoll(text, &end, 10);

	if (!understood(finding, path, text, end != text && !*end))
		return false;
	*ret = number;
	return true;
}

bool exam_read_list(const struct exam *exam, struct finding *finding, const char *path, struct cpuset *ret)
{
	AUTO(string) text = exam_read(exam, finding, path);
	struct error error;

	return text && understood(finding, path, text, cpuset_parse(text, CPUS_MAX, ret, &error) >= 0);
}

bool exam_read_mask(const struct exam *exam, struct finding *finding, const char *path, struct cpuset *ret)
{
	AUTO(string) text = exam_read(exam, finding, path);

	return text && understood(finding, path, text, cpuset_parse_mask(text, ret));
}

mode_t exam_mode(const struct exam *exam, const char *path)
{
	AUTO(string) full = xasprintf("%s%s", exam->root, path);
	struct stat status;

	return stat(full, &status) == 0 ? status.st_mode : 0;
}

json_object *exam_glob(const struct exam *exam, const char *pattern)
{
	AUTO(string) full = xasprintf("%s%s", exam->root, pattern);
	json_object *paths = json_new_array();
	glob_t found = { 0 };

	if (glob(full, 0, NULL, &found) == GLOB_NOSPACE)
		must(NULL);
	for (size_t i = 0; i < found.gl_pathc; i++)
		json_push_text(paths, "%s", found.gl_pathv[i] + strlen(exam->root));
	globfree(&found);
	return paths;
}

struct cpuset exam_cpus_in(const struct exam *exam, const struct cpuset *set)
{
	struct cpuset cpus = exam->cpus;

	cpuset_intersect(&cpus, set);
	return cpus;
}

struct cpuset exam_cpus_outside(const struct exam *exam, const struct cpuset *set)
{
	struct cpuset cpus = exam->cpus;

	cpuset_subtract(&cpus, set);
	return cpus;
}

bool exam_overlaps(const struct exam *exam, const struct cpuset *set)
{
	struct cpuset both = exam_cpus_in(exam, set);

	return !cpuset_is_empty(&both);
}

bool exam_reaches_housekeeping(const struct exam *exam, const struct cpuset *set)
{
	struct cpuset spare = spare_cpus(exam);

	cpuset_intersect(&spare, set);
	return !cpuset_is_empty(&spare);
}
