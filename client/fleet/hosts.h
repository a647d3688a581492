// SPDX-License-Identifier: GPL-2.0-or-later
/* Which host each database is from, and for which time it speaks. */
#pragma once

#include "client/fleet/files.h"

struct host_file {
	const char *path;
	/* Why it cannot be read; then nothing below is known. */
	const char *failure;
	bool from_capture;
	/* One more than its machine's last CPU. */
	unsigned int n_cpus;
	/* Where its records start and end. */
	uint64_t first_usec, last_usec;
	/*
	 * A host's files share all of time out among them, so that no hit counts twice: this one speaks for
	 * [from_usec, to_usec). That is empty for a copy. Else only the oldest starts at 0, and only the
	 * newest ends at UINT64_MAX.
	 */
	uint64_t from_usec, to_usec;
	/* A later file of the host has some of the same time. */
	bool overlaps;
	/* The path of a file that counts for another host, and seems to hold the same history. */
	const char *lookalike;
	/* Of the same host, newest first. */
	struct host_file *older;
};

struct host {
	/* Unique among the hosts that could be read. */
	const char *name;
	/* Without the path that tells it from another machine of the same name. */
	const char *plain_name;
	struct host_file *newest;
};

struct hosts {
	/* By name. */
	struct host *at;
	size_t count;
	struct candidate *candidates;
	/* Holds all texts, escaped, but the files' paths. */
	struct names *names;
};

/* Opens each file in turn. The hosts point into `files`. */
struct hosts *hosts_identify(const struct found_files *files);
void hosts_free(struct hosts *hosts);
DEFINE_AUTO(hosts, hosts_free);
