// SPDX-License-Identifier: GPL-2.0-or-later
#include "daemon/core/log.h"

#include <ctype.h>
#include <sys/stat.h>
#include <sys/uio.h>
#include <unistd.h>
#define SD_JOURNAL_SUPPRESS_LOCATION
#include <systemd/sd-journal.h>

#include "common/base/text.h"
#include "daemon/core/worker.h"

#define LINE_MAX_BYTES 2048
/* Of the messages that wait while the journal takes none. */
#define LOG_QUEUE_MAX_BYTES (UINT64_C(4) << 20)
#define FINISH_PATIENCE_SECONDS 2

struct message {
	TAILQ_ENTRY(message) link;
	int priority;
	char *line;
	/* KEY=value for the journal; none for a plain line. */
	struct iovec *fields;
	size_t n_fields;
	size_t bytes;
};

static struct {
	/* Guards the rest. It is never held during a write. */
	pthread_mutex_t lock;
	pthread_cond_t changed;
	bool has_thread;
	/* A message stays first until it is written. */
	TAILQ_HEAD(, message) messages;
	uint64_t bytes, dropped;
} queue = { PTHREAD_MUTEX_INITIALIZER, .messages = TAILQ_HEAD_INITIALIZER(queue.messages) };

static struct message *message_new(int priority, const char *text)
{
	struct message *message = NEW(struct message, 1);
	char line[LINE_MAX_BYTES];

	message->priority = priority;
	message->bytes = sizeof(*message) + text_escape(line, sizeof(line), text, strlen(text));
	message->line = xstrdup(line);
	return message;
}

static void message_add_field(struct message *message, char *field)
{
	message->fields = grow(message->fields, message->n_fields, sizeof(*message->fields));
	message->fields[message->n_fields++] = (struct iovec){ field, strlen(field) };
	message->bytes += 2 * sizeof(struct iovec) + strlen(field);
}

static void message_free(struct message *message)
{
	for (size_t i = 0; i < message->n_fields; i++)
		free(message->fields[i].iov_base);
	free(message->fields);
	free(message->line);
	free(message);
}

static bool stderr_is_journal(void)
{
	struct stat status;

	if (fstat(STDERR_FILENO, &status) < 0)
		return false;

	AUTO(string) identity = xasprintf("%ju:%ju", (uintmax_t)status.st_dev, (uintmax_t)status.st_ino);

	return streq(getenv("JOURNAL_STREAM"), identity);
}

/* Not through stdio: a write that hangs there would hold a lock that exit() wants. */
static void write_message(const struct message *message)
{
	bool sent = message->n_fields && sd_journal_sendv(message->fields, (int)message->n_fields) >= 0;

	if (!stderr_is_journal())
		(void)dprintf(STDERR_FILENO, "ipid: %s\n", message->line);
	else if (!sent)
		(void)dprintf(STDERR_FILENO, "<%d>%s\n", message->priority, message->line);
}

static void enqueue(struct message *message)
{
	TAILQ_INSERT_TAIL(&queue.messages, message, link);
	queue.bytes += message->bytes;
}

static void report_dropped(void)
{
	AUTO(string) text = xasprintf("%" PRIu64 " messages were dropped while the log took none. "
				      "The alerts among them are in: ipictl alerts",
				      queue.dropped);

	enqueue(message_new(LOG_WARNING, text));
	queue.dropped = 0;
}

static void *write_queue(UNUSED void *unused)
{
	pthread_mutex_lock(&queue.lock);
	for (;;) {
		struct message *message = TAILQ_FIRST(&queue.messages);

		if (!message) {
			pthread_cond_wait(&queue.changed, &queue.lock);
			continue;
		}
		pthread_mutex_unlock(&queue.lock);
		write_message(message);
		pthread_mutex_lock(&queue.lock);
		TAILQ_REMOVE(&queue.messages, message, link);
		queue.bytes -= message->bytes;
		message_free(message);
		if (queue.dropped && queue.bytes < LOG_QUEUE_MAX_BYTES / 2)
			report_dropped();
		pthread_cond_broadcast(&queue.changed);
	}
	return NULL;
}

static void submit(struct message *message)
{
	/* It is set before there is any other thread. */
	if (!queue.has_thread) {
		write_message(message);
		message_free(message);
		return;
	}
	pthread_mutex_lock(&queue.lock);
	if (queue.bytes + message->bytes <= LOG_QUEUE_MAX_BYTES) {
		enqueue(message);
		pthread_cond_broadcast(&queue.changed);
	} else {
		queue.dropped++;
		message_free(message);
	}
	pthread_mutex_unlock(&queue.lock);
}

void log_start_thread(void)
{
	pthread_cond_init(&queue.changed, NULL);
	queue.has_thread = true;
	pthread_detach(thread_start("ipid-log", write_queue, NULL));
}

void log_flush(void)
{
	struct timespec deadline;

	clock_gettime(CLOCK_MONOTONIC, &deadline);
	deadline.tv_sec += FINISH_PATIENCE_SECONDS;
	pthread_mutex_lock(&queue.lock);
	while (!TAILQ_EMPTY(&queue.messages) &&
	       pthread_cond_clockwait(&queue.changed, &queue.lock, CLOCK_MONOTONIC, &deadline) == 0)
		continue;
	pthread_mutex_unlock(&queue.lock);
}

void log_line(int priority, const char *format, ...)
{
	va_list arguments;

	va_start(arguments, format);

	AUTO(string) text = xvasprintf(format, arguments);

	va_end(arguments);
	submit(message_new(priority, text));
}

void log_structured(int priority, const char *message_id, json_object *values, const char *text)
{
	struct message *message = message_new(priority, text);

	message_add_field(message, xasprintf("MESSAGE=%s", text));
	message_add_field(message, xasprintf("MESSAGE_ID=%s", message_id));
	message_add_field(message, xasprintf("PRIORITY=%d", priority));
	message_add_field(message, xstrdup("SYSLOG_IDENTIFIER=ipid"));
	json_object_object_foreach (values, key, value) {
		if (!value)
			continue;

		char *field = xasprintf("IPID_%s=%s", key, json_object_get_string(value));

		for (char *c = field; *c != '='; c++)
			*c = (char)toupper((unsigned char)*c);
		message_add_field(message, field);
	}
	submit(message);
}

void log_once(struct error *latest, int priority, const char *text)
{
	if (*text && !streq(latest->text, text))
		log_line(priority, "%s", text);
	error_format(latest, "%s", text);
}
