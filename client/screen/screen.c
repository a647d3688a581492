// SPDX-License-Identifier: GPL-2.0-or-later
/* The screen's loop: take in answers, handle keys, draw, wait. */
#include "client/screen/screen.h"

#include "client/screen/draw.h"
#include "client/screen/keys.h"
#include "client/screen/paint.h"
#include "client/screen/refresh.h"
#include "client/screen/terminal.h"

/* A file does not change, so its table is printed, and stays in the scrollback. */
bool screen_is_wanted(const struct cli_options *options)
{
	return !options->once && !options->json && !options->csv && !options->db && !options->from &&
	       terminal_is_usable();
}

static int run_loop(struct screen *screen, struct error *error)
{
	uint64_t timeout_ns;

	do {
		int r = refresh_collect(screen, error);

		if (r < 0)
			return r;
		/* Drawing sets how far a page can scroll, which the next key may depend on. */
		for (int key; !screen->is_done && (key = getch()) != ERR; draw_frame(screen))
			keys_handle(screen, key);
		timeout_ns = refresh_if_due(screen);
		draw_frame(screen);
	} while (!screen->is_done &&
		 terminal_wait(fetcher_fd(screen->refresher), fetcher_fd(screen->explainer), timeout_ns));
	return 0;
}

int screen_run(const struct cli_options *options, enum screen_start start, struct error *error)
{
	struct screen screen = { 0 };
	int r = choice_from_options(options, &screen.choice, error) ?: terminal_open(error);

	if (r == 0) {
		choice_start(screen.choice, options, start == SCREEN_CPUS);
		paint_start();
		r = refresh_start_threads(&screen, error) ?: run_loop(&screen, error);
		terminal_close();
	}
	fetcher_free(screen.refresher);
	fetcher_free(screen.explainer);
	json_object_put(screen.choice);
	json_object_put(screen.shown_choice);
	json_object_put(screen.left_choice);
	json_object_put(screen.left_row);
	json_object_put(screen.top);
	json_object_put(screen.timeline);
	free(screen.why_title);
	free(screen.why);
	return r;
}
