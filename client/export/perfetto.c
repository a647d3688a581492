// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * Trace-event JSON, for Perfetto. Each CPU is a thread of one process.
 *
 * Sends are written as they come. Handlers wait until all are known, as slices on a track have to nest.
 */
#include "client/export/export.h"
#include "common/base/cpuset.h"
#include "common/base/names.h"
#include "common/base/times.h"

#define HITS_MAX 1000000
/* Viewers read microseconds as doubles, which tell nanoseconds apart with room to spare up to here. */
#define SPAN_MAX_DAYS 25
#define SPAN_MAX_NS (SPAN_MAX_DAYS * USEC_PER_DAY * NSEC_PER_USEC)
/* Viewers take thread 0 for the idle task. */
#define FIRST_TID 10000
/* The kernel does not time a send, and an arrow needs a slice to start from. */
#define SEND_NS 1

static const char *const handler_keys[] = { "function", "kind", "comm", "unit", "cause", "victim" };

struct handler {
	/* Also the id of its arrow. */
	uint64_t number;
	uint64_t cpu, start_ns, end_ns, stolen_ns, delay_ns;
	const char *text[ARRAY_SIZE(handler_keys)];
	/* The slice that it lies within. */
	struct handler *outer;
};

struct trace {
	struct exporter *exporter;
	struct names *names;
	/* The first page, which has the facts of all. */
	json_object *facts;
	uint64_t origin_ns, n_hits;
	bool has_events;
	struct cpuset cpus;
	uint64_t last_send_ns, last_send_cpu;
	struct handler *handlers;
	size_t n_handlers;
};

/* Written digit for digit: it never passes through a double here. */
static void set_time(json_object *event, const char *key, uint64_t ns)
{
	AUTO(string) text = xasprintf("%" PRIu64 ".%03" PRIu64, ns / NSEC_PER_USEC, ns % NSEC_PER_USEC);

	json_set(event, key, must(json_object_new_double_s((double)ns / NSEC_PER_USEC, text)));
}

static json_object *new_event(const char *phase, const char *category, const char *name, uint64_t cpu,
			      uint64_t time_ns)
{
	json_object *event = json_new_object();

	json_set_text(event, "ph", phase);
	json_set_text(event, "cat", category);
	json_set_text(event, "name", name ?: "[unknown]");
	json_set_number(event, "pid", 1);
	json_set_number(event, "tid", FIRST_TID + cpu);
	set_time(event, "ts", time_ns);
	return event;
}

/* Takes over the event. */
static void emit(struct trace *trace, json_object *event)
{
	export_print(trace->exporter, "%s\n%s", trace->has_events ? "," : "{\"traceEvents\":[",
		     json_serialize(event));
	trace->has_events = true;
	json_object_put(event);
}

static void emit_flow(struct trace *trace, const char *phase, uint64_t id, uint64_t cpu, uint64_t time_ns)
{
	json_object *event = new_event(phase, "flow", "hit", cpu, time_ns);

	json_set_number(event, "id", id);
	/* It ends at the slice around this moment, not at the next one. */
	if (streq(phase, "f"))
		json_set_text(event, "bp", "e");
	emit(trace, event);
}

/* Takes over the value. */
static void emit_metadata(struct trace *trace, const char *name, uint64_t cpu, const char *key,
			  json_object *value)
{
	json_object *event = new_event("M", "__metadata", name, cpu, 0);

	json_set(json_set(event, "args", json_new_object()), key, must(value));
	emit(trace, event);
}

static void set_arguments(json_object *event, json_object *row)
{
	json_object *arguments = json_set(event, "args", json_new_object());

	json_object_object_foreach (row, key, value)
		if (value && !after_prefix(key, "time_"))
			json_set(arguments, key, json_object_get(value));
}

static void emit_send(struct trace *trace, json_object *row, uint64_t cpu, uint64_t time_ns)
{
	/* The hits of a broadcast share one send. */
	if (trace->n_hits > 1 && time_ns == trace->last_send_ns && cpu == trace->last_send_cpu)
		return;

	AUTO(string) name = xasprintf("%s sends %s", json_text(row, "comm") ?: "[unknown]",
				      json_text(row, "function") ?: "[unknown]");
	json_object *event = new_event("X", "send", name, cpu, time_ns);

	set_time(event, "dur", SEND_NS);
	set_arguments(event, row);
	emit(trace, event);
	cpuset_add(&trace->cpus, (unsigned int)cpu);
	trace->last_send_ns = time_ns;
	trace->last_send_cpu = cpu;
}

static void keep_handler(struct trace *trace, json_object *row, uint64_t start_ns)
{
	trace->handlers = grow(trace->handlers, trace->n_handlers, sizeof(*trace->handlers));

	struct handler *handler = &trace->handlers[trace->n_handlers++];

	*handler = (struct handler){
		.number = trace->n_hits,
		.cpu = json_number(row, "cpu"),
		.start_ns = start_ns,
		.end_ns = start_ns + MAX(json_number(row, "stolen_ns"), 1),
		.stolen_ns = json_number(row, "stolen_ns"),
		.delay_ns = json_number(row, "delay_ns"),
	};
	for (size_t i = 0; i < ARRAY_SIZE(handler_keys); i++)
		handler->text[i] = names_intern(trace->names, json_text(row, handler_keys[i]));
}

static int add_hit(struct trace *trace, json_object *row)
{
	uint64_t cpu = json_number(row, "cpu"), sender_cpu = json_number(row, "sender_cpu");
	uint64_t time_ns = json_number(row, "time_ns");

	/* A capture keeps its own clock, so that the times are those of trace-cmd. */
	if (trace->n_hits++ == 0 && json_number(trace->facts, "until_usec") > SPAN_MAX_NS / NSEC_PER_USEC)
		trace->origin_ns = time_ns - time_ns % NSEC_PER_SEC;
	time_ns -= trace->origin_ns;
	if (time_ns > SPAN_MAX_NS)
		return fail(trace->exporter->error, -E2BIG,
			    "the hits span more than %d days, over which a trace loses its nanoseconds; "
			    "shorten the window with --since",
			    SPAN_MAX_DAYS);

	uint64_t start_ns = time_ns + json_number(row, "delay_ns");

	cpuset_add(&trace->cpus, (unsigned int)cpu);
	emit_send(trace, row, sender_cpu, time_ns);
	if (json_get(row, "delay_ns") && json_get(row, "stolen_ns")) {
		emit_flow(trace, "s", trace->n_hits, sender_cpu, time_ns);
		keep_handler(trace, row, start_ns);
		return 0;
	}

	json_object *instant = new_event("i", "unmeasured", json_text(row, "function"), cpu, start_ns);

	json_set_text(instant, "s", "t");
	set_arguments(instant, row);
	emit(trace, instant);
	return 0;
}

static int add_page(void *context, json_object *page)
{
	struct trace *trace = context;
	int r = 0;

	trace->facts = trace->facts ?: json_object_get(page);
	if (json_number(page, "kept_hits") > HITS_MAX)
		return fail(trace->exporter->error, -E2BIG,
			    "a trace holds up to %d hits, not %" PRIu64 "; filter, or shorten the window",
			    HITS_MAX, json_number(page, "kept_hits"));
	JSON_FOREACH (row, json_get(page, "rows"))
		r = r ?: add_hit(trace, row);
	return r;
}

static int compare_handlers(const void *left, const void *right)
{
	const struct handler *a = left, *b = right;

	return COMPARE(a->cpu, b->cpu) ?: COMPARE(a->start_ns, b->start_ns) ?: COMPARE(b->end_ns, a->end_ns) ?: COMPARE(a->number, b->number);
}

/*
 * A stolen time includes a share of the interrupt around the handler, and so can reach into the next
 * handler. Viewers drop a slice that does, so it is cut where the next one starts.
 */
static void nest_handlers(struct trace *trace)
{
	struct handler *open = NULL;

	if (trace->n_handlers)
		qsort(trace->handlers, trace->n_handlers, sizeof(*trace->handlers), compare_handlers);
	for (size_t i = 0; i < trace->n_handlers; i++) {
		struct handler *handler = &trace->handlers[i];

		if (open && open->cpu != handler->cpu)
			open = NULL;
		for (; open && open->end_ns < handler->end_ns; open = open->outer)
			open->end_ns = MIN(open->end_ns, handler->start_ns);
		handler->outer = open;
		open = handler;
	}
}

static void emit_handler(struct trace *trace, const struct handler *handler)
{
	json_object *event = new_event("X", "handler", handler->text[0], handler->cpu, handler->start_ns);
	json_object *arguments = json_set(event, "args", json_new_object());

	set_time(event, "dur", handler->end_ns - handler->start_ns);
	for (size_t i = 0; i < ARRAY_SIZE(handler_keys); i++)
		if (handler->text[i])
			json_set_text(arguments, handler_keys[i], handler->text[i]);
	json_set_number(arguments, "delay_ns", handler->delay_ns);
	json_set_number(arguments, "stolen_ns", handler->stolen_ns);
	emit(trace, event);
	emit_flow(trace, "f", handler->number, handler->cpu, handler->start_ns);
}

/* The coverage is the process's name, as that is what every viewer shows. */
static void emit_names(struct trace *trace)
{
	AUTO(string) coverage = export_coverage(trace->facts);
	AUTO(string) title = xasprintf("ipid: %s", coverage);
	struct cpuset asked;
	struct error ignored;

	if (cpuset_parse(json_text(json_get(trace->facts, "coverage"), "cpus") ?: "", CPUS_MAX, &asked,
			 &ignored) == 0)
		cpuset_join(&trace->cpus, &asked);
	emit_metadata(trace, "process_name", 0, "name", json_object_new_string(title));
	CPUSET_FOREACH (cpu, &trace->cpus) {
		AUTO(string) name = xasprintf("CPU %u", cpu);

		emit_metadata(trace, "thread_name", cpu, "name", json_object_new_string(name));
		emit_metadata(trace, "thread_sort_index", cpu, "sort_index", json_object_new_uint64(cpu));
	}
}

static void finish(struct trace *trace)
{
	static const char *const keys[] = { "since_usec", "until_usec", "kept_hits", "dropped_hits",
					    "coverage" };
	AUTO(json) facts = json_new_object();

	nest_handlers(trace);
	for (size_t i = 0; i < trace->n_handlers; i++)
		emit_handler(trace, &trace->handlers[i]);
	emit_names(trace);
	json_set_number(facts, "origin_usec", trace->origin_ns / NSEC_PER_USEC);
	FOREACH (key, keys)
		json_set(facts, *key, json_object_get(json_get(trace->facts, *key)));
	export_print(trace->exporter, "\n],\"displayTimeUnit\":\"ns\",\"otherData\":%s}\n",
		     json_serialize(facts));
}

int export_perfetto(struct exporter *exporter)
{
	AUTO(names) names = names_new(ARRAY_SIZE(handler_keys) * HITS_MAX);
	struct trace trace = { .exporter = exporter, .names = names };
	int r = export_hits(exporter, add_page, &trace);

	if (r == 0)
		finish(&trace);
	json_object_put(trace.facts);
	free(trace.handlers);
	return r;
}
