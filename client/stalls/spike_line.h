// SPDX-License-Identifier: GPL-2.0-or-later
/* One stall from one line of a spikes file, in each of its forms. */
#pragma once

#include "client/stalls/stall.h"
#include "client/stalls/stall_time.h"

struct spike {
	struct stall_time time;
	/* As in struct stall. */
	uint64_t took_ns;
	unsigned int cpu;
};

enum spike_part {
	SPIKE_END,
	SPIKE_START,
	SPIKE_DATE,
	SPIKE_TOOK,
	SPIKE_CPU,
	N_SPIKE_PARTS,
};

/* What the header of a CSV file says. */
struct spike_columns {
	char separator;
	size_t count;
	struct spike_column {
		/* From 1; 0 if the file lacks it. */
		size_t place;
		/* 0 if the heading names none. */
		uint64_t unit_ns;
	} of[N_SPIKE_PARTS];
};

/* `TIME [DURATION] [CPU]`, or a log line that starts with a time. -ENOMSG if it starts with none. */
int spike_from_text(const char *line, const struct stall_clock *clock, struct spike *ret,
		    struct error *error);

/* Whether the line is a header with a column for the time. */
bool spike_columns_parse(const char *line, struct spike_columns *ret);
int spike_from_csv(const char *line, const struct spike_columns *columns, const struct stall_clock *clock,
		   struct spike *ret, struct error *error);

/* Whether it is a line of `cyclictest --spike`. Its `cpu` is then the number of cyclictest's thread. */
bool spike_from_cyclictest(const char *line, struct spike *ret);
/* Whether it is one of the other lines that cyclictest prints. */
bool spike_is_cyclictest_status(const char *line);
