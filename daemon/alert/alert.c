// SPDX-License-Identifier: GPL-2.0-or-later
#include "daemon/alert/alert.h"

#include "common/times.h"
#include "daemon/log.h"

static char *describe_offender(const struct offender *offender)
{
	const char *const *field = offender->sender.field;
	char *text = xstrdup(field[FIELD_COMM] ?: "an unknown sender");

	if (offender->pid && field[FIELD_UNIT])
		append(&text, " (pid %u, %s)", offender->pid, field[FIELD_UNIT]);
	else if (offender->pid)
		append(&text, " (pid %u)", offender->pid);
	append(&text, ", %s", field[FIELD_FUNCTION] ?: "function unknown");
	if (field[FIELD_VICTIM])
		append(&text, ", interrupting %s", field[FIELD_VICTIM]);
	return text;
}

char *alert_message(const struct alert *alert)
{
	AUTO(string) offender = describe_offender(&alert->top);
	char *text = xasprintf("%s: %" PRIu64 " %shit%s on %sCPU %u", alert->rule, alert->hits,
			       alert->held_back ? "more " : "", alert->hits == 1 ? "" : "s",
			       alert->isolated ? "isolated " : "", alert->cpu);

	if (alert->held_back)
		append(&text, " during the cooldown");
	else if (alert->hits > 1)
		append(&text, " within %s", format_duration(alert->span_ns).text);
	if (alert->has_cost)
		append(&text, ", costing %s,", format_duration(alert->stolen_ns).text);
	if (alert->top.hits < alert->hits)
		append(&text, " with %" PRIu64 " of them", alert->top.hits);
	append(&text, " from %s. See: ipictl top --cpu %u", offender, alert->cpu);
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
	json_set_bool(row, "held_back", alert->held_back);
	for (size_t i = 0; i < N_FIELDS; i++)
		json_set_text(row, fields[i].key, alert->top.sender.field[i]);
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
