// SPDX-License-Identifier: GPL-2.0-or-later
#include "daemon/source/capture/input.h"

#include <archive.h>
#include <archive_entry.h>
#include <fcntl.h>
#include <spawn.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include "common/base/text.h"
#include "daemon/source/capture/progress.h"
#include "daemon/source/capture/text/event.h"

#define SPILL_MAX_BYTES (UINT64_C(64) << 30)
/* A trace packs to a fiftieth or so. What grows more than both of these allow is none. */
#define GROWTH_MAX 500
#define ALWAYS_UNPACKED_BYTES (256 * MIB)
/* Such as a compressed file in an archive. */
#define WRAPPINGS_MAX 3
#define BLOCK_BYTES 65536
#define MEMBER_NAME_BYTES 256
#define PERF_MAGIC "PERFILE2"

static int refuse_room(const struct input *input, struct error *error)
{
	return fail(error, -EIO,
		    "cannot copy %s to %s: %m; set TMPDIR to a folder that is writable and has room",
		    input->name, temporary_folder("/tmp"));
}

static int write_all(const struct input *input, int to, const char *block, size_t size, struct error *error)
{
	for (ssize_t put; size > 0; block += put, size -= (size_t)put)
		if (to < 0 || (put = write(to, block, size)) < 0)
			return refuse_room(input, error);
	return 0;
}

static void replace_file(struct input *input, int fd)
{
	close_fd(&input->fd);
	input->fd = fd;
}

/* Makes all that comes from `from` the input. */
static int spill(struct input *input, int from, struct error *error)
{
	char block[BLOCK_BYTES];
	uint64_t total = 0;
	int to = open_temporary_file(), r = to < 0 ? refuse_room(input, error) : 0;

	for (ssize_t got; r == 0 && (got = read(from, block, sizeof(block))) != 0;) {
		if (got < 0)
			r = fail(error, negative_errno(), "cannot read %s: %m", input->name);
		else if ((total += (uint64_t)got) > SPILL_MAX_BYTES)
			r = fail(error, -EFBIG, "%s gives over %" PRIu64 " GiB; save it to a file",
				 input->name, SPILL_MAX_BYTES >> 30);
		else
			r = write_all(input, to, block, (size_t)got, error);
		progress_show("Receiving", total, 0);
	}
	replace_file(input, to);
	return r;
}

/* Only those that libarchive has built in: for the others it would run a program. */
static struct archive *new_decompressor(void)
{
	static int (*const forms[])(struct archive * archive) = {
		archive_read_support_filter_gzip, archive_read_support_filter_bzip2,
		archive_read_support_filter_xz,   archive_read_support_filter_zstd,
		archive_read_support_filter_lz4,  archive_read_support_format_empty,
		archive_read_support_format_raw,
	};
	struct archive *archive = must(archive_read_new());

	FOREACH (add, forms)
		(void)(*add)(archive);
	return archive;
}

/* Without its NULs, UTF-16 shows its columns too. */
static bool has_trace_lines(const char *block, size_t size)
{
	AUTO(string) text = NEW(char, size + 1);
	struct line line;

	for (size_t from = 0, to = 0; from < size; from++)
		if (block[from])
			text[to++] = block[from];
	for (char *rest = text, *each; (each = strsep(&rest, "\n"));) {
		line_parse(each, &line);
		/* Most lines of the kernel's log have a time and a name. */
		if (line.form > FORM_LOG || line.kind == LINE_KERNEL_HEADER ||
		    (line.form == FORM_LOG && looks_like_event(each)))
			return true;
	}
	return false;
}

/* A compressed block that gives nothing yet may be a trace. */
static bool starts_a_trace(const char *block, size_t size)
{
	AUTO(string) plain = NEW(char, BLOCK_BYTES + 1);
	struct archive *archive = new_decompressor();
	struct archive_entry *entry;
	ssize_t got = -1;

	if (archive_read_open_memory(archive, block, size) == ARCHIVE_OK &&
	    archive_read_next_header(archive, &entry) == ARCHIVE_OK)
		got = archive_read_data(archive, plain, BLOCK_BYTES);
	archive_read_free(archive);
	return got < 0 || after_prefix(plain, TRACE_DAT_MAGIC) || after_prefix(plain, PERF_MAGIC) ||
	       has_trace_lines(plain, (size_t)got);
}

struct unpacking {
	struct input *input;
	struct archive *archive;
	uint64_t bytes, files;
	/* The member that is kept: the one trace, or else the first file. */
	int fd;
	char *name;
	bool is_trace;
};

static int refuse_choice(const struct unpacking *unpacking, const char *what, struct error *error)
{
	char name[MEMBER_NAME_BYTES];

	text_escape(name, sizeof(name), unpacking->name, strlen(unpacking->name));

	AUTO(string) word = shell_quote(name);
	bool is_zip = (archive_format(unpacking->archive) & ARCHIVE_FORMAT_BASE_MASK) == ARCHIVE_FORMAT_ZIP;

	return fail(error, -EMEDIUMTYPE, "%s holds %s; choose one, as in: %s %s %s | ipictl top --from -",
		    unpacking->input->name, what, is_zip ? "unzip -p" : "tar -xOf", unpacking->input->word,
		    word);
}

/* Returns how many bytes it has read. */
static ssize_t read_block(struct unpacking *unpacking, char block[BLOCK_BYTES + 1], struct error *error)
{
	ssize_t got = archive_read_data(unpacking->archive, block, BLOCK_BYTES);
	uint64_t packed = (uint64_t)archive_filter_bytes(unpacking->archive, -1);

	if (got < 0)
		return fail(error, -EBADMSG, "%s is damaged: %s", unpacking->input->name,
			    archive_error_string(unpacking->archive) ?: "it cannot be unpacked");
	block[got] = '\0';
	unpacking->bytes += (uint64_t)got;
	if (unpacking->bytes > MIN(MAX(packed * GROWTH_MAX, ALWAYS_UNPACKED_BYTES), SPILL_MAX_BYTES))
		return fail(error, -EFBIG,
			    "%s unpacks to over %d times its size or over %" PRIu64
			    " GiB; if it is a trace, unpack it first",
			    unpacking->input->name, GROWTH_MAX, SPILL_MAX_BYTES >> 30);
	progress_show("Unpacking", packed, unpacking->input->size);
	return got;
}

static int take_member(struct unpacking *unpacking, struct archive_entry *member, struct error *error)
{
	char block[BLOCK_BYTES + 1];
	ssize_t got = read_block(unpacking, block, error);
	bool is_file = archive_entry_filetype(member) == AE_IFREG;
	bool is_trace = got > 0 && starts_a_trace(block, (size_t)got),
	     is_kept = is_trace || (is_file && !unpacking->files);

	if (is_trace && unpacking->is_trace)
		return refuse_choice(unpacking, "several traces", error);
	unpacking->files += is_file;
	if (is_kept) {
		close_fd(&unpacking->fd);
		free(unpacking->name);
		unpacking->name = xstrdup(archive_entry_pathname(member) ?: "");
		unpacking->is_trace = is_trace;
		if ((unpacking->fd = open_temporary_file()) < 0)
			return refuse_room(unpacking->input, error);
	}
	for (; got > 0; got = read_block(unpacking, block, error))
		if (is_kept && write_all(unpacking->input, unpacking->fd, block, (size_t)got, error) < 0)
			return -EIO;
	return (int)got;
}

static int take_members(struct unpacking *unpacking, struct error *error)
{
	struct archive *archive = unpacking->archive;
	struct archive_entry *member;
	int status = archive_read_open_fd(archive, unpacking->input->fd, BLOCK_BYTES), r;

	while (status >= ARCHIVE_WARN &&
	       (status = archive_read_next_header(archive, &member)) != ARCHIVE_EOF &&
	       status >= ARCHIVE_WARN) {
		if (archive_format(archive) == ARCHIVE_FORMAT_RAW && archive_filter_count(archive) == 1)
			return 0;
		/* Empty members count too. */
		unpacking->bytes += 512;
		if ((r = take_member(unpacking, member, error)) < 0)
			return r;
	}
	if (status != ARCHIVE_EOF)
		return fail(error, -EBADMSG, "%s is damaged: %s", unpacking->input->name,
			    archive_error_string(archive) ?: "it cannot be unpacked");
	if (!unpacking->name)
		return fail(error, -ENODATA, "%s holds no file", unpacking->input->name);
	return unpacking->is_trace || unpacking->files == 1
		       ? 1
		       : refuse_choice(unpacking, "several files, and none that starts as a trace does",
				       error);
}

/* Returns 1 if it was packed. */
static int unpack(struct input *input, struct error *error)
{
	struct unpacking unpacking = { input, new_decompressor(), .fd = -1 };

	(void)archive_read_support_format_tar(unpacking.archive);
	(void)archive_read_support_format_zip(unpacking.archive);
	(void)lseek(input->fd, 0, SEEK_SET);

	int r = take_members(&unpacking, error);

	archive_read_free(unpacking.archive);
	if (r > 0 && unpacking.files > 1 && !input->member) {
		input->member = NEW(char, MEMBER_NAME_BYTES);
		text_escape(input->member, MEMBER_NAME_BYTES, unpacking.name, strlen(unpacking.name));
	}
	free(unpacking.name);
	if (r > 0)
		replace_file(input, unpacking.fd);
	else
		close_fd(&unpacking.fd);
	return r;
}

static int run_perf(struct input *input, struct error *error)
{
	static const char *const arguments[] = {
		"perf", "script", "--force", "--ns", "--show-lost-events", "-i", "/proc/self/fd/0", NULL
	};
	posix_spawn_file_actions_t actions;
	int ends[2], status = 0;
	pid_t perf;

	if (pipe2(ends, O_CLOEXEC) < 0)
		return fail(error, -errno, "cannot run perf: %m");
	/* It would ask a server for symbols. */
	(void)unsetenv("DEBUGINFOD_URLS");
	posix_spawn_file_actions_init(&actions);
	posix_spawn_file_actions_adddup2(&actions, input->fd, STDIN_FILENO);
	posix_spawn_file_actions_adddup2(&actions, ends[1], STDOUT_FILENO);
	posix_spawn_file_actions_addopen(&actions, STDERR_FILENO, "/dev/null", O_WRONLY, 0);

	bool has_started =
		posix_spawnp(&perf, "perf", &actions, NULL, (char *const *)arguments, environ) == 0;

	posix_spawn_file_actions_destroy(&actions);
	close_fd(&ends[1]);

	int r = has_started ? spill(input, ends[0], error) : 0;

	close_fd(&ends[0]);
	if ((!has_started || waitpid(perf, &status, 0) < 0 || status != 0) && r == 0)
		return fail(error, -EMEDIUMTYPE,
			    "%s is a perf.data file, and perf %s; where it was recorded, run: "
			    "perf script --ns --show-lost-events -i %s >trace.txt",
			    input->name, has_started ? "cannot read it" : "is not installed", input->word);
	input->is_through_perf = true;
	return r ?: 1;
}

/* Returns 1 if it has made another file the input. */
static int look_inside(struct input *input, struct error *error)
{
	char start[sizeof(TRACE_DAT_MAGIC)] = "";
	struct stat about;

	if (fstat(input->fd, &about) < 0 || pread(input->fd, start, sizeof(start) - 1, 0) < 0)
		return fail(error, negative_errno(), "cannot read %s: %m", input->name);
	input->size = (uint64_t)about.st_size;
	input->is_trace_dat = streq(start, TRACE_DAT_MAGIC);
	if (after_prefix(start, "SQLite for"))
		return fail(error, -EMEDIUMTYPE, "%s is a database; run: ipictl top --db %s", input->name,
			    input->word);
	if (after_prefix(start, PERF_MAGIC))
		return run_perf(input, error);
	return input->is_trace_dat || input->size == 0 ? 0 : unpack(input, error);
}

int input_open(const char *path, struct input *ret, struct error *error)
{
	bool is_piped = streq(path, "-");
	struct input input = { .name = is_piped ? "standard input" : path,
			       .word = is_piped ? xstrdup("FILE") : shell_quote(path),
			       .fd = is_piped ? dup(STDIN_FILENO) : open(path, O_RDONLY | O_CLOEXEC) };
	struct stat about;
	int r = 0;

	if (input.fd < 0 || fstat(input.fd, &about) < 0)
		r = fail(error, negative_errno(), "cannot read %s: %m", input.name);
	/* Both readers seek. The kernel's own files have no size, and change between two readings. */
	else if (!S_ISREG(about.st_mode) || about.st_size == 0)
		r = spill(&input, input.fd, error);
	for (size_t depth = 0; r >= 0 && (r = look_inside(&input, error)) > 0; depth++)
		if (depth == WRAPPINGS_MAX)
			r = fail(error, -EFBIG, "%s is packed over %d times; unpack it first", input.name,
				 WRAPPINGS_MAX);
	if (r < 0) {
		progress_end();
		close_fd(&input.fd);
		free(input.word);
		free(input.member);
		return r;
	}
	(void)lseek(input.fd, 0, SEEK_SET);
	*ret = input;
	return 0;
}
