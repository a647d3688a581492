// SPDX-License-Identifier: GPL-2.0-or-later
#include "daemon/source/tracefs/filters.h"

/* The kernel takes less than a page. */
#define FILTER_MAX_BYTES 4000

static char *comparisons(const char *field, const struct cpuset *cpus)
{
	char *text = NULL;

	for (unsigned int first = cpuset_next(cpus, 0), last; first < CPUS_MAX;
	     first = cpuset_next(cpus, last + 1)) {
		for (last = first; cpuset_has(cpus, last + 1);)
			last++;
		append(&text, "%s(%s >= %u && %s <= %u)", text ? " || " : "", field, first, field, last);
	}
	return text;
}

static const char *cpu_field(const struct event_spec *spec, enum event_scope scope)
{
	if (scope == SCOPE_MASK)
		return spec->field[SLOT_MASK];
	return scope == SCOPE_TARGET ? spec->field[SLOT_TARGET] : "CPU";
}

static char *test_cpus(const struct event_spec *spec, enum event_scope scope, const struct cpuset *cpus,
		       enum filter_form form)
{
	AUTO(string) list = cpuset_format(cpus);

	if (form == FILTER_ALWAYS || scope == SCOPE_EVERYWHERE)
		return xstrdup(FILTER_PASS_ALL);
	/* For one CPU a comparison is as cheap, and a mask is rare enough to need no filter. */
	if (form == FILTER_CPU_LIST)
		return cpuset_count(cpus) > 1 ? xasprintf("%s & CPUS{%s}", cpu_field(spec, scope), list)
					      : NULL;
	return scope == SCOPE_MASK ? NULL : comparisons(cpu_field(spec, scope), cpus);
}

/* Takes over `test`. Returns false if there is none, or the whole has become too long. */
static bool add_alternative(char **filter, char *test)
{
	AUTO(string) added = test;
	AUTO(string) earlier = TAKE(*filter);

	if (!added)
		return false;
	*filter = earlier ? xasprintf("(%s) || (%s)", earlier, added) : TAKE(added);
	return strlen(*filter) <= FILTER_MAX_BYTES;
}

static bool is_on_every_cpu(const struct event_spec *spec, const struct filter_cpus *cpus)
{
	return spec->scope == SCOPE_EVERYWHERE || spec->scope == SCOPE_NOISE ||
	       !(spec->scope == SCOPE_KWORKERS ? cpus->kworkers : cpus->watched);
}

bool filter_is_needed(const struct event_use *uses, size_t n_uses, const struct filter_cpus *cpus)
{
	for (const struct event_use *use = uses; use < uses + n_uses; use++)
		if (!use->function && is_on_every_cpu(use->spec, cpus))
			return false;
	return true;
}

static char *test_use(const struct event_use *use, const struct filter_cpus *cpus, enum filter_form form)
{
	const struct event_spec *spec = use->spec;

	if (use->function)
		return xasprintf("%s == 0x%" PRIx64, spec->field[SLOT_FUNCTION], use->function);
	return test_cpus(spec, spec->scope, spec->scope == SCOPE_KWORKERS ? cpus->kworkers : cpus->watched,
			 form);
}

char *filter_for(const struct event_use *uses, size_t n_uses, const struct filter_cpus *cpus,
		 enum filter_form form)
{
	AUTO(string) filter = NULL;

	for (const struct event_use *use = uses; use < uses + n_uses; use++)
		if (!add_alternative(&filter, test_use(use, cpus, form)))
			return NULL;
	return TAKE(filter);
}

static char *test_hit(const struct event_spec *spec, const struct cpuset *watched, enum filter_form form,
		      uint64_t queue_handler)
{
	/* Work is followed on every CPU, but makes a hit only on a watched one. */
	AUTO(string) cpus =
		test_cpus(spec, spec->type == EVENT_WORK_QUEUE ? SCOPE_TARGET : spec->scope, watched, form);
	char *test = cpus ? xasprintf("(%s)", cpus) : NULL;

	/* The send of a queued call would repeat the stack of its queue event. */
	if (test && spec->type == EVENT_SEND && spec->field[SLOT_FUNCTION] && queue_handler)
		append(&test, " && %s != 0x%" PRIx64, spec->field[SLOT_FUNCTION], queue_handler);
	return test;
}

char *stack_trigger_for(const struct event_use *uses, size_t n_uses, const struct cpuset *watched,
			enum filter_form form, uint64_t queue_handler)
{
	AUTO(string) filter = NULL;

	for (const struct event_use *use = uses; use < uses + n_uses; use++)
		if (event_spec_makes_hits(use->spec) &&
		    !add_alternative(&filter, test_hit(use->spec, watched, form, queue_handler)))
			return NULL;
	return filter ? xasprintf("stacktrace if %s", filter) : NULL;
}

struct cpuset filter_named_cpus(const char *text)
{
	const char *list = strstr(text, "CPUS{");
	struct cpuset cpus = { 0 };
	struct error ignored;

	if (list) {
		list += strlen("CPUS{");

		AUTO(string) copy = must(strndup(list, strcspn(list, "}")));

		(void)cpuset_parse(copy, CPUS_MAX, &cpus, &ignored);
	}
	for (const char *from = text, *to; (from = strstr(from, " >= ")) && (to = strstr(from, " <= "));
	     from = to) {
		unsigned long last = MIN(strtoul(to + strlen(" <= "), NULL, 10), CPUS_MAX);

		for (unsigned long cpu = strtoul(from + strlen(" >= "), NULL, 10); cpu <= last; cpu++)
			cpuset_add(&cpus, (unsigned int)cpu);
	}
	return cpus;
}
