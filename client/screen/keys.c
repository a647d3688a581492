// SPDX-License-Identifier: GPL-2.0-or-later
#include "client/screen/keys.h"

#include <curses.h>

#include "client/render/paragraphs.h"
#include "client/screen/refresh.h"
#include "client/screen/sparklines.h"

#define FIELD_KEY_WIDTH 18

#define CONTROL(letter) ((letter)&0x1f)
#define ESCAPE 0x1b
#define DELETE 0x7f

/* The keys that change the choice: at once, or after a prompt. */
static const struct binding {
	char key;
	/* It does nothing in the table of CPUs. */
	bool needs_senders;
	const char *meaning;
	void (*change)(json_object *choice);
	struct prompt prompt;
} bindings[] = {
	{ 's',
	  .meaning = "Sort by the next of hits, IPIs, stolen time, longest hit, latest hit; in the table of "
		     "CPUs, of "
		     "stolen time, longest hit, interrupts, CPU",
	  .change = choice_next_sort },
	{ 'r', .meaning = "Reverse the order", .change = choice_reverse_sort },
	{ 'g', .meaning = "Group by the next of sender, unit, cause, function, victim",
	  .change = choice_next_grouping, .needs_senders = true },
	{ 'G', .meaning = "Type the fields to group by, such as cpu,pod",
	  .prompt = { "Group by", choice_set_grouping }, .needs_senders = true },
	{ '/',
	  .meaning = "Filter: a part of the sender's name, or FIELD=GLOBS such as unit=agent* or cpu=2-3. "
		     "FIELD= drops "
		     "one filter, and an empty line all.",
	  .prompt = { "Filter (name, or FIELD=GLOBS)", choice_set_filter } },
	{ 'i', .meaning = "Only isolated CPUs, or all again", .change = choice_toggle_isolated },
	{ 'a', .meaning = "Only sent hits, or ticks, timers, IRQs and other local hits too again",
	  .change = choice_toggle_local, .needs_senders = true },
	{ 'w', .meaning = "The next window: 10 minutes, a minute, a week, a day, an hour",
	  .change = choice_next_window },
	{ 'W', .meaning = "Type the window's start, such as 5min, today or 03:10",
	  .prompt = { "Since", choice_set_window } },
};

static void add_help(char **text, const char *keys, const char *meaning)
{
	append(text, "  %-*s%s\n", PARAGRAPH_LABEL_WIDTH - 2, keys, meaning);
}

char *keys_help(void)
{
	AUTO(string) legend = sparklines_legend();
	char *text = xstrdup("Keys\n");

	add_help(&text, "Up Down", "Select a row, or scroll; also k, j, PgUp, PgDn, Home and End");
	add_help(&text, "Enter",
		 "Why: the causes of the selected row, and what to change. In the table of CPUs: the senders "
		 "of the selected one.");
	FOREACH (binding, bindings)
		add_help(&text, (char[]){ binding->key, '\0' }, binding->meaning);
	add_help(&text, "p Space", "Pause, or go on");
	add_help(&text, "c", "Every CPU's sparkline, and the notes on coverage");
	add_help(&text, "Ctrl-L", "Redraw and refresh now");
	add_help(&text, "q", "Back, or quit; Esc only goes back");
	append(&text, "\nSparklines\n%s\nFields\n", legend);
	FOREACH (field, fields)
		append(&text, "  %-*s%s\n", FIELD_KEY_WIDTH, field->key, field->meaning);
	return text;
}

static bool is_enter(int key)
{
	return key == '\r' || key == '\n' || key == KEY_ENTER;
}

/* Keys come as bytes, so the last character can be several. */
static void erase_character(char *text)
{
	size_t length = strlen(text);

	while (length > 0 && (text[--length] & 0xc0) == 0x80)
		continue;
	text[length] = '\0';
}

static void edit_prompt(struct screen *screen, int key)
{
	size_t length = strlen(screen->typed);

	if (is_enter(key)) {
		if (TAKE(screen->prompt)->apply(screen->choice, screen->typed, &screen->refusal) == 0)
			refresh_now(screen);
	} else if (key == ESCAPE) {
		screen->prompt = NULL;
	} else if (key == KEY_BACKSPACE || key == DELETE || key == CONTROL('H')) {
		erase_character(screen->typed);
	} else if (key == CONTROL('U')) {
		screen->typed[0] = '\0';
	} else if (key >= ' ' && key <= UINT8_MAX && length + 1 < sizeof(screen->typed)) {
		screen->typed[length] = (char)key;
		screen->typed[length + 1] = '\0';
	}
}

/* In lines; 0 for a key that does not move. */
static int distance_of(const struct screen *screen, int key)
{
	static const int far = 1 << 24;

	switch (key) {
	case KEY_UP:
	case 'k':
		return -1;
	case KEY_DOWN:
	case 'j':
		return 1;
	case KEY_PPAGE:
		return -screen->page_height;
	case KEY_NPAGE:
		return screen->page_height;
	case KEY_HOME:
		return -far;
	case KEY_END:
		return far;
	default:
		return 0;
	}
}

static void move_by(struct screen *screen, int distance)
{
	int last = (int)json_length(screen_rows(screen)) - 1;

	if (screen->page == PAGE_TABLE)
		screen->selected = (size_t)MAX(0, MIN((int)screen->selected + distance, last));
	else
		screen->first_line = MAX(0, screen->first_line + distance);
}

static void toggle_page(struct screen *screen, enum page page)
{
	screen->page = screen->page == page ? PAGE_TABLE : page;
	screen->first_line = 0;
}

static void change_choice(struct screen *screen, int key)
{
	FOREACH (binding, bindings) {
		if (binding->key != key || (binding->needs_senders && choice_is_noise(screen->choice)))
			continue;
		if (binding->change) {
			binding->change(screen->choice);
			refresh_now(screen);
		} else {
			screen->prompt = &binding->prompt;
			screen->typed[0] = '\0';
		}
	}
}

void keys_handle(struct screen *screen, int key)
{
	bool is_on_table = screen->page == PAGE_TABLE;

	if (key == KEY_RESIZE)
		return;
	screen->refusal.text[0] = '\0';
	if (screen->prompt) {
		edit_prompt(screen, key);
	} else if (distance_of(screen, key)) {
		move_by(screen, distance_of(screen, key));
	} else if (is_enter(key) && is_on_table && choice_is_noise(screen->shown_choice)) {
		refresh_step_to_senders(screen);
	} else if (is_enter(key) && is_on_table) {
		refresh_why(screen);
	} else if ((key == 'q' || key == ESCAPE) && is_on_table && screen_can_step_back(screen)) {
		refresh_step_back(screen);
	} else if (key == 'q' || key == ESCAPE || is_enter(key)) {
		screen->is_done = key == 'q' && is_on_table;
		screen->page = PAGE_TABLE;
	} else if (key == '?' || key == 'c') {
		toggle_page(screen, key == '?' ? PAGE_HELP : PAGE_CPUS);
	} else if (key == 'p' || key == ' ') {
		refresh_toggle_pause(screen);
	} else if (key == CONTROL('L')) {
		clearok(curscr, true);
		if (!screen->is_paused)
			refresh_now(screen);
	} else if (is_on_table || screen->page == PAGE_CPUS) {
		change_choice(screen, key);
	}
}
