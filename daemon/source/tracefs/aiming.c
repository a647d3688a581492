// SPDX-License-Identifier: GPL-2.0-or-later
#include "daemon/source/tracefs/aiming.h"

#include "common/base/text.h"

char *aiming_read_filter(const struct aimed_event *event)
{
	AUTO(string) text = instance_read(event->instance, event->filter_file);
	const char *filter = text ? text_trim(text) : "none";

	return streq(filter, "none") ? NULL : xstrdup(filter);
}

static int write_filter(const struct aimed_event *event, const char *filter, struct error *error)
{
	return instance_write(event->instance, event->filter_file, filter ?: "0", error);
}

static bool is_some_form_of(const char *filter, const struct aimed_event *event,
			    const struct filter_cpus *cpus)
{
	if (!filter_is_needed(event->uses, event->n_uses, cpus))
		return !filter;
	for (enum filter_form form = 0; filter && form < N_FILTER_FORMS; form++) {
		AUTO(string) candidate = filter_for(event->uses, event->n_uses, cpus, form);

		if (streq(filter, candidate))
			return true;
	}
	return false;
}

/* Any choice of kworkers will do: one that is not followed only stays the sender itself. */
static bool lets_enough_through(const char *filter, const struct aimed_event *event,
				const struct filter_cpus *cpus)
{
	struct cpuset named = filter_named_cpus(filter);

	if (streq(filter, FILTER_PASS_ALL))
		return true;
	if (is_some_form_of(filter, event, &(struct filter_cpus){ cpus->watched, &named }))
		return true;
	return cpuset_includes(&named, cpus->watched) &&
	       is_some_form_of(filter, event, &(struct filter_cpus){ &named, cpus->kworkers });
}

static int write_best_form(struct aimed_event *event, const struct filter_cpus *cpus, struct error *error)
{
	int r = 0;

	/* A filter that passes everything still costs each event a copy. */
	if (!filter_is_needed(event->uses, event->n_uses, cpus)) {
		if ((r = write_filter(event, NULL, error)) == 0)
			free(TAKE(event->filter));
		return r;
	}
	for (enum filter_form form = 0; form < N_FILTER_FORMS; form++) {
		AUTO(string) filter = filter_for(event->uses, event->n_uses, cpus, form);

		if (filter && (r = write_filter(event, filter, error)) == 0) {
			free(event->filter);
			event->filter = TAKE(filter);
			break;
		}
	}
	return r;
}

int aiming_set_filter(struct aimed_event *event, const struct filter_cpus *cpus, bool changes_are_silent,
		      struct error *error)
{
	struct filter_cpus aim = { changes_are_silent ? cpus->watched : NULL, cpus->kworkers };
	bool is_noisy = !changes_are_silent && event->filter;

	if (is_some_form_of(event->filter, event, &aim) ||
	    (is_noisy && lets_enough_through(event->filter, event, cpus)))
		return 0;
	return write_best_form(event, &aim, error) ?: is_noisy;
}

int aiming_restore_filter(const struct aimed_event *event, struct error *error)
{
	AUTO(string) found = aiming_read_filter(event);

	return streq(found, event->filter) ? 0 : write_filter(event, event->filter, error);
}

/* In the form in which it is written; NULL if there is none. The kernel prints "stacktrace:unlimited if ...".
 */
static char *read_trigger(const struct aimed_event *event)
{
	AUTO(string) text = instance_read(event->instance, event->trigger_file);

	for (char *rest = text, *line; (line = strsep(&rest, "\n"));)
		if (after_prefix(line, "stacktrace"))
			return xasprintf("stacktrace%s", after_prefix(line, "stacktrace:unlimited") ?: line);
	return NULL;
}

static bool is_trigger_for(const char *trigger, const struct aimed_event *event, const struct cpuset *cpus,
			   uint64_t queue_handler)
{
	for (enum filter_form form = 0; form < N_FILTER_FORMS; form++) {
		AUTO(string) candidate =
			stack_trigger_for(event->uses, event->n_uses, cpus, form, queue_handler);

		if (streq(trigger, candidate))
			return true;
	}
	return false;
}

static int add_trigger(const struct aimed_event *event, const struct cpuset *watched, uint64_t queue_handler,
		       struct error *error)
{
	int r = 0;

	for (enum filter_form form = 0; form < N_FILTER_FORMS; form++) {
		AUTO(string) trigger =
			stack_trigger_for(event->uses, event->n_uses, watched, form, queue_handler);

		if (trigger &&
		    (r = instance_append(event->instance, event->trigger_file, trigger, error)) == 0)
			break;
	}
	return r < 0 ? fail_within(error, r, "cannot take stacks") : 0;
}

/* A trigger is never for every CPU: unwinding for each wake-up on the machine would slow all of it. */
int aiming_set_trigger(const struct aimed_event *event, const struct cpuset *watched, uint64_t queue_handler,
		       bool changes_are_silent, struct error *error)
{
	AUTO(string) found = read_trigger(event);

	if (found && watched && is_trigger_for(found, event, watched, queue_handler))
		return 0;
	if (found && !changes_are_silent) {
		struct cpuset named = filter_named_cpus(found);

		return watched && !cpuset_includes(&named, watched);
	}

	int r = found ? instance_append(event->instance, event->trigger_file, "!stacktrace", error) : 0;

	return r == 0 && watched ? add_trigger(event, watched, queue_handler, error) : r;
}
