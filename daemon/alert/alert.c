// SPDX-License-Identifier: GPL-2.0-or-later
#include "daemon/alert/alert.h"

#include "common/base/text.h"
#include "common/base/times.h"
#include "daemon/core/hit.h"
#include "daemon/core/log.h"

const char *const condition_names[N_CONDITIONS] = { "hits", "stolen", "single", "osnoise", "new", "stuck" };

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
		return xasprintf("work has waited %s to start", format_duration(WORK_STUCK_NS).text);
	default:
		return xasprintf("%" PRIu64 " hit%s", alert->hits, plural(alert->hits));
	}
}

static void append_sender(char **text, const struct offender *offender)
{
	const char *const *field = offender->sender.field;

	append(text, " from %s", field[FIELD_COMM] ?: "an unknown sender");
	if (field[FIELD_UNIT])
		append(text, " (%s)", field[FIELD_UNIT]);
	append(text, ", %s", field[FIELD_FUNCTION] ?: "function unknown");
	if (field[FIELD_IRQ])
		append(text, " (IRQ %s)", field[FIELD_IRQ]);
	if (field[FIELD_VIA])
		append(text, " via %s", field[FIELD_VIA]);
	if (offender->pid)
		append(text, "; pid %u", offender->pid);
	if (field[FIELD_VICTIM])
		append(text, "; victim %s", field[FIELD_VICTIM]);
	if (field[FIELD_CAUSE])
		append(text, "; cause %s", field[FIELD_CAUSE]);
}

static bool is_local(const struct sender *sender)
{
	enum kind kind = kind_find(sender->field[FIELD_KIND]);

	return kind != N_KINDS && class_of_kind(kind) == CLASS_LOCAL;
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
	if (alert->condition == CONDITION_STUCK)
		append(&text, ". A sender that waits for it hangs until the CPU's task lets a kworker run");
	append(&text, ". See: ipictl why%s --cpu %u", is_local(&alert->top.sender) ? " --all" : "",
	       alert->cpu);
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
