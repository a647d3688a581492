// SPDX-License-Identifier: GPL-2.0-or-later
#include "client/doctor/history.h"

#include "common/base/times.h"

/* Hits that came within this time are one event. */
#define BURST_USEC USEC_PER_SEC
/* The gaps between bursts are longer than the mean gap between hits tells. */
#define RECENT_USEC USEC_PER_MINUTE

int history_ask(sd_bus *bus, json_object *request, const struct cpuset *cpus, json_object **ret,
		struct error *error)
{
	static const char *const keys[] = { "cpu", "cause", "irq" };
	json_object *by = json_set(request, "by", json_new_array());
	AUTO(string) list = cpuset_format(cpus);
	AUTO(json) history = NULL;

	FOREACH (key, keys)
		json_push_text(by, "%s", *key);
	json_set_text(request, "cpu", list);
	json_set_bool(request, "all", true);
	json_set_number(request, "limit", 0);
	for (bool more = true; more;) {
		AUTO(json) page = NULL;
		int r = bus_ask(bus, "Top", request, &page, error);

		if (r < 0)
			return r;
		more = json_text(page, "cursor");
		json_set_text(request, "cursor", json_text(page, "cursor"));
		if (!history)
			history = TAKE(page);
		JSON_FOREACH (row, json_get(page, "rows"))
			json_push(json_get(history, "rows"), json_object_get(row));
	}
	*ret = json_number(json_get(history, "coverage"), "observed_usec") ? TAKE(history) : NULL;
	return 0;
}

static bool has_word(const char *words, const char *word)
{
	for (size_t length; *words; words += length + (words[length] != '\0')) {
		length = strcspn(words, " ");
		if (strlen(word) == length && memcmp(words, word, length) == 0)
			return true;
	}
	return false;
}

static void add_tally(struct tally_of_hits *sum, struct tally_of_hits part)
{
	sum->hits += part.hits;
	sum->stolen_ns += part.stolen_ns;
	sum->lacks_time |= part.lacks_time;
	sum->recurs |= part.recurs;
}

struct tally_of_hits history_tally(const struct host_state *host, const char *causes,
				   const struct cpuset *cpus, const char *irq)
{
	struct tally_of_hits sum = { 0 };

	JSON_FOREACH (row, json_get(host->history, "rows"))
		if (has_word(causes, json_text(row, "cause") ?: "") &&
		    cpuset_has(cpus, (unsigned int)json_number(row, "cpu")) &&
		    (!irq || streq(irq, json_text(row, "irq"))))
			add_tally(&sum, (struct tally_of_hits){ .hits = json_number(row, "hits"),
								.stolen_ns = json_number(row, "stolen_ns"),
								.lacks_time = !json_get(row, "stolen_ns"),
								.recurs = history_recurs(host, row) });
	return sum;
}

void history_credit(const struct host_state *host, struct finding *finding, const char *causes,
		    const struct cpuset *cpus, const char *irq)
{
	finding->has_savings = host->history;
	add_tally(&finding->saved, history_tally(host, causes, cpus, irq));
}

uint64_t history_silence_usec(const struct host_state *host, json_object *row)
{
	uint64_t until_usec = json_number(host->history, "until_usec");

	return until_usec - MIN(until_usec, json_number(row, "last_usec"));
}

bool history_recurs(const struct host_state *host, json_object *row)
{
	uint64_t hits = json_number(row, "hits"), last_usec = json_number(row, "last_usec");
	uint64_t span_usec = last_usec - MIN(last_usec, json_number(row, "first_usec"));

	if (hits < 2 || span_usec < BURST_USEC)
		return false;
	return history_silence_usec(host, row) <= MAX(RECENT_USEC, 2 * span_usec / (hits - 1));
}
