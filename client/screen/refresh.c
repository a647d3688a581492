// SPDX-License-Identifier: GPL-2.0-or-later
#include "client/screen/refresh.h"

#include "client/render/paragraphs.h"
#include "client/render/render.h"
#include "common/base/times.h"
#include "common/query/answer.h"

/* The rest between refreshes is a multiple of the time that the last one took, within these bounds. */
#define REST_FACTOR 4
#define REST_MIN_NS NSEC_PER_SEC
#define REST_MAX_NS (10 * NSEC_PER_SEC)

static int ask_into(struct backend *backend, const char *method, json_object *job, struct error *error)
{
	json_object *answer;
	int r = backend_ask(backend, method, json_get(job, "request"), &answer, error);

	if (r == 0)
		json_set(job, method, answer);
	return r;
}

/* Two queries, however many CPUs there are. */
static int fetch_refresh(struct backend *backend, json_object *job, struct error *error)
{
	json_object *request = json_get(job, "request");
	const char *method = json_text(job, "method");
	int r = ask_into(backend, method, job, error);

	if (r < 0)
		return r;
	request_pin_hits(request, json_get(job, method));
	/* If no CPU has local hits, the header says so. To mark every interval too would hide real losses. */
	if (streq(method, "Top") && !answer_could_see_local(json_get(job, method)))
		json_object_object_del(request, "all");
	json_set_text(request, "of", "time");
	json_push_text(json_set(request, "by", json_new_array()), "cpu");
	return ask_into(backend, "Histogram", job, error);
}

static int fetch_why(struct backend *backend, json_object *job, struct error *error)
{
	return ask_into(backend, json_text(job, "method"), job, error);
}

static void submit(struct fetcher *fetcher, const char *method, json_object *request)
{
	json_object *job = json_new_object();

	json_set_text(job, "method", method);
	json_set(job, "request", request);
	fetcher_submit(fetcher, job);
}

/* While paused, another choice is another look at the same hits. */
void refresh_now(struct screen *screen)
{
	bool is_pinned = screen->is_paused && choice_has_same_window(screen->choice, screen->shown_choice);
	json_object *request;

	screen->due_ns = clock_ns(CLOCK_MONOTONIC) + REST_MIN_NS;
	if (choice_request(screen->choice, is_pinned ? screen->top : NULL, &request, &screen->failure) < 0)
		return;
	submit(screen->refresher, choice_is_noise(screen->choice) ? "Noise" : "Top", request);
	screen->asked_ns = screen->asked_ns ?: clock_ns(CLOCK_MONOTONIC);
}

static bool is_choice_shown(const struct screen *screen)
{
	return json_object_equal(screen->choice, screen->shown_choice);
}

void refresh_toggle_pause(struct screen *screen)
{
	screen->is_paused = !screen->is_paused;
	if (!screen->is_paused) {
		refresh_now(screen);
	} else if (is_choice_shown(screen)) {
		fetcher_submit(screen->refresher, NULL);
		screen->asked_ns = 0;
	}
}

static void replace(json_object **slot, json_object *value)
{
	json_object_put(*slot);
	*slot = value;
}

void refresh_step_to_senders(struct screen *screen)
{
	json_object *row = screen_selected_row(screen);

	if (!row || !choice_is_noise(screen->choice))
		return;
	replace(&screen->left_row, json_object_get(row));
	replace(&screen->left_choice, screen->choice);
	screen->choice = choice_of_senders(screen->left_choice, json_text(row, "cpu"));
	refresh_now(screen);
}

void refresh_step_back(struct screen *screen)
{
	replace(&screen->choice, choice_copy(screen->left_choice));
	refresh_now(screen);
}

static void set_why(struct screen *screen, char *text)
{
	free(screen->why);
	screen->why = text;
}

void refresh_why(struct screen *screen)
{
	json_object *row = screen_selected_row(screen), *request;

	if (!row || choice_request(screen->shown_choice, NULL, &request, &screen->refusal) < 0)
		return;
	request_pin_hits(request, screen->top);
	request_narrow_to_row(request, row);
	submit(screen->explainer, "Why", request);
	free(TAKE(screen->why_title));
	FOREACH (field, fields)
		if (json_object_object_get_ex(row, field->key, NULL))
			append(&screen->why_title, "%s%s=%s", screen->why_title ? " " : "", field->key,
			       json_text(row, field->key) ?: "-");
	set_why(screen, xstrdup("Asking ipid..."));
	screen->page = PAGE_WHY;
	screen->first_line = 0;
}

static void collect_why(struct screen *screen)
{
	struct error error;
	int r;
	AUTO(json) job = fetcher_collect(screen->explainer, &r, &error);

	if (!job)
		return;
	if (r < 0) {
		set_why(screen, xstrdup(error.text));
		return;
	}

	json_object *answer = json_get(job, "Why"), *rows = json_get(answer, "rows");
	AUTO(string) shortfall = render_shortfall(answer);

	set_why(screen, paragraphs_text(rows));
	append(&screen->why, "%s%s", json_length(rows) ? "" : "no hits matched\n", shortfall);
}

static bool is_same_group(json_object *row, json_object *other)
{
	FOREACH (field, fields)
		if (!streq(json_text(row, field->key), json_text(other, field->key)))
			return false;
	return true;
}

/* A CPU stays selected in every table of CPUs, also over a visit to its senders. */
static size_t carry_cpu(const struct screen *screen, json_object *rows)
{
	json_object *selected =
		choice_is_noise(screen->shown_choice) ? screen_selected_row(screen) : screen->left_row;

	for (size_t i = 0; selected && i < json_length(rows); i++)
		if (json_number(json_object_array_get_idx(rows, i), "cpu") == json_number(selected, "cpu"))
			return i;
	return 0;
}

/* The selection follows its group; if that is gone, it keeps its place. Another choice starts at the top. */
static size_t carry_selection(const struct screen *screen, json_object *rows)
{
	json_object *selected = screen_selected_row(screen);
	size_t n_rows = json_length(rows);

	if (choice_is_noise(screen->choice))
		return carry_cpu(screen, rows);
	if (!selected || n_rows == 0 || !is_choice_shown(screen))
		return 0;
	for (size_t i = 0; i < n_rows; i++)
		if (is_same_group(selected, json_object_array_get_idx(rows, i)))
			return i;
	return MIN(screen->selected, n_rows - 1);
}

/* Every change of the choice submits a new job, so one that is collected is of the present choice. */
static int collect_refresh(struct screen *screen, struct error *error)
{
	int r;
	AUTO(json) job = fetcher_collect(screen->refresher, &r, error);

	if (!job)
		return 0;

	uint64_t now_ns = clock_ns(CLOCK_MONOTONIC);
	uint64_t rest_ns = MIN(REST_FACTOR * (now_ns - screen->asked_ns), REST_MAX_NS);

	screen->due_ns = now_ns + MAX(rest_ns, REST_MIN_NS);
	screen->asked_ns = 0;
	if (r == 0) {
		json_object *answer = json_get(job, json_text(job, "method"));

		screen->selected = carry_selection(screen, json_get(answer, "rows"));
		replace(&screen->shown_choice, choice_copy(screen->choice));
		replace(&screen->top, json_object_get(answer));
		replace(&screen->timeline, json_object_get(json_get(job, "Histogram")));
		screen->shown_usec = wall_clock_usec();
		screen->failure.text[0] = '\0';
	} else if (!screen->top && (r == -EINVAL || r == -EACCES || r == -EPROTO)) {
		return r;
	} else if (r == -EINVAL && !is_choice_shown(screen)) {
		screen->refusal = *error;
		replace(&screen->choice, choice_copy(screen->shown_choice));
	} else {
		screen->failure = *error;
	}
	return 0;
}

/* It never asks to wait over a second during a refresh, because the header counts the seconds. */
uint64_t refresh_if_due(struct screen *screen)
{
	uint64_t now_ns = clock_ns(CLOCK_MONOTONIC);

	if (screen->asked_ns || (screen->is_paused && is_choice_shown(screen)))
		return NSEC_PER_SEC;
	if (now_ns >= screen->due_ns)
		refresh_now(screen);
	return screen->due_ns - now_ns;
}

int refresh_collect(struct screen *screen, struct error *error)
{
	collect_why(screen);
	return collect_refresh(screen, error);
}

int refresh_start_threads(struct screen *screen, struct error *error)
{
	return fetcher_new(fetch_refresh, &screen->refresher, error)
		       ?: fetcher_new(fetch_why, &screen->explainer, error);
}
