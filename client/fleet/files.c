// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * Invariant: whatever may be a host's database is in the list, even if it cannot be read. Only then does a
 * host that is missing from an answer make it incomplete.
 */
#include "client/fleet/files.h"

#include <endian.h>
#include <fcntl.h>
#include <fnmatch.h>
#include <fts.h>
#include <sys/stat.h>
#include <unistd.h>

#include "common/db/db.h"
#include "common/db/schema.h"

#define FOLDER_DEPTH_MAX 8
#define FOLDER_ENTRIES_MAX 1000000
#define SQLITE_MAGIC "SQLite format 3"

DEFINE_AUTO_TYPE(walk, FTS, fts_close);

/* Takes over `failure`. */
static void add_file(struct found_files *files, const char *path, char *failure)
{
	files->at = grow(files->at, files->count, sizeof(*files->at));
	files->at[files->count].path = xstrdup(path);
	files->at[files->count++].failure = failure;
}

static void add_stray(struct found_files *files, const char *path)
{
	if (files->n_strays++ == 0)
		files->first_stray = xstrdup(path);
}

/* The length of `text` without `suffix`; 0 if it does not end so. */
static size_t before_suffix(const char *text, const char *suffix)
{
	size_t length = strlen(text), start = length - MIN(length, strlen(suffix));

	return strcasecmp(text + start, suffix) == 0 ? start : 0;
}

static size_t before_extension(const char *name)
{
	return before_suffix(name, ".db") ?: before_suffix(name, ".sqlite");
}

static size_t before_side_suffix(const char *name)
{
	return before_suffix(name, "-wal") ?: before_suffix(name, "-shm") ?: before_suffix(name, "-journal");
}

/* An archive may hold one. */
static bool is_packed_database(const char *name)
{
	return fnmatch("*.@(@(db|sqlite|tar).@(gz|xz|zst|bz2|lz4)|tar|tgz|zip)", name,
		       FNM_CASEFOLD | FNM_EXTMATCH) == 0;
}

/* By its header. One that cannot be read may be one. */
static bool may_be_database(const char *path)
{
	struct {
		char magic[sizeof(SQLITE_MAGIC)], settings[52];
		uint32_t application_id;
	} header = { 0 };
	int fd = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
	ssize_t length = fd < 0 ? -1 : read(fd, &header, sizeof(header));

	close_fd(&fd);
	return length < 0 || (memcmp(header.magic, SQLITE_MAGIC, sizeof(header.magic)) == 0 &&
			      be32toh(header.application_id) == SCHEMA_APPLICATION_ID);
}

/* SQLite reads a side file along with its database. */
static void take_side_file(struct found_files *files, const char *path)
{
	AUTO(string) database = xasprintf("%.*s", (int)before_side_suffix(path), path);

	if (access(database, F_OK) == 0)
		return;
	if (before_suffix(path, "-wal"))
		add_file(files, database, xasprintf("%s is missing, and only its log is there", database));
	else
		add_stray(files, path);
}

static void take_file(struct found_files *files, const FTSENT *entry)
{
	const char *path = entry->fts_path, *name = entry->fts_name;

	if (before_side_suffix(name))
		take_side_file(files, path);
	else if (is_packed_database(name))
		add_file(files, path, xasprintf("%s is packed; unpack it", path));
	else if (before_extension(name) || (entry->fts_info == FTS_F && may_be_database(path)))
		add_file(files, path, NULL);
	else
		add_stray(files, path);
}

static void enter_folder(struct found_files *files, FTS *walk, FTSENT *entry)
{
	entry->fts_number = (long)(files->count + files->n_strays);
	if (entry->fts_level <= FOLDER_DEPTH_MAX)
		return;
	add_file(files, entry->fts_path,
		 xasprintf("%s is more than %d folders deep", entry->fts_path, FOLDER_DEPTH_MAX));
	(void)fts_set(walk, entry, FTS_SKIP);
}

static void take_entry(struct found_files *files, FTS *walk, FTSENT *entry)
{
	const char *path = entry->fts_path;

	/* Such as .git, and the file that rsync is still writing. */
	if (entry->fts_level > 0 && (*entry->fts_name == '.' || streq(entry->fts_name, "lost+found"))) {
		(void)fts_set(walk, entry, FTS_SKIP);
		return;
	}
	switch (entry->fts_info) {
	case FTS_D:
		enter_folder(files, walk, entry);
		break;
	case FTS_DP:
		/* A fetch that failed can leave an empty folder. */
		if (entry->fts_level > 0 && entry->fts_number == (long)(files->count + files->n_strays))
			add_stray(files, path);
		break;
	case FTS_DC:
		break;
	case FTS_DNR:
	case FTS_ERR:
	case FTS_NS:
		add_file(files, path, xasprintf("cannot open %s: %s", path, strerror(entry->fts_errno)));
		break;
	case FTS_SLNONE:
		add_file(files, path, xasprintf("%s is a link to nothing", path));
		break;
	default:
		take_file(files, entry);
	}
}

static int compare_entries(const FTSENT **a, const FTSENT **b)
{
	return strverscmp((*a)->fts_name, (*b)->fts_name);
}

static int add_folder(struct found_files *files, const char *path, struct error *error)
{
	AUTO(string) root = xstrdup(path);
	AUTO(walk) walk =
		must(fts_open((char *[]){ root, NULL }, FTS_LOGICAL | FTS_NOCHDIR, compare_entries));
	size_t before = files->count, n_entries = 0;

	for (FTSENT *entry; files->count <= FLEET_FILES_MAX && (errno = 0, entry = fts_read(walk));) {
		if (++n_entries > FOLDER_ENTRIES_MAX)
			return fail(error, -E2BIG, "%s has more than %d entries; name a folder further down",
				    path, FOLDER_ENTRIES_MAX);
		take_entry(files, walk, entry);
	}
	if (errno && files->count <= FLEET_FILES_MAX)
		return fail(error, -EIO, "cannot read the folder %s: %m", path);
	if (files->count == before)
		add_file(files, path, xasprintf("%s is a folder with no ipid database in it", path));
	return 0;
}

int found_files_add(struct found_files *files, const char *path, struct error *error)
{
	int r = 0;

	if (is_folder(path))
		r = add_folder(files, path, error);
	else
		add_file(files, path, NULL);
	if (r == 0 && files->count > FLEET_FILES_MAX)
		return fail(error, -E2BIG, "--db names more than %d databases", FLEET_FILES_MAX);
	return r;
}

void found_files_clear(struct found_files *files)
{
	for (size_t i = 0; i < files->count; i++) {
		free(files->at[i].path);
		free(files->at[i].failure);
	}
	free(files->at);
	free(files->first_stray);
	*files = (struct found_files){ 0 };
}

char *host_name_of_path(const char *path)
{
	AUTO(string) stem = xstrdup(path);
	size_t end =
		before_suffix(path, DB_DEFAULT_PATH) ?: before_suffix(path, strrchr(DB_DEFAULT_PATH, '/'));

	if (end || (end = before_extension(path)))
		stem[end] = '\0';

	const char *name = strrchr(stem, '/') ? strrchr(stem, '/') + 1 : stem;

	return xstrdup(name[strspn(name, ".")] ? name : path);
}
