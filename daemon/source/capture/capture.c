// SPDX-License-Identifier: GPL-2.0-or-later
#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include "daemon/source/capture/capture.h"
#include "daemon/source/capture/capture_form.h"
#include "daemon/source/capture/progress.h"

#define SPILL_MAX_BYTES (UINT64_C(64) << 30)

static int copy(const char *path, int from, int to, const char *folder, struct error *error)
{
	char block[65536];
	uint64_t total = 0;

	for (ssize_t got; (got = read(from, block, sizeof(block))) != 0;) {
		if (got < 0)
			return fail(error, negative_errno(), "cannot read %s: %m", path);
		if ((total += (uint64_t)got) > SPILL_MAX_BYTES)
			return fail(error, -EFBIG, "%s gives over %" PRIu64 " GiB; save it to a file", path,
				    SPILL_MAX_BYTES >> 30);
		for (ssize_t done = 0, put; done < got; done += put)
			if ((put = write(to, block + done, (size_t)(got - done))) < 0)
				return fail(error, -EIO,
					    "cannot copy %s to %s: %m; set TMPDIR to a folder with room",
					    path, folder);
		progress_show("Receiving", total, 0);
	}
	return lseek(to, 0, SEEK_SET) < 0 ? fail(error, -EIO, "cannot read the copy of %s: %m", path) : 0;
}

/* Both readers seek, so a pipe is copied to a file that has no name. */
static int spill(const char *path, int *fd, struct error *error)
{
	const char *folder = temporary_folder("/tmp");
	AUTO(string) name = xasprintf("%s/ipid-XXXXXX", folder);
	int to = mkostemp(name, O_CLOEXEC);

	if (to < 0)
		return fail(error, -EIO,
			    "cannot make a file in %s: %m; set TMPDIR to a folder that is writable", folder);
	unlink(name);

	int r = copy(path, *fd, to, folder, error);

	close(*fd);
	*fd = to;
	return r;
}

static int choose_form(const char *path, int fd, const struct capture_form **ret, struct error *error)
{
	static const char trace_dat_magic[] = "\x17\x08\x44tracing";
	static const struct {
		const char *magic, *what, *command;
	} others[] = {
		{ "\x1f\x8b", "is compressed with gzip", "zcat" },
		{ "\xfd\x37zXZ", "is compressed with xz", "xzcat" },
		{ "\x28\xb5\x2f\xfd", "is compressed with zstd", "zstdcat" },
		{ "BZh9", "is compressed with bzip2", "bzcat" },
		{ "PK\x03\x04", "is a zip archive", "unzip -p" },
		{ "PERFILE2", "is a perf.data file", "perf script --show-lost-events -i" },
	};
	char start[sizeof(trace_dat_magic)] = "";

	if (pread(fd, start, sizeof(start) - 1, 0) < 0)
		return fail(error, negative_errno(), "cannot read %s: %m", path);
	if (after_prefix(start, "SQLite for"))
		return fail(error, -EMEDIUMTYPE, "%s is a database; give it to ipictl with --db", path);
	FOREACH (other, others)
		if (after_prefix(start, other->magic))
			return fail(error, -EMEDIUMTYPE, "%s %s; run: %s FILE | ipictl top --from -", path,
				    other->what, other->command);
	*ret = streq(start, trace_dat_magic) ? &trace_dat_form : &trace_text_form;
	return 0;
}

static int prepare(const char *path, int *fd, uint64_t *ret_size, struct error *error)
{
	struct stat status;
	int r;

	if (*fd < 0 || fstat(*fd, &status) < 0)
		return fail(error, negative_errno(), "cannot read %s: %m", path);
	/* The kernel's own files have no size, and change between two readings. */
	if ((!S_ISREG(status.st_mode) || status.st_size == 0) && (r = spill(path, fd, error)) < 0)
		return r;
	if (fstat(*fd, &status) < 0)
		return fail(error, negative_errno(), "cannot read %s: %m", path);
	*ret_size = (uint64_t)status.st_size;
	return 0;
}

int capture_open(const char *path, struct capture **ret, struct error *error)
{
	const char *name = streq(path, "-") ? "standard input" : path;
	int fd = streq(path, "-") ? dup(STDIN_FILENO) : open(path, O_RDONLY | O_CLOEXEC);
	const struct capture_form *form = NULL;
	uint64_t size = 0;
	int r;

	if ((r = prepare(name, &fd, &size, error)) < 0 || (r = choose_form(name, fd, &form, error)) < 0) {
		close_fd(&fd);
		progress_end();
		return r;
	}

	AUTO(capture) capture = must(calloc(1, form->size));

	*capture = (struct capture){ .form = form, .path = xstrdup(name), .file_size = size };
	if ((r = form->open(capture, fd, error)) < 0)
		return r;
	*ret = TAKE(capture);
	return 0;
}

void capture_free(struct capture *capture)
{
	if (!capture)
		return;
	progress_end();
	capture->form->close(capture);
	dialect_clear(&capture->dialect);
	event_set_clear(&capture->seen);
	free(capture->path);
	free(capture);
}

unsigned int capture_cpus(const struct capture *capture)
{
	return capture->n_cpus;
}

const struct capabilities *capture_capabilities(const struct capture *capture)
{
	return &capture->dialect.capabilities;
}

struct host capture_host(struct capture *capture)
{
	return capture->host;
}

bool capture_starts_on_all_cpus(const struct capture *capture)
{
	return !capture->is_overwritten;
}

uint64_t capture_first_ns(const struct capture *capture)
{
	return capture->first_ns;
}

uint64_t capture_last_ns(const struct capture *capture)
{
	return capture->last_ns;
}

void capture_connect(struct capture *capture, struct event_sink sink)
{
	capture->form->connect(capture, sink);
}

uint64_t capture_read(struct capture *capture)
{
	return capture->form->read(capture);
}

uint64_t capture_count_missing(const struct capture *capture, unsigned int cpu)
{
	return capture->form->count_missing(capture, cpu);
}

int capture_conclude(struct capture *capture, json_object *notes, struct error *error)
{
	int r = capture->form->conclude(capture, notes, error);

	if (r == 0 && !dialect_keep_to_recorded(&capture->dialect, &capture->seen, notes))
		return capture_lacks_ipi_events(capture, error);
	return r;
}
