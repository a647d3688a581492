// SPDX-License-Identifier: GPL-2.0-or-later
#include "client/check/sums.h"

#include "client/backend/request.h"
#include "common/base/rows.h"
#include "common/base/times.h"

const struct budget_measure budget_measures[N_BUDGETS] = {
	[BUDGET_HITS] = { "hits", "max_hits", "hit", "hits", false, true },
	[BUDGET_IPIS] = { "ipis", "max_ipis", "IPI", "IPIs", false, true },
	[BUDGET_STOLEN] = { "stolen_ns", "max_stolen_ns", "stolen", "stolen", true, true },
	[BUDGET_SINGLE] = { "max_ns", "max_single_ns", "at the longest", "at the longest", true, false },
	[BUDGET_INTERRUPTS] = { "interrupts", "max_interrupts", "interrupt", "interrupts", false, false },
};

static void add_up(struct check *check, json_object *rows)
{
	for (size_t i = 0; i < N_BUDGETS; i++) {
		check->totals[i] = 0;
		check->known[i] = rows_count(rows) == 0;
	}
	for (size_t index = 0; index < rows_count(rows); index++) {
		AUTO(json) row = rows_get(rows, index);

		for (size_t i = 0; i < N_BUDGETS; i++) {
			uint64_t amount = json_number(row, budget_measures[i].key);

			check->totals[i] = i == BUDGET_SINGLE ? MAX(check->totals[i], amount)
							      : check->totals[i] + amount;
			check->known[i] |= json_get(row, budget_measures[i].key) != NULL;
		}
	}
}

/* A copy that keeps the filters, and asks for all hits in this window. */
static json_object *request_for_all(json_object *request, uint64_t since_usec, uint64_t until_usec)
{
	json_object *pinned = json_copy(request);

	json_object_object_del(pinned, "by");
	json_object_object_del(pinned, "sort");
	json_object_object_del(pinned, "limit");
	json_set_number(pinned, "since_usec", since_usec);
	json_set_number(pinned, "until_usec", until_usec);
	return pinned;
}

static json_object *pin_request(const struct check *check, json_object *request)
{
	return request_for_all(request, json_number(check->answer, "since_usec"),
			       json_number(check->answer, "until_usec"));
}

static int ask_by_cpu(struct backend *backend, json_object *request, json_object **ret, struct error *error)
{
	json_push_text(json_set(request, "by", json_new_array()), "cpu");
	return backend_ask(backend, "Top", request, ret, error);
}

/* The budget is for all rows, however few are shown. A row for each CPU has the same sums. */
static int add_up_by_cpu(struct check *check, struct backend *backend, json_object *request,
			 struct error *error)
{
	AUTO(json) pinned = pin_request(check, request);
	AUTO(json) by_cpu = NULL;
	int r = ask_by_cpu(backend, pinned, &by_cpu, error);

	if (r < 0)
		return r;
	add_up(check, json_get(by_cpu, "rows"));
	if (!json_flag(json_get(by_cpu, "coverage"), "complete") &&
	    json_flag(json_get(check->answer, "coverage"), "complete"))
		json_set(check->answer, "coverage", json_object_get(json_get(by_cpu, "coverage")));
	return 0;
}

static int count_unmeasured(struct check *check, struct backend *backend, json_object *request,
			    struct error *error)
{
	AUTO(json) pinned = pin_request(check, request);
	AUTO(json) histogram = NULL;

	json_set_text(pinned, "of", "stolen");

	int r = backend_ask(backend, "Histogram", pinned, &histogram, error);

	check->unmeasured = json_number(histogram, "unmeasured");
	return r;
}

/* A sender's absence is what a gate hopes for. A victim's means that nothing was tested. */
static int look_for_victim(struct check *check, struct backend *backend, json_object *request,
			   struct error *error)
{
	static const char *const keys[] = { "vm", "vcpu", "victim_pod", "victim_namespace",
					    "victim_pod_name" };
	AUTO(json) ever = json_new_object();
	AUTO(json) by_cpu = NULL;

	FOREACH (key, keys)
		if (json_get(request, *key))
			json_set(ever, *key, json_object_get(json_get(request, *key)));
	if (json_object_object_length(ever) == 0)
		return 0;
	if (check->options->cpu)
		json_set_text(ever, "cpu", check->options->cpu);
	json_set_bool(ever, "all", true);
	json_set_number(ever, "since_usec", 0);

	int r = ask_by_cpu(backend, ever, &by_cpu, error);

	check->victim_is_unseen = json_length(json_get(by_cpu, "rows")) == 0;
	return r;
}

bool check_is_over(const struct check *check)
{
	for (size_t i = 0; i < N_BUDGETS; i++)
		if (check->options->budgets[i].given && check->totals[i] > check->options->budgets[i].max)
			return true;
	return false;
}

bool check_skips(const struct cli_options *options)
{
	return options->skip_start_ns || options->skip_end_ns;
}

static int ask(struct check *check, struct backend *backend, json_object *request, struct error *error)
{
	json_object_put(TAKE(check->answer));

	int r = backend_ask_lazy(backend, "Top", request, &check->answer, error);

	if (r < 0)
		return r;
	if (json_flag(check->answer, "truncated"))
		return add_up_by_cpu(check, backend, request, error);
	add_up(check, json_get(check->answer, "rows"));
	return 0;
}

static int count_skipped(struct check *check, struct backend *backend, json_object *request,
			 struct error *error)
{
	const struct watched_command *command = check->command;
	AUTO(json) whole =
		request_for_all(request, MIN(command->started_usec, json_number(check->answer, "since_usec")),
				MAX(command->ended_usec, json_number(check->answer, "until_usec")));
	AUTO(json) by_cpu = NULL;
	uint64_t hits = 0;
	int r = ask_by_cpu(backend, whole, &by_cpu, error);

	JSON_FOREACH (row, json_get(by_cpu, "rows"))
		hits += json_number(row, "hits");
	check->skipped_hits = hits - MIN(hits, check->totals[BUDGET_HITS]);
	return r;
}

uint64_t check_end_of_judging(const struct check *check)
{
	uint64_t ended_usec = check->command->ended_usec;

	return ended_usec - MIN(ended_usec, check->options->skip_end_ns / NSEC_PER_USEC);
}

/*
 * The window is exact where single hits cover its end, and else takes in the rest of that second. A pass
 * holds all the more then. A failure holds only if it does without that second too.
 */
static int ask_between_skips(struct check *check, struct backend *backend, json_object *request,
			     struct error *error)
{
	uint64_t until_usec = check_end_of_judging(check);
	uint64_t since_usec = MIN(check->command->since_usec, check->command->ended_usec);

	until_usec = MAX(since_usec, until_usec);
	json_set_number(request, "since_usec", since_usec);
	json_set_number(request, "until_usec", until_usec);
	json_set_bool(request, "exact", true);

	int r = ask(check, backend, request, error);

	if (r == 0 && check->options->skip_end_ns && check_is_over(check) &&
	    json_number(check->answer, "until_usec") > until_usec) {
		json_set_number(request, "until_usec",
				MAX(since_usec, until_usec - until_usec % USEC_PER_SEC));
		r = ask(check, backend, request, error);
		check->end_is_blurred =
			!check_is_over(check) || json_number(check->answer, "until_usec") > until_usec;
	}
	return r ?: count_skipped(check, backend, request, error);
}

int check_gather(struct check *check, struct backend *backend, struct error *error)
{
	const struct cli_options *options = check->options;
	AUTO(json) request = NULL;
	int r = request_build(options, backend_now_usec(backend), &request, error);

	if (r < 0)
		return r;
	if (check->command)
		json_set_number(request, "since_usec", check->command->since_usec);
	r = check->command && check_skips(options) ? ask_between_skips(check, backend, request, error)
						   : ask(check, backend, request, error);
	if (r == 0 && (options->budgets[BUDGET_STOLEN].given || options->budgets[BUDGET_SINGLE].given))
		r = count_unmeasured(check, backend, request, error);
	if (r == 0 && check->totals[BUDGET_HITS] == 0)
		r = look_for_victim(check, backend, request, error);
	return r;
}
