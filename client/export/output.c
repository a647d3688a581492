// SPDX-License-Identifier: GPL-2.0-or-later
#include "client/export/output.h"

#include <sys/stat.h>
#include <unistd.h>

#include "common/base/atomic_file.h"
#include "common/db/db.h"

struct output {
	FILE *stream;
	/* NULL for standard output. */
	char *path;
	/* Owns the stream. NULL for standard output, a device or a pipe, which are written in place. */
	struct atomic_file *file;
};

void output_free(struct output *output)
{
	if (!output)
		return;
	if (!output->file && output->stream && output->stream != stdout)
		(void)fclose(output->stream);
	atomic_file_free(output->file);
	free(output->path);
	free(output);
}

FILE *output_stream(const struct output *output)
{
	return output->stream;
}

static int fail_to_write(const struct output *output, int code, struct error *error)
{
	return fail(error, -EIO, "cannot write %s: %s", output->path ?: "the output", strerror(-code));
}

/* With SQLite's side files. */
static bool is_part_of(const struct stat *target, const char *input)
{
	static const char *const suffixes[] = { "", "-wal", "-shm" };
	AUTO(string) real = input ? realpath(input, NULL) : NULL;
	struct stat status;

	if (!real)
		return false;
	FOREACH (suffix, suffixes) {
		AUTO(string) path = xasprintf("%s%s", real, *suffix);

		if (stat(path, &status) == 0 && status.st_dev == target->st_dev &&
		    status.st_ino == target->st_ino)
			return true;
	}
	return false;
}

static int refuse_input(const struct cli_options *options, const struct stat *target, struct error *error)
{
	const char *inputs[] = { options->db, streq(options->from, "-") ? "/dev/stdin" : options->from,
				 options->config, DB_DEFAULT_PATH };

	FOREACH (input, inputs)
		if (S_ISREG(target->st_mode) && is_part_of(target, *input))
			return fail(error, -EINVAL,
				    "that would overwrite the input %s; choose another --output", *input);
	return 0;
}

static int open_regular(struct output *output, const struct stat *replaced, struct error *error)
{
	int r = atomic_file_open(output->path, replaced ? replaced->st_mode & 0777 : 0666, &output->file);

	if (r < 0)
		return fail_to_write(output, r, error);
	output->stream = atomic_file_stream(output->file);
	return 0;
}

static int open_file(struct output *output, const struct stat *existing, bool is_database,
		     struct error *error)
{
	AUTO(string) log = xasprintf("%s-wal", output->path);

	/* SQLite would apply that log to the copy. */
	if (is_database && access(log, F_OK) == 0)
		return fail(error, -EINVAL, "%s shows that %s is a database in use; choose another --output",
			    log, output->path);
	if (!existing || S_ISREG(existing->st_mode))
		return open_regular(output, existing, error);
	output->stream = fopen(output->path, "we");
	return output->stream ? 0 : fail_to_write(output, negative_errno(), error);
}

int output_open(const struct cli_options *options, bool is_database, struct output **ret, struct error *error)
{
	AUTO(output) output = NEW(struct output, 1);
	const char *path = streq(options->output, "-") ? NULL : options->output;
	struct stat status;
	bool exists = (path ? stat(path, &status) : fstat(STDOUT_FILENO, &status)) == 0;
	int r = exists ? refuse_input(options, &status, error) : 0;

	if (r < 0)
		return r;
	if (path) {
		/* A symbolic link stays, and its target is replaced. */
		output->path = realpath(path, NULL) ?: xstrdup(path);
		if ((r = open_file(output, exists ? &status : NULL, is_database, error)) < 0)
			return r;
	} else {
		output->stream = stdout;
	}
	if (is_database && isatty(fileno(output->stream)))
		return fail(error, -EINVAL,
			    "a database is binary and would upset the terminal; give --output FILE");
	*ret = TAKE(output);
	return 0;
}

int output_finish(struct output *output, struct error *error)
{
	int r = 0;

	if (output->file)
		r = atomic_file_commit(output->file);
	else if (fflush(output->stream) != 0 || ferror(output->stream))
		r = negative_errno();
	return r < 0 ? fail_to_write(output, r, error) : 0;
}
