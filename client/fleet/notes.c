// SPDX-License-Identifier: GPL-2.0-or-later
#include "client/fleet/notes.h"

#include "common/base/text.h"

#define NOTES_OF_A_RANK_MAX 10
#define HOSTS_NAMED_MAX 3

struct host_list {
	const char *named[HOSTS_NAMED_MAX], *latest;
	size_t count;
};

struct notes_of_rank {
	struct note {
		char *text;
		struct host_list hosts;
	} at[NOTES_OF_A_RANK_MAX];
	size_t count;
	/* Those with a note that found no room. */
	struct host_list others;
};

struct fleet_notes {
	struct notes_of_rank of[N_NOTE_RANKS];
};

struct fleet_notes *fleet_notes_new(void)
{
	return NEW(struct fleet_notes, 1);
}

void fleet_notes_free(struct fleet_notes *notes)
{
	FOREACH (ranked, notes->of)
		FOREACH (note, ranked->at)
			free(note->text);
	free(notes);
}

static void add_host(struct host_list *hosts, const char *host)
{
	if (host == hosts->latest)
		return;
	if (hosts->count < HOSTS_NAMED_MAX)
		hosts->named[hosts->count] = host;
	hosts->latest = host;
	hosts->count++;
}

void fleet_notes_add(struct fleet_notes *notes, enum note_rank rank, const char *host, const char *text)
{
	struct notes_of_rank *ranked = &notes->of[rank];
	size_t i = 0;

	while (i < ranked->count && !streq(ranked->at[i].text, text))
		i++;
	if (i == NOTES_OF_A_RANK_MAX) {
		add_host(&ranked->others, host);
		return;
	}
	if (i == ranked->count)
		ranked->at[ranked->count++].text = xstrdup(text);
	add_host(&ranked->at[i].hosts, host);
}

static char *name_hosts(const struct host_list *hosts)
{
	char *text = NULL;

	for (size_t i = 0; i < MIN(hosts->count, HOSTS_NAMED_MAX); i++)
		append(&text, "%s%s", i ? ", " : "", hosts->named[i]);
	if (hosts->count > HOSTS_NAMED_MAX)
		append(&text, " and %zu more", hosts->count - HOSTS_NAMED_MAX);
	return text;
}

void fleet_notes_list(const struct fleet_notes *notes, enum note_rank rank, json_object *list)
{
	static const char *const of_others[N_NOTE_RANKS] = {
		[NOTE_UNREAD] = "Also left out",
		[NOTE_INCOMPLETE] = "Incomplete for further reasons",
		[NOTE_REMARK] = "Further notes",
	};
	const struct notes_of_rank *ranked = &notes->of[rank];
	AUTO(string) others = name_hosts(&ranked->others);

	for (size_t i = 0; i < ranked->count; i++) {
		AUTO(string) hosts = name_hosts(&ranked->at[i].hosts);

		json_push_text(list, "%s: %s", hosts, ranked->at[i].text);
	}
	if (others)
		json_push_text(list, "%s: %s; --json has each host's coverage.", others, of_others[rank]);
}
