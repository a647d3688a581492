// SPDX-License-Identifier: GPL-2.0-or-later
#include "client/fleet/question.h"

#include "common/base/cpuset.h"

static bool fit_window(json_object *request, const struct host_file *file)
{
	uint64_t since_usec = json_number(request, "since_usec");
	uint64_t until_usec =
		json_get(request, "until_usec") ? json_number(request, "until_usec") : UINT64_MAX;

	if (since_usec >= file->to_usec || (file->from_usec && until_usec <= file->from_usec))
		return false;
	if (since_usec < file->from_usec)
		json_set_number(request, "since_usec", file->from_usec);
	if (until_usec > file->to_usec)
		json_set_number(request, "until_usec", file->to_usec);
	return true;
}

/* Each range apart, so that one which is too long for this machine leaves the `N` of another its meaning. */
static bool read_cpus(const char *list, unsigned int n_cpus, struct cpuset *cpus)
{
	AUTO(string) copy = xstrdup(list);
	struct error ignored;
	struct cpuset range;

	for (char *rest = copy; rest;) {
		const char *text = strsep(&rest, ", ");

		if (cpuset_parse(text, n_cpus, &range, &ignored) < 0 &&
		    cpuset_parse(text, CPUS_MAX, &range, &ignored) < 0)
			return false;
		CPUSET_FOREACH (cpu, &range)
			if (cpu < n_cpus)
				cpuset_add(cpus, cpu);
	}
	return true;
}

/* A list that is wrong on any machine is left for the query to refuse. */
static bool fit_cpus(json_object *request, const struct host_file *file)
{
	const char *list = json_text(request, "cpu");
	struct cpuset cpus = { 0 };

	if (!list || !read_cpus(list, file->n_cpus, &cpus))
		return true;
	if (cpuset_is_empty(&cpus))
		return false;

	AUTO(string) own = cpuset_format(&cpus);

	json_set_text(request, "cpu", own);
	return true;
}

enum question_fit question_fit_to_file(json_object *request, const struct host_file *file)
{
	if (!fit_window(request, file))
		return QUESTION_OTHER_TIME;
	return fit_cpus(request, file) ? QUESTION_FITS : QUESTION_OTHER_CPUS;
}
