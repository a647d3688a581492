// SPDX-License-Identifier: GPL-2.0-or-later
/* What really arrived during the watch and in the daemon's history, whatever the settings promise. */
#include "client/doctor/checks.h"
#include "client/doctor/history.h"
#include "common/base/text.h"
#include "common/base/times.h"
#include "common/model/field.h"

/* The slowest tick is 100 a second, and a virtual machine can lose many of them. */
#define TICKS_PER_SECOND_MIN 20

static bool has_counts(const struct host_state *host, struct finding *finding)
{
	if (!host->interrupts) {
		found_unknown(finding, "Cannot read /proc/interrupts: %s.", strerror(host->interrupts_errno));
		return false;
	}

	struct cpuset missing = host_state_cpus_outside(host, &host->interrupts->cpus);

	if (!cpuset_is_empty(&missing))
		found_unknown(finding, "/proc/interrupts has no column for %s.", cpus_phrase(&missing).text);
	return !cpuset_is_empty(&host->interrupts->cpus);
}

static uint64_t count_kind(const struct interrupts *table, unsigned int cpu, enum interrupt_kind kind)
{
	uint64_t count = 0;

	for (size_t i = 0; i < table->n_rows; i++)
		if (table->rows[i].kind == kind)
			count += table->rows[i].counts[cpu];
	return count;
}

/* The row for timer broadcasts does not count: a busy CPU's tick never shows there. */
static bool has_timer_row(const struct interrupts *table)
{
	for (size_t i = 0; i < table->n_rows; i++)
		if (table->rows[i].kind == INTERRUPT_TIMER && !after_prefix(table->rows[i].label, "IPI"))
			return true;
	return false;
}

static const char *tick_reason(const struct host_state *host, unsigned int cpu)
{
	if (!cpuset_has(&host->topology.isolated_by[ISOLATED_BY_NOHZ_FULL], cpu))
		return "not in nohz_full";
	if (tasks_count_runnable(host->tasks, cpu) > 1)
		return "more than one runnable task";
	return "a timer, a perf event, a CPU quota or an unstable clock";
}

void check_tick(const struct host_state *host, struct finding *finding)
{
	struct examples ticking = { 0 };

	if (!has_counts(host, finding))
		return;
	if (!has_timer_row(host->interrupts))
		found_unknown(finding, "/proc/interrupts has no row that is known as the CPUs' timer.");
	CPUSET_FOREACH (cpu, &host->interrupts->cpus) {
		uint64_t rate =
			count_kind(host->interrupts, cpu, INTERRUPT_TIMER) * NSEC_PER_SEC / host->watched_ns;

		if (rate >= TICKS_PER_SECOND_MIN)
			examples_add(&ticking, "CPU %u takes %" PRIu64 " timer interrupts a second (%s)", cpu,
				     rate, tick_reason(host, cpu));
	}
	if (ticking.count) {
		found_problem(finding, "The tick has not stopped, or a task's own timer runs as often: %s.",
			      examples_phrase(&ticking).text);
		advise(finding, "Put the CPU in nohz_full= and leave it one runnable task, without CPU-time "
				"timers, perf events or cpu.max. The trace event timer:tick_stop names what "
				"holds the tick.");
	}
	found_ok(finding, "The tick is stopped on %s.", cpus_phrase(&host->cpus).text);
}

/* NULL if there is none. */
static const struct interrupt *busiest_besides_ipis(const struct interrupts *table, unsigned int cpu)
{
	const struct interrupt *busiest = NULL;

	for (size_t i = 0; i < table->n_rows; i++) {
		const struct interrupt *row = &table->rows[i];

		if (row->kind != INTERRUPT_IPI && row->counts[cpu] > (busiest ? busiest->counts[cpu] : 0))
			busiest = row;
	}
	return busiest;
}

/* "12 other interrupts, 10 of them LOC (Local timer interrupts)" */
static char *describe_others(const struct interrupts *table, unsigned int cpu)
{
	const struct interrupt *busiest = busiest_besides_ipis(table, cpu);
	uint64_t count = count_kind(table, cpu, INTERRUPT_TIMER) + count_kind(table, cpu, INTERRUPT_OTHER);

	if (!busiest)
		return NULL;
	return xasprintf("%" PRIu64 " other interrupt%s, %" PRIu32 " from %s%s (%.60s)", count, plural(count),
			 busiest->counts[cpu], busiest->numbered ? "IRQ " : "", busiest->label,
			 busiest->name);
}

/* The watch is too short for a timer that fires every few seconds. Returns whether there is such a thing. */
static bool check_history(const struct host_state *host, struct finding *finding)
{
	struct examples recurring = { 0 };

	JSON_FOREACH (row, json_get(host->history, "rows"))
		if (history_recurs(host, row) && !streq(json_text(row, "cause"), CAUSE_OWN))
			examples_add(&recurring, "%s on CPU %" PRIu64 ", %" PRIu64 " times, last %s ago",
				     json_text(row, "cause") ?: CAUSE_UNKNOWN, json_number(row, "cpu"),
				     json_number(row, "hits"),
				     format_duration(history_silence_usec(host, row) * NSEC_PER_USEC).text);
	if (recurring.count)
		found_problem(finding, "By ipid's history, these keep coming: %s.",
			      examples_phrase(&recurring).text);
	return recurring.count;
}

void check_quiet(const struct host_state *host, struct finding *finding)
{
	struct label watched = format_duration(host->watched_ns);
	struct examples with_ipis = { 0 }, without_ipis = { 0 };
	bool any_other = false;

	if (!has_counts(host, finding))
		return;
	CPUSET_FOREACH (cpu, &host->interrupts->cpus) {
		uint64_t ipis = count_kind(host->interrupts, cpu, INTERRUPT_IPI);
		AUTO(string) others = describe_others(host->interrupts, cpu);

		any_other |= others != NULL;
		if (ipis)
			examples_add(&with_ipis, "CPU %u took %" PRIu64 " IPI%s%s%s", cpu, ipis, plural(ipis),
				     others ? " and " : "", others ?: "");
		else if (others)
			examples_add(&without_ipis, "CPU %u took %s", cpu, others);
	}
	if (without_ipis.count)
		found_problem(finding, "No IPIs, but still not quiet: in %s, %s.", watched.text,
			      examples_phrase(&without_ipis).text);
	if (with_ipis.count) {
		found_problem(finding, "In %s, %s.", watched.text, examples_phrase(&with_ipis).text);
		advise(finding, "'ipictl top --isolated' says who sends the IPIs.");
	}
	if (check_history(host, finding) || any_other)
		advise(finding, "'ipictl why --all --isolated' names the cause of each hit, and its remedy.");
	found_ok(finding, "No interrupt of any kind reached %s in %s%s.", cpus_phrase(&host->cpus).text,
		 watched.text,
		 host->history ? ", and nothing recurs in ipid's history"
			       : "; only ipid's history would show a rarer one");
}
