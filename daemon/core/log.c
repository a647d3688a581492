// SPDX-License-Identifier: GPL-2.0-or-later
#include "daemon/core/log.h"

#include <ctype.h>
#include <stdarg.h>
#include <sys/stat.h>
#include <unistd.h>

#define SD_JOURNAL_SUPPRESS_LOCATION
#include <systemd/sd-journal.h>

#include "common/base/text.h"

#define JOURNAL_FIELDS_MAX 40

static bool stderr_is_journal(void)
{
	struct stat status;

	if (fstat(STDERR_FILENO, &status) < 0)
		return false;

	AUTO(string) identity = xasprintf("%ju:%ju", (uintmax_t)status.st_dev, (uintmax_t)status.st_ino);

	return streq(getenv("JOURNAL_STREAM"), identity);
}

void log_line(int priority, const char *format, ...)
{
	char raw[2048], line[2048];
	va_list arguments;

	va_start(arguments, format);
	(void)vsnprintf(raw, sizeof(raw), format, arguments);
	va_end(arguments);
	text_escape(line, sizeof(line), raw, strlen(raw));
	if (stderr_is_journal())
		(void)fprintf(stderr, "<%d>%s\n", priority, line);
	else
		(void)fprintf(stderr, "ipid: %s\n", line);
}

void log_structured(int priority, const char *message_id, json_object *values, const char *message)
{
	char *texts[JOURNAL_FIELDS_MAX] = { xasprintf("MESSAGE=%s", message),
					    xasprintf("MESSAGE_ID=%s", message_id),
					    xasprintf("PRIORITY=%d", priority),
					    xstrdup("SYSLOG_IDENTIFIER=ipid") };
	struct iovec vector[JOURNAL_FIELDS_MAX];
	int count = 4;

	json_object_object_foreach (values, key, value) {
		if (!value || count == JOURNAL_FIELDS_MAX)
			continue;
		texts[count] = xasprintf("IPID_%s=%s", key, json_object_get_string(value));
		for (char *c = texts[count++]; *c != '='; c++)
			*c = (char)toupper((unsigned char)*c);
	}
	for (int i = 0; i < count; i++)
		vector[i] = (struct iovec){ texts[i], strlen(texts[i]) };
	if (sd_journal_sendv(vector, count) < 0 || !stderr_is_journal())
		log_line(priority, "%s", message);
	FOREACH (text, texts)
		free(*text);
}

void log_once(struct error *latest, int priority, const char *text)
{
	if (*text && !streq(latest->text, text))
		log_line(priority, "%s", text);
	error_format(latest, "%s", text);
}
