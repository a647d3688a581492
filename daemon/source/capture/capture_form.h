// SPDX-License-Identifier: GPL-2.0-or-later
/* What a reader of one form of capture gives to capture.c. */
#pragma once

#include "daemon/core/capture_traits.h"
#include "daemon/core/host.h"
#include "daemon/source/decode/dialect.h"

/* Of one CPU; it keeps sums of damaged counts within bounds. */
#define RECORDS_MAX (UINT64_C(1) << 48)
#define EVENTS_PER_READ 65536
/* Over a century, and so beyond any clock; sums of such times still fit SQLite's integers. */
#define TIME_MAX_NS (UINT64_C(1) << 62)

#define NO_TIMES_MEANS "so no hit has a cost, and a time or rate here only counts events."

struct capture;

struct capture_form {
	/* Of the reader's own struct, which starts with a struct capture and is zeroed. */
	size_t size;
	/* Fills in the struct capture. The descriptor can seek, and becomes the reader's. */
	int (*open)(struct capture *capture, int fd, struct error *error);
	/* Also after a failed open. */
	void (*close)(struct capture *capture);
	void (*connect)(struct capture *capture, struct event_sink sink);
	uint64_t (*read)(struct capture *capture);
	uint64_t (*count_missing)(const struct capture *capture, unsigned int cpu);
	/* After the last read: sets `seen` and adds the form's own notes, or fails for damage. */
	int (*conclude)(struct capture *capture, json_object *notes, struct error *error);
};

struct capture {
	const struct capture_form *form;
	/* For messages, and for commands. */
	char *path, *word;
	uint64_t file_size;
	unsigned int n_cpus;
	struct dialect dialect;
	struct host host;
	uint64_t first_ns, last_ns;
	/* Some CPU's earliest events were overwritten, and no event of loss will say whose. */
	bool is_overwritten;
	/* The rows whose event came. */
	struct event_set seen;
	struct capture_traits traits;
	bool is_through_perf;
	/* The member that was read, of an archive with several; or NULL. */
	char *member;
	/* Its clock is not in seconds; and that also stands still over many events. */
	bool has_counting_clock, has_coarse_clock;
	/* The kernel that recorded it has the event ipi_send_cpu. */
	bool kernel_has_single_sends;
	/* The names of its first events, to say what it holds if that is of no use. */
	char *held[6];
	size_t n_held;
	/* Of a text, or 0. */
	uint64_t first_unreadable_line;
};

extern const struct capture_form trace_dat_form, trace_text_form;

void capture_note_held(struct capture *capture, struct bytes name);
int capture_lacks_ipi_events(const struct capture *capture, struct error *error);
