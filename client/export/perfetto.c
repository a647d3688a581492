// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * Trace-event JSON, for Perfetto. Each CPU is a thread of one process.
 *
 * Sends are written as they come. What the CPUs ran waits until all is known, as slices on a track have to
 * nest.
 */
#include <float.h>

#include "client/export/export.h"
#include "client/export/nesting.h"
#include "common/base/cpuset.h"
#include "common/base/names.h"
#include "common/base/table.h"
#include "common/base/times.h"
#include "common/query/answer.h"

#define HITS_MAX 1000000
/* Viewers read microseconds as doubles, which tell nanoseconds apart with room to spare up to here. */
#define SPAN_MAX_DAYS 25
#define SPAN_MAX_NS (SPAN_MAX_DAYS * USEC_PER_DAY * NSEC_PER_USEC)
/* Viewers take thread 0 for the idle task. */
#define FIRST_TID 10000
/* The kernel does not time a send, and an arrow needs a slice to start from. */
#define SEND_NS 1

/* The arguments of a handler's slice. Its name is made of the first two. */
static const char *const text_keys[] = { "function", "comm", "kind",      "unit",     "cause",
					 "victim",   "via",  "namespace", "pod_name", "vm" };
static const char *const number_keys[] = { "delay_ns", "stolen_ns", "elapsed_ns", "irq" };

#define UNKNOWN_NUMBER UINT64_MAX

/* What a CPU ran for a sent hit, or a local hit. */
struct handler {
	/* Of the arrow from its send; 0 for a local hit. */
	uint64_t flow_id;
	const char *text[ARRAY_SIZE(text_keys)];
	uint64_t numbers[ARRAY_SIZE(number_keys)];
};

struct moment {
	uint64_t cpu, time_ns;
};

struct trace {
	struct exporter *exporter;
	struct names *names;
	/* The first page, which has the facts of all. */
	json_object *facts;
	uint64_t origin_ns, first_ns, n_hits;
	bool has_events;
	struct cpuset cpus;
	/* A struct moment for each send. */
	struct table *sends;
	/* A slice's `number` is the index of its handler. */
	struct handler *handlers;
	struct slice *slices;
	size_t n_handlers;
};

/* Written digit for digit: it never passes through a double here. */
static void set_time(json_object *event, const char *key, uint64_t ns)
{
	AUTO(string) text = xasprintf("%" PRIu64 ".%03" PRIu64, ns / NSEC_PER_USEC, ns % NSEC_PER_USEC);

	json_set(event, key, must(json_object_new_double_s((double)ns / NSEC_PER_USEC, text)));
}

/*
 * Perfetto multiplies a duration by 1,000 as a double and drops the fraction, which makes 32.138 into
 * 32,137 ns. A slice that ends with this one would then cross it. The next double up reads right.
 */
static void set_duration(json_object *event, uint64_t ns)
{
	double usec = (double)ns / NSEC_PER_USEC;

	if ((uint64_t)(usec * NSEC_PER_USEC) == ns)
		set_time(event, "dur", ns);
	else
		json_set(event, "dur", must(json_object_new_double(usec + usec * DBL_EPSILON)));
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

static bool has_send(const struct trace *trace, uint64_t cpu, uint64_t time_ns)
{
	return table_find(trace->sends, &(struct moment){ cpu, time_ns });
}

static void emit_send(struct trace *trace, json_object *row, uint64_t cpu, uint64_t time_ns)
{
	/* The hits of a broadcast share one send. */
	if (has_send(trace, cpu, time_ns))
		return;

	AUTO(string) name = xasprintf("%s sends %s", json_text(row, "comm") ?: "[unknown]",
				      json_text(row, "function") ?: "[unknown]");
	json_object *event = new_event("X", "send", name, cpu, time_ns);

	set_duration(event, SEND_NS);
	set_arguments(event, row);
	emit(trace, event);
	cpuset_add(&trace->cpus, (unsigned int)cpu);
	must(table_put(trace->sends, &(struct moment){ cpu, time_ns }));
}

static void keep_handler(struct trace *trace, json_object *row, uint64_t start_ns, uint64_t flow_id)
{
	bool has_true_end = json_get(row, "elapsed_ns");
	size_t number = trace->n_handlers++;

	trace->handlers = grow(trace->handlers, number, sizeof(*trace->handlers));
	trace->slices = grow(trace->slices, number, sizeof(*trace->slices));
	trace->slices[number] = (struct slice){
		.cpu = json_number(row, "cpu"),
		.start_ns = start_ns,
		.end_ns = start_ns + MAX(json_number(row, has_true_end ? "elapsed_ns" : "stolen_ns"), 1),
		.kind = kind_find(json_text(row, "kind")),
		.has_true_end = has_true_end,
		.tid = (uint32_t)json_number(row, "tid"),
		.number = number,
	};

	struct handler *handler = &trace->handlers[number];

	handler->flow_id = flow_id;
	for (size_t i = 0; i < ARRAY_SIZE(text_keys); i++)
		handler->text[i] = names_intern(trace->names, json_text(row, text_keys[i]));
	for (size_t i = 0; i < ARRAY_SIZE(number_keys); i++)
		handler->numbers[i] =
			json_get(row, number_keys[i]) ? json_number(row, number_keys[i]) : UNKNOWN_NUMBER;
}

static int add_hit(struct trace *trace, json_object *row)
{
	uint64_t cpu = json_number(row, "cpu"), sender_cpu = json_number(row, "sender_cpu");
	uint64_t time_ns = json_number(row, "time_ns");
	/* A hit whose send is not on record starts with its arrival, as a local one does. */
	bool is_sent =
		class_of_kind(kind_find(json_text(row, "kind"))) == CLASS_SENT && json_get(row, "sender_cpu");

	/* A capture keeps its own clock, so that the times are those of trace-cmd. */
	if (trace->n_hits++ == 0 && json_number(trace->facts, "until_usec") > SPAN_MAX_NS / NSEC_PER_USEC)
		trace->origin_ns = time_ns - time_ns % NSEC_PER_SEC;
	time_ns -= trace->origin_ns;
	if (trace->n_hits == 1)
		trace->first_ns = time_ns;
	if (time_ns > SPAN_MAX_NS)
		return fail(trace->exporter->error, -E2BIG,
			    "the hits span more than %d days, over which a trace loses its nanoseconds; "
			    "shorten the window with --since",
			    SPAN_MAX_DAYS);

	uint64_t start_ns = time_ns + json_number(row, "delay_ns");

	cpuset_add(&trace->cpus, (unsigned int)cpu);
	if (is_sent)
		emit_send(trace, row, sender_cpu, time_ns);
	if (json_get(row, "stolen_ns") && (!is_sent || json_get(row, "delay_ns"))) {
		if (is_sent)
			emit_flow(trace, "s", trace->n_hits, sender_cpu, time_ns);
		keep_handler(trace, row, start_ns, is_sent ? trace->n_hits : 0);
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

/* Of two slices that start together, Perfetto takes the first in the file for the outer, however short. */
static void start_after_sends(const struct trace *trace, struct slice *slice)
{
	while (slice->end_ns - slice->start_ns > SEND_NS && has_send(trace, slice->cpu, slice->start_ns))
		slice->start_ns += SEND_NS;
}

static void emit_slice(struct trace *trace, const struct slice *slice)
{
	const struct handler *handler = &trace->handlers[slice->number];
	const char *function = handler->text[0], *comm = handler->text[1];
	/* Every preemption has the same function. */
	AUTO(string) turn = slice->kind == KIND_PREEMPT && comm ? xasprintf("preempt: %s", comm) : NULL;
	json_object *event = new_event("X", handler->flow_id ? "handler" : "local", turn ?: function,
				       slice->cpu, slice->start_ns);
	json_object *arguments = json_set(event, "args", json_new_object());

	set_duration(event, slice->end_ns - slice->start_ns);
	for (size_t i = 0; i < ARRAY_SIZE(text_keys); i++)
		if (handler->text[i])
			json_set_text(arguments, text_keys[i], handler->text[i]);
	for (size_t i = 0; i < ARRAY_SIZE(number_keys); i++)
		if (handler->numbers[i] != UNKNOWN_NUMBER)
			json_set_number(arguments, number_keys[i], handler->numbers[i]);
	if (slice->tid)
		json_set_number(arguments, "tid", slice->tid);
	emit(trace, event);
	if (handler->flow_id)
		emit_flow(trace, "f", handler->flow_id, slice->cpu, slice->start_ns);
}

/* A viewer hides a track without events, and with no track the process too. */
static void emit_quiet_cpus(struct trace *trace)
{
	struct cpuset asked;
	struct error ignored;

	if (cpuset_parse(json_text(json_get(trace->facts, "coverage"), "cpus") ?: "", CPUS_MAX, &asked,
			 &ignored) < 0)
		return;
	cpuset_subtract(&asked, &trace->cpus);
	cpuset_join(&trace->cpus, &asked);
	CPUSET_FOREACH (cpu, &asked) {
		json_object *instant = new_event("i", "empty", "no hit in this trace", cpu, trace->first_ns);

		json_set_text(instant, "s", "t");
		emit(trace, instant);
	}
}

/* The coverage is the process's name, as that is what every viewer shows, if only its first words. */
static void emit_names(struct trace *trace)
{
	AUTO(string) coverage = export_coverage(trace->facts);
	bool is_whole = json_flag(json_get(trace->facts, "coverage"), "complete") &&
			!json_number(trace->facts, "dropped_hits");
	AUTO(string) title = xasprintf("ipid%s: %s%s", is_whole ? "" : ", incomplete", coverage,
				       answer_has_local(trace->facts) ? "" : " " EXPORT_ONLY_SENT);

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

	slices_nest(trace->slices, trace->n_handlers);
	for (size_t i = 0; i < trace->n_handlers; i++) {
		start_after_sends(trace, &trace->slices[i]);
		emit_slice(trace, &trace->slices[i]);
	}
	emit_quiet_cpus(trace);
	emit_names(trace);
	json_set_number(facts, "origin_usec", trace->origin_ns / NSEC_PER_USEC);
	FOREACH (key, keys)
		json_set(facts, *key, json_object_get(json_get(trace->facts, *key)));
	export_print(trace->exporter, "\n],\"displayTimeUnit\":\"ns\",\"otherData\":%s}\n",
		     json_serialize(facts));
}

int export_perfetto(struct exporter *exporter)
{
	AUTO(names) names = names_new(ARRAY_SIZE(text_keys) * HITS_MAX);
	AUTO(table) sends = table_new(sizeof(struct moment), sizeof(struct moment), INT32_MAX);
	struct trace trace = { .exporter = exporter, .names = names, .sends = sends };
	AUTO(json) noise = NULL;
	int r = export_take_in_local(exporter, &noise) ?: export_hits(exporter, add_page, &trace);

	if (r == 0)
		finish(&trace);
	json_object_put(trace.facts);
	free(trace.handlers);
	free(trace.slices);
	return r;
}
