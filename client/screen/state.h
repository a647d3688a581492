// SPDX-License-Identifier: GPL-2.0-or-later
/* What the files of the screen share. Keys and answers change the state; each frame is drawn from it anew. */
#pragma once

#include "client/screen/choice.h"
#include "client/screen/fetcher.h"

#define PROMPT_MAX_BYTES 256

enum page {
	PAGE_TABLE,
	PAGE_WHY,
	PAGE_CPUS,
	PAGE_HELP,
};

/* A line that the user can type. */
struct prompt {
	const char *label;
	int (*apply)(json_object *choice, const char *text, struct error *error);
};

struct screen {
	struct fetcher *refresher, *explainer;
	json_object *choice;

	/* The choice of Noise and its row, as they were at the last step to a CPU's senders; else NULL. */
	json_object *left_choice, *left_row;

	/* The last refresh that worked, which can be of an earlier choice. All NULL before the first. `top`
	 * is the answer of Top or of Noise. */
	json_object *shown_choice, *top, *timeline;
	uint64_t shown_usec;
	/* On the monotonic clock. `asked_ns` is 0 unless a refresh is under way. */
	uint64_t asked_ns, due_ns;
	/* Why the last refresh failed, or "". */
	struct error failure;
	bool is_paused, is_done;

	size_t selected;
	enum page page;
	/* In the last frame: the first of the page's lines or rows that showed, how many fit, and how many it
	 * has. */
	int first_line, page_height, n_lines;
	char *why_title, *why;

	/* NULL unless the user is typing. */
	const struct prompt *prompt;
	char typed[PROMPT_MAX_BYTES];
	/* Why the last change was refused; it shows until the next key. */
	struct error refusal;
};

static inline json_object *screen_rows(const struct screen *screen)
{
	return json_get(screen->top, "rows");
}

/* Whether the table is that of one CPU's senders, which was reached from the table of CPUs. */
static inline bool screen_can_step_back(const struct screen *screen)
{
	return screen->left_choice && !choice_is_noise(screen->choice);
}

/* NULL if there are no rows. */
static inline json_object *screen_selected_row(const struct screen *screen)
{
	json_object *rows = screen_rows(screen);

	return screen->selected < json_length(rows) ? json_object_array_get_idx(rows, screen->selected)
						    : NULL;
}
