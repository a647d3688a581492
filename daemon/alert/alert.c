// SPDX-License-Identifier: GPL-2.0-or-later
#include "daemon/alert/alert.h"

#include "common/base/text.h"
#include "common/base/times.h"
#include "common/model/priority.h"
#include "daemon/core/hit.h"
#include "daemon/core/log.h"

const char *const condition_names[N_CONDITIONS] = { "hits", "stolen", "single", "osnoise",
						    "new",  "stuck",  "waiting" };

static char *describe_finding(const struct alert *alert)
{
	if (alert->held_back)
		return xasprintf("%" PRIu64 " more %shit%s held back", alert->hits,
				 alert->condition == CONDITION_NEW ? "first " : "", plural(alert->hits));
	switch (alert->condition) {
	case CONDITION_STOLEN:
		return xasprintf("%s stolen by %" PRIu64 " hit%s", format_duration(alert->stolen_ns).text,
				 alert->hits, plural(alert->hits));
	case CONDITION_SINGLE:
		return xasprintf("one hit took %s", format_duration(alert->stolen_ns).text);
	case CONDITION_OSNOISE:
		return xasprintf("osnoise: %s", format_duration(alert->osnoise_ns).text);
	case CONDITION_NEW:
		return xstrdup("a first hit");
	case CONDITION_STUCK:
	case CONDITION_WAITING:
		return xasprintf("work has waited %s to start", format_duration(WORK_STUCK_NS).text);
	default:
		return xasprintf("%" PRIu64 " hit%s", alert->hits, plural(alert->hits));
	}
}

/* No task is behind an interrupt, so the timer, handler or work that ran in it stands for the sender. */
static void append_interrupt(char **text, const char *const *field)
{
	const char *function = field[FIELD_FUNCTION] ?: "function unknown";
	const char *source = field[FIELD_VIA] ?: field[FIELD_CALLSITE];

	if (field[FIELD_IRQ])
		append(text, " from %s (IRQ %s)", function, field[FIELD_IRQ]);
	else if (streq(field[FIELD_KIND], function))
		append(text, " from the %s", function);
	else if (kind_is_local(field[FIELD_KIND]))
		append(text, " from the %s %s%s%s", field[FIELD_KIND], function, source ? " via " : "",
		       source ?: "");
	else
		append(text, " from %s in a %s, %s", source ?: "unknown code", field[FIELD_CONTEXT],
		       function);
}

static void append_task(char **text, const char *const *field)
{
	append(text, " from %s", field[FIELD_COMM] ?: "an unknown sender");
	/* A container's unit is only its ID. */
	if (field[FIELD_POD_NAME] && !field[FIELD_VICTIM_POD_NAME])
		append(text, " (%s/%s)", field[FIELD_NAMESPACE], field[FIELD_POD_NAME]);
	else if (field[FIELD_CONTAINER_NAME])
		append(text, " (container %s)", field[FIELD_CONTAINER_NAME]);
	else if (field[FIELD_UNIT] && !field[FIELD_POD_NAME])
		append(text, " (%s)", field[FIELD_UNIT]);
	append(text, ", %s", field[FIELD_FUNCTION] ?: "function unknown");
	if (field[FIELD_IRQ])
		append(text, " (IRQ %s)", field[FIELD_IRQ]);
	if (field[FIELD_VIA])
		append(text, " via %s", field[FIELD_VIA]);
}

static void append_victim(char **text, const char *const *field)
{
	if (field[FIELD_VICTIM])
		append(text, "; victim %s", field[FIELD_VICTIM]);
	if (field[FIELD_VM] && field[FIELD_VCPU])
		append(text, " (vCPU %s of %s)", field[FIELD_VCPU], field[FIELD_VM]);
	else if (field[FIELD_VICTIM_POD_NAME] && !field[FIELD_POD_NAME])
		append(text, " (%s/%s)", field[FIELD_VICTIM_NAMESPACE], field[FIELD_VICTIM_POD_NAME]);
	else if (field[FIELD_VICTIM_UNIT] && !field[FIELD_VICTIM_POD_NAME])
		append(text, " (%s)", field[FIELD_VICTIM_UNIT]);
}

static void append_sender(char **text, const struct offender *offender)
{
	const char *const *field = offender->sender.field;

	if (context_is_interrupt(field[FIELD_CONTEXT]) && !offender->pid &&
	    (!field[FIELD_COMM] || *field[FIELD_COMM] == '['))
		append_interrupt(text, field);
	else
		append_task(text, field);
	if (offender->pid)
		append(text, "; pid %u", offender->pid);
	if (field[FIELD_POD_NAME] && field[FIELD_VICTIM_POD_NAME])
		append(text, "; %s/%s hit %s/%s", field[FIELD_NAMESPACE], field[FIELD_POD_NAME],
		       field[FIELD_VICTIM_NAMESPACE], field[FIELD_VICTIM_POD_NAME]);
	if (field[FIELD_WOKEN])
		append(text, "; woke %s", field[FIELD_WOKEN]);
	append_victim(text, field);
	if (field[FIELD_CAUSE])
		append(text, "; cause %s", field[FIELD_CAUSE]);
}

static void append_waiter(char **text, const struct alert *alert)
{
	if (alert->condition == CONDITION_WAITING)
		append(text, ". Its sender does not wait for it");
	else if (alert->condition == CONDITION_STUCK)
		append(text, ". %s until the CPU's task lets a kworker run",
		       alert->sender_hangs ? "Its sender hangs" : "A sender that waits for it hangs");
}

char *alert_message(const struct alert *alert)
{
	AUTO(string) finding = describe_finding(alert);
	AUTO(string) prefix = xasprintf("%s: ", alert->rule);
	char *text =
		xasprintf("%s%s on CPU %u", after_prefix(finding, prefix) ? "" : prefix, finding, alert->cpu);
	bool tells_cost = !alert->held_back &&
			  (alert->condition == CONDITION_STOLEN || alert->condition == CONDITION_SINGLE);

	if (alert->hits > 1 && !alert->held_back)
		append(&text, " within %s", format_duration(alert->span_ns).text);
	if (alert->top.hits < alert->hits && condition_is_about_time(alert->condition))
		append(&text, ", %s of it", format_duration(alert->top.stolen_ns).text);
	else if (alert->top.hits < alert->hits)
		append(&text, ", %" PRIu64 " of them", alert->top.hits);
	append_sender(&text, &alert->top);
	if (alert->has_cost && !tells_cost)
		append(&text, "; cost %s", format_duration(alert->stolen_ns).text);
	append_waiter(&text, alert);
	append(&text, ". See: ipictl why%s --cpu %u",
	       kind_is_local(alert->top.sender.field[FIELD_KIND]) ? " --all" : "", alert->cpu);
	return text;
}

json_object *alert_to_json(const struct alert *alert)
{
	AUTO(string) message = alert_message(alert);
	json_object *row = json_new_object();

	json_set_text(row, "rule", alert->rule);
	json_set_number(row, "time_usec", alert->time_usec);
	json_set_number(row, "cpu", alert->cpu);
	json_set_number(row, "hits", alert->hits);
	json_set_known(row, "stolen_ns", alert->has_cost, alert->stolen_ns);
	json_set_known(row, "osnoise_ns", alert->osnoise_ns, alert->osnoise_ns);
	json_set_text(row, "condition", condition_names[alert->condition]);
	json_set_bool(row, "held_back", alert->held_back);
	for (size_t i = 0; i < N_FIELDS; i++)
		json_set(row, fields[i].key, field_to_json((enum field)i, alert->top.sender.field[i]));
	json_set_known(row, "pid", alert->top.pid, alert->top.pid);
	json_set_text(row, "message", message);
	json_set_text(row, "priority", priority_name(alert->priority));
	return row;
}

void alert_to_journal(const struct alert *alert)
{
	AUTO(json) row = alert_to_json(alert);
	AUTO(string) message = xstrdup(json_text(row, "message"));

	json_object_object_del(row, "message");
	json_object_object_del(row, "time_usec");
	log_structured(alert->priority, MESSAGE_ID_ALERT, row, message);
}
