// SPDX-License-Identifier: GPL-2.0-or-later
#include "client/screen/draw.h"

#include "client/render/noise_table.h"
#include "client/screen/main_table.h"
#include "client/screen/page.h"
#include "client/screen/paint.h"
#include "client/screen/sparklines.h"
#include "common/base/cpuset.h"
#include "common/base/text.h"
#include "common/base/times.h"
#include "common/query/answer.h"

/* A refresh that takes longer than this leaves the data stale. */
#define PATIENCE_NS (3 * NSEC_PER_SEC)
/* With fewer lines than this between header and last line, the table gets them all. */
#define SPARKLINES_MIN_LINES 8

static uint64_t waited_ns(const struct screen *screen)
{
	return screen->asked_ns ? clock_ns(CLOCK_MONOTONIC) - screen->asked_ns : 0;
}

static bool is_stale(const struct screen *screen)
{
	return *screen->failure.text || waited_ns(screen) > PATIENCE_NS;
}

static void draw_window(const struct screen *screen, int room)
{
	uint64_t since = json_number(screen->top, "since_usec");
	uint64_t until = MAX(since, json_number(screen->top, "until_usec"));
	const char *cpus = json_text(json_get(screen->top, "coverage"), "cpus") ?: "";
	struct label length = format_duration((until - since) * NSEC_PER_USEC);
	AUTO(string) text = NULL;

	if (!screen->top)
		append(&text, "ipictl %s", choice_is_noise(screen->choice) ? "noise" : "top");
	else if (json_get(screen->shown_choice, "until"))
		append(&text, "%s to %s", length.text, format_time(until, false).text);
	else
		append(&text, "Last %s", length.text);
	if (*cpus)
		append(&text, ", CPU%s %s", plural_of_list(cpus), cpus);

	AUTO(string) options = choice_describe(screen->choice);
	int x = paint(0, 0, room, STYLE_STRONG, text) + 2;

	paint(0, x, room - x, STYLE_PLAIN, options);
}

struct freshness {
	const char *word;
	enum style style;
};

static struct freshness freshness_of(const struct screen *screen)
{
	if (is_stale(screen) && screen->top)
		return (struct freshness){ "STALE", STYLE_BAD };
	if (!json_object_equal(screen->choice, screen->shown_choice))
		return (struct freshness){ "asking", is_stale(screen) ? STYLE_BAD : STYLE_DOUBTFUL };
	if (screen->is_paused)
		return (struct freshness){ "PAUSED", STYLE_DOUBTFUL };
	return (struct freshness){ "live", STYLE_GOOD };
}

static void draw_title(const struct screen *screen)
{
	struct freshness freshness = freshness_of(screen);
	uint64_t usec = screen->is_paused ? json_number(screen->top, "until_usec") : screen->shown_usec;
	struct label moment = format_time(usec, false);
	AUTO(string) status = xasprintf("%s%s", freshness.word,
					screen->top && COLS >= 40 ? strchrnul(moment.text, ' ') : "");

	draw_window(screen, COLS - paint_width(status) - 1);
	paint_right(0, COLS, freshness.style, status);
}

/* Of the CPUs that an answer is about, those whose local hits were never recorded in its window. */
static struct cpuset unrecorded_cpus(json_object *coverage)
{
	struct cpuset asked, recorded;
	struct error ignored;

	if (cpuset_parse(json_text(coverage, "cpus") ?: "", CPUS_MAX, &asked, &ignored) < 0 ||
	    cpuset_parse(json_text(coverage, "noise_cpus") ?: "", CPUS_MAX, &recorded, &ignored) < 0)
		return (struct cpuset){ 0 };
	cpuset_subtract(&asked, &recorded);
	return asked;
}

static void add_local_figures(char **figures, json_object *coverage)
{
	struct cpuset unrecorded = unrecorded_cpus(coverage);
	AUTO(string) cpus = cpuset_describe(&unrecorded);

	if (!cpuset_is_empty(&unrecorded))
		append(figures, " Only sent hits on %s.", cpus);
	if (json_number(coverage, "untraced_interrupts"))
		append(figures, " %" PRIu64 " interrupts unseen.",
		       json_number(coverage, "untraced_interrupts"));
}

static const char *words_if_complete(const struct screen *screen)
{
	if (choice_is_noise(screen->shown_choice) && !choice_has_filter(screen->shown_choice) &&
	    noise_agrees_with_kernel(screen->top))
		return NOISE_AGREES;
	return "Watched all of it, nothing lost.";
}

/* The figures come before the notes, so that a narrow screen cuts none of them. */
static void draw_coverage(const struct screen *screen, int y)
{
	json_object *answer = screen->top;
	json_object *coverage = json_get(answer, "coverage");
	uint64_t length = json_number(answer, "until_usec") - json_number(answer, "since_usec");
	uint64_t observed = json_number(coverage, "observed_usec");
	AUTO(string) figures = NULL;
	int x;

	if (json_number(coverage, "lost_events"))
		append(&figures, " %" PRIu64 " events lost.", json_number(coverage, "lost_events"));
	if (observed < length)
		append(&figures, " %s unwatched.", format_duration((length - observed) * NSEC_PER_USEC).text);
	if (json_number(coverage, "untraced_ipis"))
		append(&figures, " %" PRIu64 " IPIs unexplained.", json_number(coverage, "untraced_ipis"));
	if (answer_has_local(answer))
		add_local_figures(&figures, coverage);
	if (!json_flag(coverage, "complete"))
		x = paint_format(y, 0, STYLE_DOUBTFUL, "Incomplete:%s", figures ?: "");
	else if (observed == 0)
		x = paint_format(y, 0, STYLE_DOUBTFUL, "Nothing watched.");
	else
		x = paint_format(y, 0, STYLE_GOOD, "%s", words_if_complete(screen));
	if (json_number(coverage, "other_interruptions"))
		x = paint_format(y, x, STYLE_DOUBTFUL, " %" PRIu64 " local hits left out; press a.",
				 json_number(coverage, "other_interruptions"));
	if (json_number(coverage, "ignored_hits"))
		x = paint_format(y, x, STYLE_DOUBTFUL, " %" PRIu64 " hits ignored.",
				 json_number(coverage, "ignored_hits"));
	JSON_FOREACH (note, json_get(coverage, "notes"))
		x = paint_format(y, x, STYLE_PLAIN, " %s", json_object_get_string(note));
}

/* Returns the line after it. */
static int draw_header(const struct screen *screen)
{
	int y = 1;

	draw_title(screen);
	if (screen->top)
		draw_coverage(screen, y++);
	if (*screen->failure.text)
		paint_format(y++, 0, STYLE_BAD, "Retrying: %s", screen->failure.text);
	else if (is_stale(screen))
		paint_format(y++, 0, STYLE_BAD, "ipid has not answered for %" PRIu64 " s.",
			     waited_ns(screen) / NSEC_PER_SEC);
	return y;
}

/* Each hint is a key, a blank and what it does. Those that do not fit are left out. */
static void draw_hints(int y, int room, const char *const *hints)
{
	for (int x = 0; *hints && x + paint_width(*hints) <= room; hints++) {
		int length = (int)strcspn(*hints, " ");

		x = paint_format(y, x, STYLE_STRONG, "%.*s", length, *hints);
		x = paint_format(y, x, STYLE_FAINT, "%s", *hints + length) + 2;
	}
}

/* Which part of a page shows, unless it is the whole. Returns the room to its left. */
static int draw_place(const struct screen *screen, int y)
{
	bool is_cut = screen->page == PAGE_TABLE && json_flag(screen->top, "truncated");

	if (screen->n_lines <= screen->page_height && !is_cut)
		return COLS;

	AUTO(string) place = xasprintf("%d-%d of %s%d", screen->first_line + 1,
				       MIN(screen->first_line + screen->page_height, screen->n_lines),
				       is_cut ? "the first " : "", screen->n_lines);

	paint_right(y, COLS, STYLE_FAINT, place);
	return COLS - paint_width(place) - 2;
}

/* The end of what was typed stays in sight. */
static void draw_prompt(const struct screen *screen, int y)
{
	AUTO(string) label = xasprintf("%s:", screen->prompt->label);
	const char *typed = screen->typed;
	int x = paint(y, 0, COLS / 2, STYLE_STRONG, label) + 1;

	while (*typed && (x + paint_width(typed) >= COLS || (*typed & 0xc0) == 0x80))
		typed++;
	move(y, paint(y, x, COLS, STYLE_PLAIN, typed));
}

static void draw_page_hints(const struct screen *screen, int y, int room)
{
	const char *leave = screen_can_step_back(screen) ? "q back" : "q quit";
	const char *const on_senders[] = { "? help",  leave,          "Enter why", "s sort",
					   "g group", "/ filter",     "w window",  "p pause",
					   "c CPUs",  "a local hits", NULL };
	static const char *const on_noise[] = { "? help",   "q quit",  "Enter senders", "s sort", "/ filter",
						"w window", "p pause", "c CPUs",        NULL };
	static const char *const on_page[] = { "q back", "Up/Down scroll", NULL };

	if (screen->page != PAGE_TABLE)
		draw_hints(y, room, on_page);
	else
		draw_hints(y, room, choice_is_noise(screen->choice) ? on_noise : on_senders);
}

static void draw_last_line(const struct screen *screen, int y)
{
	if (screen->prompt)
		draw_prompt(screen, y);
	else if (*screen->refusal.text)
		paint(y, 0, COLS, STYLE_BAD, screen->refusal.text);
	else
		draw_page_hints(screen, y, draw_place(screen, y));
}

static bool has_room_for_sparklines(const struct screen *screen, int n_lines)
{
	/* They are about the same CPUs as the rows, and must not push one out. Each half has two more lines.
	 */
	if (choice_is_noise(screen->shown_choice) &&
	    n_lines < 2 * ((int)json_length(screen_rows(screen)) + 2))
		return false;
	return n_lines >= SPARKLINES_MIN_LINES;
}

void draw_frame(struct screen *screen)
{
	erase();
	screen->n_lines = 0;

	int y = draw_header(screen), end = LINES - 1;

	if (screen->page != PAGE_TABLE) {
		page_draw(screen, y + (end - y >= SPARKLINES_MIN_LINES), end);
	} else if (screen->top) {
		if (has_room_for_sparklines(screen, end - y))
			y = sparklines_draw(screen->timeline, y + 1, y + (end - y + 1) / 2) + 1;
		main_table_draw(screen, y, end);
	}
	/* On the smallest screens the header wins, but for what is being typed. */
	if (end >= y || screen->prompt) {
		move(end, 0);
		clrtoeol();
		draw_last_line(screen, end);
	}
	curs_set(screen->prompt != NULL);
	refresh();
}
