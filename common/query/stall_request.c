// SPDX-License-Identifier: GPL-2.0-or-later
#include "common/query/stall_request.h"

#include "common/base/text.h"
#include "common/base/times.h"
#include "common/model/stall_clock.h"
#include "common/query/vcpu_places.h"

#define STALLS_MAX 1000
#define STALL_ROWS_MAX 32768
#define STALL_LENGTH_MAX_NS (USEC_PER_HOUR * NSEC_PER_USEC)
/* The year 2116. It leaves room to add an offset and a length. */
#define STALL_TIME_MAX_NS (UINT64_C(1) << 62)
#define DEFAULT_WITHIN_NS (20 * NSEC_PER_USEC)
#define ANY_CPU CPUS_MAX

/* A row of the table `clocks`, for one clock. */
struct clock_step {
	uint64_t start_ns;
	int64_t to_stored_ns;
};

struct reading {
	struct query *query;
	/* The latest first. */
	struct clock_step *steps;
	size_t n_steps;
	/* For a stall that names no CPU. */
	struct cpuset cpus;
	/* Those of them on which a virtual CPU that it names may not have been. */
	struct cpuset doubtful;
	struct asked_stall *stalls;
	size_t count;
};

static int find_clock(const struct query *query, enum stall_clock_id *ret)
{
	const char *name = query->request->stall.clock ?: stall_clocks[STALL_REALTIME].name;

	for (*ret = 0; *ret < N_STALL_CLOCKS; (*ret)++)
		if (streq(stall_clocks[*ret].name, name))
			return 0;
	return fail(query->error, -EINVAL,
		    "clock: there is no clock '%.60s'; choose realtime, monotonic, boottime or tai",
		    names_intern(query->names, name));
}

/* A capture has no steps: its own timestamps stand for every clock. */
static int read_steps(struct reading *reading, enum stall_clock_id clock)
{
	struct query *query = reading->query;
	AUTO(string) sql =
		xasprintf("SELECT start_ns, %s_ns FROM clocks%s ORDER BY id DESC", stall_clocks[clock].name,
			  stall_clocks[clock].starts_at_boot
				  ? " WHERE boot_id = (SELECT boot_id FROM clocks ORDER BY id DESC)"
				  : "");
	AUTO(statement) rows = db_prepare(query->db, sql);
	int r;

	while ((r = db_step(query->db, rows, query->error)) > 0) {
		reading->steps = grow(reading->steps, reading->n_steps, sizeof(*reading->steps));
		reading->steps[reading->n_steps++] =
			(struct clock_step){ db_number(rows, 0), sqlite3_column_int64(rows, 1) };
	}
	if (r == 0 && !reading->n_steps && clock != STALL_REALTIME && !query->from_capture)
		return fail(query->error, -ENODATA,
			    "clock: these records do not tell how the %s clock stood; give the time on the "
			    "realtime clock",
			    stall_clocks[clock].name);
	return r;
}

/* A time before the first step was not watched, or is on the realtime clock of an earlier release. */
static uint64_t to_stored(const struct reading *reading, uint64_t time_ns)
{
	int64_t stored_ns = (int64_t)time_ns;

	for (const struct clock_step *step = reading->steps; step < reading->steps + reading->n_steps;
	     step++) {
		if (__builtin_add_overflow((int64_t)time_ns, step->to_stored_ns, &stored_ns))
			stored_ns = INT64_MAX;
		if (stored_ns >= (int64_t)step->start_ns)
			break;
	}
	return MIN((uint64_t)MAX(stored_ns, 0), STALL_TIME_MAX_NS);
}

static int read_default_cpus(struct reading *reading)
{
	struct query *query = reading->query;
	const struct request *request = query->request;
	AUTO(statement) rows = db_prepare(query->db, "SELECT cpu FROM cpus WHERE isolated");
	struct cpuset isolated = { 0 };
	int r;

	while ((r = db_step(query->db, rows, query->error)) > 0)
		cpuset_add(&isolated, (unsigned int)db_number(rows, 0));
	reading->cpus = request_asked_cpus(request, &isolated, &isolated);
	return r;
}

static int add_on_cpu(struct reading *reading, unsigned int cpu, const struct stall_times *times)
{
	if (reading->count == STALL_ROWS_MAX)
		return fail(reading->query->error, -E2BIG,
			    "the stalls times their CPUs are more than %d; name fewer CPUs", STALL_ROWS_MAX);
	reading->stalls = grow(reading->stalls, reading->count, sizeof(*reading->stalls));
	reading->stalls[reading->count++] =
		(struct asked_stall){ cpu, *times, cpuset_has(&reading->doubtful, cpu) };
	return 0;
}

static int follow_vcpus(struct reading *reading, uint64_t at_ns)
{
	struct vcpu_places places;
	int r = vcpu_places_find(reading->query, at_ns / NSEC_PER_USEC, &places);

	reading->cpus = reading->doubtful = places.cpus;
	cpuset_subtract(&reading->doubtful, &places.certain);
	return r;
}

static int add_stall(struct reading *reading, uint64_t at_ns, uint64_t took_ns, unsigned int cpu)
{
	struct query *query = reading->query;
	const struct stall_keys *keys = &query->request->stall;
	uint64_t within_ns = keys->has_within ? keys->within_ns : DEFAULT_WITHIN_NS,
		 live_ns = query->live_usec * NSEC_PER_USEC;
	int r = 0;

	if (at_ns > STALL_TIME_MAX_NS)
		return fail(query->error, -EINVAL, "the time of a stall is past the year 2100");
	if (took_ns > STALL_LENGTH_MAX_NS || within_ns > STALL_LENGTH_MAX_NS)
		return fail(query->error, -EINVAL, "a stall and its slack can each last %s at most",
			    format_duration(STALL_LENGTH_MAX_NS).text);
	at_ns = to_stored(reading, at_ns);

	uint64_t end_ns = at_ns + MAX(took_ns, 1);
	struct stall_times times = { at_ns, took_ns, at_ns - MIN(at_ns, within_ns), end_ns + within_ns };

	/* A stall that is over was not caused by anything yet to come. */
	if (end_ns <= live_ns)
		times.to_ns = MIN(times.to_ns, live_ns);
	reading->doubtful = (struct cpuset){ 0 };
	if (cpu != ANY_CPU)
		return add_on_cpu(reading, cpu, &times);
	if (request_names_vcpus(query->request) && (r = follow_vcpus(reading, at_ns)) < 0)
		return r;
	if (cpuset_is_empty(&reading->cpus))
		return fail(query->error, -EINVAL, "%s; name the CPU of the stall with --cpu%s",
			    query->from_capture        ? "a capture does not tell which CPUs were isolated"
			    : query->request->has_cpus ? "none of these CPUs is isolated"
						       : "no CPU is isolated",
			    query->request->only_isolated ? " alone" : "");
	CPUSET_FOREACH (each, &reading->cpus)
		r = r ?: add_on_cpu(reading, each, &times);
	return r;
}

static bool take_number(char **rest, uint64_t most, uint64_t *ret)
{
	struct error ignored;

	return parse_count(strsep(rest, " ") ?: "", 0, most, ret, &ignored) == 0;
}

static int add_listed(struct reading *reading, json_object *item, size_t number)
{
	AUTO(string) copy = xstrdup(json_object_get_string(item) ?: "");
	uint64_t at_ns, took_ns, cpu = ANY_CPU;
	char *rest = copy;

	if (!take_number(&rest, INT64_MAX, &at_ns) || !take_number(&rest, INT64_MAX, &took_ns) ||
	    !(streq(rest, "-") || (take_number(&rest, CPUS_MAX - 1, &cpu) && !rest)))
		return fail(reading->query->error, -EINVAL,
			    "stalls: number %zu is not 'AT_NS TOOK_NS CPU', with 0 or - for what is unknown",
			    number);
	return add_stall(reading, at_ns, took_ns, (unsigned int)cpu);
}

static int check_keys(const struct query *query)
{
	const struct request *request = query->request;
	const struct stall_keys *keys = &request->stall;

	if (keys->has_at == (keys->list != NULL) || (keys->list && keys->took_ns))
		return fail(query->error, -EINVAL,
			    "give either at_ns or at_usec, with took_ns if it is known, or stalls");
	if (keys->list && (!json_length(keys->list) || json_length(keys->list) > STALLS_MAX))
		return fail(query->error, keys->list && json_length(keys->list) ? -E2BIG : -EINVAL,
			    "stalls: give from 1 to %d in one call", STALLS_MAX);
	for (enum field field = 0; field < N_FIELDS; field++)
		if ((request->filter.only[field].count && field != FIELD_VM && field != FIELD_VCPU) ||
		    request->filter.ignore[field].count)
			return fail(query->error, -EINVAL,
				    "%s: Explain tells of all that had the CPU, and takes no filter but vm "
				    "and vcpu",
				    fields[field].key);
	if (request->n_by || ((request->has_since || request->has_until) && !request->offset))
		return fail(query->error, -EINVAL, "Explain takes none of by, since_usec and until_usec");
	return 0;
}

static int read_stalls(struct reading *reading)
{
	const struct stall_keys *keys = &reading->query->request->stall;
	enum stall_clock_id clock;
	int r;

	if ((r = check_keys(reading->query)) < 0 || (r = find_clock(reading->query, &clock)) < 0 ||
	    (r = read_steps(reading, clock)) < 0 || (r = read_default_cpus(reading)) < 0)
		return r;
	if (keys->has_at)
		return add_stall(reading, keys->at_ns, keys->took_ns, ANY_CPU);
	for (size_t i = 0; r == 0 && i < json_length(keys->list); i++)
		r = add_listed(reading, json_object_array_get_idx(keys->list, i), i + 1);
	return r;
}

int stall_request_read(struct query *query, struct asked_stall **ret, size_t *ret_count)
{
	struct reading reading = { .query = query };
	int r = read_stalls(&reading);

	free(reading.steps);
	*ret = reading.stalls;
	*ret_count = reading.count;
	return r;
}
