// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * A name alone does not tell whether two files are one host's: machines can share one, and a file can have
 * none. What tells is a mark, the microsecond at which a span of the coverage began. An earlier copy's last
 * mark is among the marks of the later file, and that of another machine is not. It has to be the last,
 * because machines that were cloned from one image share their first.
 */
#include "client/fleet/hosts.h"

#include <sys/stat.h>

#include "common/base/json.h"
#include "common/base/table.h"
#include "common/base/times.h"
#include "common/db/db.h"
#include "common/query/query.h"

/* Retention cuts spans at midnight, on every host alike. */
#define MARKS "FROM coverage WHERE start_usec % 86400000000"

struct candidate {
	struct host_file file;
	const char *name;
	/* The name is from the file, not from its path. */
	bool is_recorded;
	dev_t device;
	ino_t inode;
	/* 0 if it has none. */
	uint64_t first_mark, last_mark;
	/* A later file of the same history. */
	struct candidate *original;
	struct candidate *next_with_mark;
	/* The newest file of its host. In that one: the oldest so far, and the last that is no copy. */
	struct candidate *head, *tail, *earliest;
	/* In a head: that of another machine with the same name. */
	struct candidate *namesake;
	bool has_namesake;
};

struct files_with_mark {
	uint64_t mark;
	struct candidate *first;
};

struct heads_with_name {
	const char *name;
	struct candidate *first;
};

static int read_extent(sqlite3 *db, struct candidate *candidate, struct error *error)
{
	AUTO(statement) row =
		db_prepare(db, "SELECT min(start_usec), max(end_usec),"
			       " (SELECT min(start_usec) " MARKS "), (SELECT max(start_usec) " MARKS "),"
			       " (SELECT max(cpu) + 1 FROM cpus) FROM coverage");
	int r = db_step(db, row, error);

	if (r <= 0)
		return r;
	candidate->file.first_usec = db_number(row, 0);
	candidate->file.last_usec = db_number(row, 1);
	candidate->first_mark = db_number(row, 2);
	candidate->last_mark = db_number(row, 3);
	candidate->file.n_cpus = (unsigned int)MIN(db_number(row, 4) ?: CPUS_MAX, CPUS_MAX);
	return 0;
}

static void examine(struct names *names, const struct found_file *found, struct candidate *candidate)
{
	AUTO(string) suggested = host_name_of_path(found->path);
	AUTO(db) db = NULL;
	struct error error;
	struct stat status;

	candidate->name = names_intern(names, suggested);
	candidate->file = (struct host_file){ .path = found->path, .to_usec = UINT64_MAX };
	if (found->failure || db_open_reader(found->path, &db, &error) < 0 ||
	    read_extent(db, candidate, &error) < 0) {
		candidate->file.failure = names_intern(names, found->failure ?: error.text);
		return;
	}

	AUTO(string) text = db_fact(db, "host");
	AUTO(json) facts = text ? json_tokener_parse(text) : NULL;
	const char *recorded = json_text(facts, "name");

	if (stat(found->path, &status) == 0) {
		candidate->device = status.st_dev;
		candidate->inode = status.st_ino;
	}
	candidate->file.from_capture = query_is_of_capture(db);
	candidate->is_recorded = recorded && *recorded;
	if (candidate->is_recorded)
		candidate->name = names_intern(names, recorded);
}

/* Of two files of one history, the one that knows more comes first. */
static int compare_candidates(const void *left, const void *right)
{
	const struct candidate *a = left, *b = right;
	int order = COMPARE(b->file.last_usec, a->file.last_usec) ?: COMPARE(b->is_recorded, a->is_recorded);

	order = order ?: COMPARE(a->file.first_usec, b->file.first_usec);
	return order ?: strverscmp(a->file.path, b->file.path);
}

/* Two files with different names are two hosts', unless one name is only a path's and the other on record. */
static void relate(struct candidate *earlier, struct candidate *later)
{
	bool is_link = earlier->inode && earlier->inode == later->inode && earlier->device == later->device;

	if (earlier->original)
		return;
	if (is_link || earlier->name == later->name || (!earlier->is_recorded && later->is_recorded))
		earlier->original = later;
	else if (!earlier->file.lookalike)
		earlier->file.lookalike = later->file.path;
}

static void relate_by_mark(struct table *by_last_mark, uint64_t mark, struct candidate *later)
{
	struct files_with_mark *files = table_find(by_last_mark, &mark);

	for (struct candidate *each = files ? files->first : NULL; each && each > later;
	     each = each->next_with_mark)
		relate(each, later);
}

/* A file that fails here is named when it is asked. */
static void relate_by_each_mark(struct table *by_last_mark, struct candidate *later)
{
	AUTO(db) db = NULL;
	struct error ignored;

	if (later->first_mark == later->last_mark || db_open_reader(later->file.path, &db, &ignored) < 0) {
		relate_by_mark(by_last_mark, later->last_mark, later);
		return;
	}

	AUTO(statement) marks = db_prepare(db, "SELECT start_usec " MARKS);

	while (db_step(db, marks, &ignored) > 0)
		relate_by_mark(by_last_mark, db_number(marks, 0), later);
}

static void find_originals(struct candidate *candidates, size_t count)
{
	AUTO(table) by_last_mark = table_new(sizeof(uint64_t), sizeof(struct files_with_mark), MAX(count, 1));

	for (struct candidate *each = candidates; each < candidates + count; each++) {
		if (each->file.failure || !each->last_mark)
			continue;

		struct files_with_mark *files = must(table_put(by_last_mark, &each->last_mark));

		each->next_with_mark = files->first;
		files->first = each;
	}
	for (struct candidate *each = candidates; each + 1 < candidates + count; each++)
		if (!each->file.failure)
			relate_by_each_mark(by_last_mark, each);
}

/* For a file that is no copy: whether it could still be from before this host's other files. */
static bool can_precede(const struct candidate *candidate, const struct candidate *head)
{
	const struct candidate *next = head->earliest;

	if (candidate->file.last_usec <= next->file.first_usec)
		return true;
	/* They overlap. One machine's files would share any mark in that time. */
	return candidate->last_mark < next->file.first_usec &&
	       (!next->first_mark || next->first_mark >= candidate->file.last_usec);
}

static void join_host(struct candidate *candidate, struct candidate *head)
{
	struct host_file *file = &candidate->file, *next = &head->earliest->file;

	candidate->head = head;
	head->tail->file.older = file;
	head->tail = candidate;
	file->overlaps = file->last_usec > next->first_usec;
	file->to_usec = 0;
	if (file->last_usec == 0 || file->first_usec >= next->first_usec)
		return;
	file->to_usec = next->from_usec = next->first_usec;
	head->earliest = candidate;
}

static void place(struct table *by_name, struct candidate *candidate)
{
	if (candidate->original) {
		candidate->file.lookalike = NULL;
		join_host(candidate, candidate->original->head);
		return;
	}
	candidate->head = candidate->tail = candidate->earliest = candidate;
	if (candidate->file.failure)
		return;

	struct heads_with_name *heads = must(table_put(by_name, &candidate->name));

	for (struct candidate *head = heads->first; head; head = head->namesake)
		if (can_precede(candidate, head)) {
			join_host(candidate, head);
			return;
		}
	if (heads->first)
		candidate->has_namesake = heads->first->has_namesake = true;
	candidate->namesake = heads->first;
	heads->first = candidate;
}

static void add_host(struct hosts *hosts, struct candidate *head)
{
	AUTO(string) with_path =
		head->has_namesake ? xasprintf("%s (%s)", head->name, head->file.path) : NULL;

	hosts->at[hosts->count++] =
		(struct host){ names_intern(hosts->names, with_path ?: head->name), head->name, &head->file };
}

static int compare_hosts(const void *left, const void *right)
{
	const struct host *a = left, *b = right;

	return strverscmp(a->name, b->name) ?: strverscmp(a->newest->path, b->newest->path);
}

struct hosts *hosts_identify(const struct found_files *files)
{
	struct hosts *hosts = NEW(struct hosts, 1);
	struct candidate *candidates = hosts->candidates = NEW(struct candidate, files->count);
	AUTO(table) by_name =
		table_new(sizeof(const char *), sizeof(struct heads_with_name), MAX(files->count, 1));

	hosts->names = names_new(SIZE_MAX / 2);
	hosts->at = NEW(struct host, files->count);
	for (size_t i = 0; i < files->count; i++)
		examine(hosts->names, &files->at[i], &candidates[i]);
	qsort(candidates, files->count, sizeof(*candidates), compare_candidates);
	find_originals(candidates, files->count);
	for (size_t i = 0; i < files->count; i++)
		place(by_name, &candidates[i]);
	for (size_t i = 0; i < files->count; i++)
		if (candidates[i].head == &candidates[i])
			add_host(hosts, &candidates[i]);
	qsort(hosts->at, hosts->count, sizeof(*hosts->at), compare_hosts);
	return hosts;
}

void hosts_free(struct hosts *hosts)
{
	if (!hosts)
		return;
	names_free(hosts->names);
	free(hosts->candidates);
	free(hosts->at);
	free(hosts);
}
