// SPDX-License-Identifier: GPL-2.0-or-later
#include "common/model/priority.h"

#include <strings.h>
#include <syslog.h>

static const struct {
	const char *name, *alias;
} priorities[] = {
	[LOG_EMERG] = { "emerg", "emergency" }, [LOG_ALERT] = { "alert", NULL },
	[LOG_CRIT] = { "crit", "critical" },    [LOG_ERR] = { "err", "error" },
	[LOG_WARNING] = { "warning", "warn" },  [LOG_NOTICE] = { "notice", NULL },
	[LOG_INFO] = { "info", NULL },          [LOG_DEBUG] = { "debug", NULL },
};

int priority_parse(const char *text, int *ret, struct error *error)
{
	FOREACH (known, priorities) {
		int priority = (int)(known - priorities);

		if (strcasecmp(text, known->name) == 0 ||
		    (known->alias && strcasecmp(text, known->alias) == 0) ||
		    (text[0] == '0' + priority && !text[1])) {
			*ret = priority;
			return 0;
		}
	}
	return fail(error, -EINVAL,
		    "'%.100s' is not emerg, alert, crit, err, warning, notice, info, debug or 0 to 7", text);
}

const char *priority_name(int priority)
{
	return (size_t)priority < ARRAY_SIZE(priorities) ? priorities[priority].name : NULL;
}
