// SPDX-License-Identifier: GPL-2.0-or-later
/* The records of ring-buffer pages, as trace_pipe_raw gives them. */
#pragma once

#include "daemon/source/decode/merge.h"

struct page;

/* For pages in this machine's byte order. `long_size` is the kernel's: 4 or 8. */
struct page *page_new(size_t long_size);
void page_free(struct page *page);
DEFINE_AUTO(page, page_free);

/*
 * Puts the page's first record in `stream`, and returns false if it has none. A page that is not sound has
 * none, and makes the stream `unreadable`. `bytes` must last until the next
 * load.
 */
bool page_load(struct page *page, struct bytes bytes, struct stream *stream);
/* Only after a call that gave a record. */
bool page_next(struct page *page, struct stream *stream);
