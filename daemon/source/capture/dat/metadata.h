// SPDX-License-Identifier: GPL-2.0-or-later
/* What a trace.dat says of the kernel that it came from: event formats, symbols, and task names. */
#pragma once

#include "common/base/table.h"
#include "daemon/core/host.h"
#include "daemon/host/kallsyms.h"
#include "daemon/source/capture/dat/formats.h"
#include "daemon/source/capture/dat/index.h"

struct dat_metadata {
	/* The kernel's: 4 or 8. */
	size_t long_size;
	struct dat_formats formats;
	/* The kernel's printk_formats file, or NULL. */
	char *constant_texts;
	/* NULL if the file has none. */
	struct kallsyms *symbols;
	struct table *tasks;
};

/* An error's text goes on from the file's name. */
int dat_metadata_read(int fd, const struct dat_index *index, struct dat_metadata *ret, struct error *error);
/* Also after a failed read, or on one that is zeroed. */
void dat_metadata_clear(struct dat_metadata *metadata);

/* Answers from `metadata`, which has to outlast it. */
struct host dat_metadata_host(struct dat_metadata *metadata);
