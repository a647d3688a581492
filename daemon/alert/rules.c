// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * For each rule and CPU, a hit goes to one of two tallies. `window` slides, and empties into an alert
 * when it meets a condition; the alert's top sender then cools down. `held` takes the hits of senders that
 * are cooling down and, once a period has had its share of alerts, of all senders; it empties into one
 * alert when the period ends. So no hit is in two alerts, and a storm's alerts add up to the storm.
 * A hit that meets a condition on its own gets an alert of its own, and stays out of the window.
 */
#include "daemon/alert/rules.h"

#include <syslog.h>

#include "common/base/names.h"
#include "common/base/table.h"
#include "daemon/alert/routine.h"
#include "daemon/alert/silence.h"
#include "daemon/alert/tally.h"
#include "daemon/config/config.h"

#define ALERTS_PER_PERIOD 10
/* A sender's further hits within this time of its alert are the rest of the same action. */
#define SAME_ACTION_NS (2 * NSEC_PER_SEC)
#define SLICES_PER_WINDOW 1024
#define VERDICTS_MAX 4096

struct cooling {
	struct sender_identity identity;
	uint32_t pid;
	const char *cause;
	uint64_t since_ns, until_ns;
};

struct watch {
	struct tally window, held;
	bool isolated;
	/* `held` has more than the rest of actions that have had their alerts. */
	bool holds_news;
	/* Of the latest alert. */
	enum condition condition;
	/* 0 while no period runs. A period lasts one cooldown. */
	uint64_t period_end_ns;
	unsigned int n_alerts;
	/* A cooldown can overlap two periods. */
	struct cooling cooling[2 * ALERTS_PER_PERIOD];
	size_t n_cooling;
};

struct active_rule {
	const struct rule *rule;
	/* By CPU; NULL until that CPU has a hit that passes the filter. */
	struct watch **watches;
	/* For each class of hits, the NEWS_ flags without which it has nothing to do. */
	unsigned int wanted_news[N_CLASSES];
};

/* Which rules' filters a sender passes. Globs are matched once for each sender, not for each hit. */
struct verdict {
	/* Only the fields that some filter looks at, so that a crowd of senders needs few verdicts. */
	struct sender sender;
	uint64_t passes[(RULES_MAX + BUS_RULES_MAX) / 64 + 1];
};

struct rules {
	struct alert_sink sink;
	unsigned int n_cpus;
	bool any_isolated;
	struct active_rule *active;
	size_t n_active;
	struct table *verdicts;
	const struct verdict *latest_verdict;
	enum field filtered[N_FIELDS];
	size_t n_filtered;
	struct routine *routine;
	struct silence silence;
	/* No period ends before this. */
	uint64_t next_end_ns;
	/* The latest time that it was told of. */
	uint64_t now_ns;
};

static void count_past_routine(void *context, const struct hit *hit, unsigned int news);

struct rules *rules_new(unsigned int n_cpus, struct fates fates, struct alert_sink sink)
{
	struct rules *rules = NEW(struct rules, 1);

	rules->sink = sink;
	rules->n_cpus = n_cpus;
	rules->verdicts = table_new(sizeof(struct sender), sizeof(struct verdict), VERDICTS_MAX);
	rules->routine = routine_new(n_cpus, fates, (struct hit_sink){ count_past_routine, rules });
	rules->silence.mutes = mutes_new(n_cpus);
	rules->next_end_ns = UINT64_MAX;
	return rules;
}

static void free_active(struct rules *rules)
{
	for (struct active_rule *active = rules->active; active < rules->active + rules->n_active; active++) {
		for (unsigned int cpu = 0; active->watches && cpu < rules->n_cpus; cpu++) {
			if (!active->watches[cpu])
				continue;
			tally_clear(&active->watches[cpu]->window);
			tally_clear(&active->watches[cpu]->held);
			free(active->watches[cpu]);
		}
		free(active->watches);
	}
	free(rules->active);
}

void rules_free(struct rules *rules)
{
	if (!rules)
		return;
	free_active(rules);
	table_free(rules->verdicts);
	routine_free(rules->routine);
	mutes_free(rules->silence.mutes);
	free(rules);
}

void rules_set_any_isolated(struct rules *rules, bool any_isolated)
{
	rules->any_isolated = any_isolated;
}

void rules_set_clock_offset(struct rules *rules, int64_t offset_ns)
{
	rules->silence.clock_offset_ns = offset_ns;
}

struct mutes *rules_mutes(struct rules *rules)
{
	return rules->silence.mutes;
}

static struct alert take_alert(const struct rule *rule, struct watch *watch, struct tally *tally,
			       unsigned int cpu, uint64_t time_ns)
{
	struct alert alert = { .priority = rule->priority,
			       .time_ns = time_ns,
			       .cpu = cpu,
			       .isolated = watch->isolated,
			       .condition = watch->condition,
			       .held_back = tally == &watch->held };

	(void)snprintf(alert.rule, sizeof(alert.rule), "%s", rule->name);
	tally_take(tally, &alert);
	return alert;
}

static void end_period(struct rules *rules, const struct rule *rule, struct watch *watch, unsigned int cpu,
		       uint64_t now_ns)
{
	struct alert alert = take_alert(rule, watch, &watch->held, cpu, MIN(watch->period_end_ns, now_ns));

	watch->period_end_ns = 0;
	watch->n_alerts = 0;
	/* The hits are owed in any case, but no one is to be paged during a mute, or twice for one action. */
	if ((!rule->routine && !watch->holds_news) ||
	    silence_is_muted(&rules->silence, rule, cpu, alert.time_ns))
		alert.priority = MAX(alert.priority, LOG_INFO);
	watch->holds_news = false;
	if (alert.hits)
		rules->sink.raise(rules->sink.context, &alert);
}

static bool has_window(const struct rule *rule)
{
	return rule->hits || rule->stolen_ns;
}

/* At least all that met_alone() can act on. */
static unsigned int wanted_news(const struct rule *rule)
{
	unsigned int news = has_window(rule) ? ~0U : 0;

	if (rule->stuck_work || rule->waiting_work)
		news |= NEWS_STUCK;
	if (rule->osnoise_ns)
		news |= NEWS_OSNOISE;
	if (rule->single_ns)
		news |= NEWS_COST;
	return rule->new_senders ? news | NEWS_NEW_SENDER : news;
}

static bool is_filtered(const struct rules *rules, enum field field)
{
	for (const struct active_rule *active = rules->active; active < rules->active + rules->n_active;
	     active++)
		if (active->rule->filter.only[field].count || active->rule->filter.ignore[field].count)
			return true;
	return false;
}

static void forget_verdicts(struct rules *rules)
{
	table_clear(rules->verdicts);
	rules->latest_verdict = NULL;
}

void rules_configure(struct rules *rules, const struct rule *definitions, size_t count)
{
	struct active_rule *active = NEW(struct active_rule, count);
	size_t n_active = 0;

	for (const struct rule *rule = definitions; rule < definitions + count; rule++) {
		struct watch **watches = NULL;

		if (!rule->enabled)
			continue;
		for (size_t i = 0; i < rules->n_active && !watches; i++)
			if (streq(rules->active[i].rule->name, rule->name))
				watches = TAKE(rules->active[i].watches);
		active[n_active++] =
			(struct active_rule){ rule,
					      watches ?: NEW(struct watch *, rules->n_cpus),
					      { [CLASS_SENT] = wanted_news(rule),
						[CLASS_LOCAL] = rule->all ? wanted_news(rule) : 0 } };
	}
	/* A rule that goes still owes what it held back. */
	for (struct active_rule *old = rules->active; old < rules->active + rules->n_active; old++)
		for (unsigned int cpu = 0; old->watches && cpu < rules->n_cpus; cpu++)
			if (old->watches[cpu])
				end_period(rules, old->rule, old->watches[cpu], cpu, rules->now_ns);
	free_active(rules);
	rules->active = active;
	rules->n_active = n_active;
	rules->n_filtered = 0;
	for (enum field field = 0; field < N_FIELDS; field++)
		if (is_filtered(rules, field))
			rules->filtered[rules->n_filtered++] = field;
	forget_verdicts(rules);
}

static void end_periods(struct rules *rules, uint64_t due_ns, uint64_t now_ns)
{
	if (due_ns < rules->next_end_ns)
		return;
	rules->next_end_ns = UINT64_MAX;
	for (struct active_rule *active = rules->active; active < rules->active + rules->n_active; active++)
		for (unsigned int cpu = 0; cpu < rules->n_cpus; cpu++) {
			struct watch *watch = active->watches[cpu];

			if (!watch || !watch->period_end_ns)
				continue;
			if (watch->period_end_ns > due_ns) {
				rules->next_end_ns = MIN(rules->next_end_ns, watch->period_end_ns);
				continue;
			}
			end_period(rules, active->rule, watch, cpu, now_ns);
		}
}

static void pass_time(struct rules *rules, uint64_t now_ns)
{
	rules->now_ns = MAX(rules->now_ns, now_ns);
	end_periods(rules, now_ns, now_ns);
}

void rules_advance(struct rules *rules, uint64_t now_ns)
{
	routine_advance(rules->routine, now_ns);
	pass_time(rules, now_ns);
}

void rules_flush(struct rules *rules, uint64_t now_ns)
{
	routine_advance(rules->routine, UINT64_MAX);
	end_periods(rules, UINT64_MAX, now_ns);
}

static void begin_period(struct rules *rules, const struct rule *rule, struct watch *watch, uint64_t now_ns)
{
	if (watch->period_end_ns)
		return;
	watch->period_end_ns = now_ns + MAX(rule->cooldown_ns, 1);
	rules->next_end_ns = MIN(rules->next_end_ns, watch->period_end_ns);
}

/*
 * One action can run several functions on a CPU, as loading a module does. And a program that is started
 * through another, as by taskset, changes its name in the middle of it.
 */
static bool is_same_action(const struct cooling *cooling, const struct hit *hit)
{
	const char *cause = hit->sender.field[FIELD_CAUSE];

	if (!hit->pid || hit->pid != cooling->pid || hit->time_ns >= cooling->since_ns + SAME_ACTION_NS)
		return false;
	return hit->kind == KIND_PREEMPT ||
	       (hit->kind != KIND_WORK && cause && cause == cooling->cause && !streq(cause, CAUSE_UNKNOWN));
}

static const struct cooling *find_cooling(const struct rule *rule, const struct watch *watch,
					  const struct hit *hit)
{
	for (size_t i = 0; i < MIN(watch->n_cooling, ARRAY_SIZE(watch->cooling)); i++) {
		const struct cooling *cooling = &watch->cooling[i];

		if (hit->time_ns < cooling->until_ns && (has_identity(&hit->sender, cooling->identity) ||
							 (!rule->routine && is_same_action(cooling, hit))))
			return cooling;
	}
	return NULL;
}

static uint64_t time_of_alert(const struct hit *hit, enum condition condition)
{
	return hit->time_ns +
	       (condition == CONDITION_STUCK || condition == CONDITION_WAITING ? WORK_STUCK_NS : 0);
}

static void fire(struct rules *rules, const struct rule *rule, struct watch *watch, struct tally *tally,
		 enum condition condition, const struct hit *hit)
{
	uint64_t now_ns = time_of_alert(hit, condition);

	watch->condition = condition;

	struct alert alert = take_alert(rule, watch, tally, hit->cpu, now_ns);

	alert.sender_hangs = hit->waiter == WAITER_HANGS;
	begin_period(rules, rule, watch, now_ns);
	watch->n_alerts++;
	watch->cooling[watch->n_cooling++ % ARRAY_SIZE(watch->cooling)] =
		(struct cooling){ identity_of(&alert.top.sender), alert.top.pid,
				  alert.top.sender.field[FIELD_CAUSE], now_ns, now_ns + rule->cooldown_ns };
	rules->sink.raise(rules->sink.context, &alert);
}

/* The condition that this news makes the hit meet on its own, or N_CONDITIONS. */
static enum condition met_alone(const struct rule *rule, const struct hit *hit, unsigned int news)
{
	if (rule->stuck_work && (news & NEWS_STUCK) && hit->waiter != WAITER_NONE)
		return CONDITION_STUCK;
	if (rule->waiting_work && (news & NEWS_STUCK) && hit->waiter == WAITER_NONE)
		return CONDITION_WAITING;
	if (rule->osnoise_ns && (news & NEWS_OSNOISE) && hit->ns[MEASURE_OSNOISE] >= rule->osnoise_ns)
		return CONDITION_OSNOISE;
	if (rule->single_ns && (news & NEWS_COST) && hit->ns[MEASURE_STOLEN] >= rule->single_ns)
		return CONDITION_SINGLE;
	return rule->new_senders && (news & NEWS_NEW_SENDER) ? CONDITION_NEW : N_CONDITIONS;
}

static void run_rule(struct rules *rules, struct active_rule *active, const struct hit *hit,
		     unsigned int news)
{
	const struct rule *rule = active->rule;
	enum condition alone = met_alone(rule, hit, news);
	/* Late news brings a hit that no tally has had, unless the rule has a window. */
	unsigned int whole = news | NEWS_HIT | (hit_has(hit, MEASURE_STOLEN) ? NEWS_COST : 0);

	if (!active->watches[hit->cpu])
		active->watches[hit->cpu] = NEW(struct watch, 1);

	struct watch *watch = active->watches[hit->cpu];

	if (watch->period_end_ns && watch->period_end_ns <= hit->time_ns)
		end_period(rules, rule, watch, hit->cpu, hit->time_ns);
	watch->isolated = hit->isolated;

	const struct cooling *cooling = find_cooling(rule, watch, hit);

	if (cooling || watch->n_alerts >= ALERTS_PER_PERIOD) {
		watch->holds_news |= !cooling || hit->time_ns >= cooling->since_ns + SAME_ACTION_NS;
		begin_period(rules, rule, watch, hit->time_ns);
		tally_add(&watch->held, hit, has_window(rule) ? news : whole, UINT64_MAX);
	} else if (alone != N_CONDITIONS) {
		struct tally own = { 0 };

		tally_add(&own, hit, whole, 0);
		fire(rules, rule, watch, &own, alone, hit);
	} else {
		tally_drop_before(&watch->window, hit->time_ns - MIN(hit->time_ns, rule->window_ns));
		tally_add(&watch->window, hit, news, rule->window_ns / SLICES_PER_WINDOW + 1);
		if (rule->hits && watch->window.hits >= rule->hits)
			fire(rules, rule, watch, &watch->window, CONDITION_HITS, hit);
		else if (rule->stolen_ns && watch->window.stolen_ns >= rule->stolen_ns)
			fire(rules, rule, watch, &watch->window, CONDITION_STOLEN, hit);
	}
}

static bool covers_cpu(const struct rules *rules, const struct rule *rule, const struct hit *hit)
{
	if (rule->cpus.mode == CPUS_ISOLATED)
		return hit->isolated || (!rules->any_isolated && !rule->built_in);
	return rule->cpus.mode == CPUS_ALL || cpuset_has(&rule->cpus.list, hit->cpu);
}

static const struct verdict *find_verdict(struct rules *rules, const struct sender *sender)
{
	struct sender key = { 0 };

	for (size_t i = 0; i < rules->n_filtered; i++)
		key.field[rules->filtered[i]] = sender->field[rules->filtered[i]];

	struct verdict *verdict = table_find(rules->verdicts, &key);

	if (verdict)
		return verdict;
	verdict = table_put_evicting(rules->verdicts, &key);
	for (size_t i = 0; i < rules->n_active; i++)
		verdict->passes[i / 64] |= (uint64_t)filter_passes(&rules->active[i].rule->filter, sender)
					   << i % 64;
	return verdict;
}

static const struct verdict *judge(struct rules *rules, const struct sender *sender)
{
	const struct verdict *latest = rules->latest_verdict;

	for (size_t i = 0; latest && i < rules->n_filtered; i++)
		if (latest->sender.field[rules->filtered[i]] != sender->field[rules->filtered[i]])
			latest = NULL;
	return rules->latest_verdict = latest ?: find_verdict(rules, sender);
}

/* To a rule about IPIs, a hit begins when it turns out to be one, with any cost that was known before. */
static unsigned int news_for(const struct rule *rule, const struct hit *hit, unsigned int news)
{
	if (!rule->ipis_only || !(news & NEWS_IPI))
		return news;
	return news | NEWS_HIT | (hit_has(hit, MEASURE_STOLEN) ? NEWS_COST : 0);
}

/* Which rules a hit is for. One that may be routine comes to those with Routine=no by way of routine.c. */
enum audience {
	ALL_RULES,
	ROUTINE_RULES,
	OTHER_RULES,
};

/* For a rule whose filter the hit has passed. */
static bool rule_counts(struct rules *rules, const struct active_rule *active, enum audience audience,
			const struct hit *hit, unsigned int news)
{
	const struct rule *rule = active->rule;

	if (audience == (rule->routine ? OTHER_RULES : ROUTINE_RULES) || !covers_cpu(rules, rule, hit) ||
	    (rule->ipis_only && !hit->ipi))
		return false;

	enum condition alone = met_alone(rule, hit, news);

	return (has_window(rule) || alone != N_CONDITIONS) &&
	       !silence_covers(&rules->silence, rule, hit, time_of_alert(hit, alone));
}

/* Runs each rule that counts the hit or, with `only_asks`, returns whether there is one. */
static inline bool offer(struct rules *rules, enum audience audience, const struct hit *hit,
			 unsigned int news, bool only_asks)
{
	const struct verdict *verdict = judge(rules, &hit->sender);
	enum hit_class class = hit_class(hit);

	for (size_t first = 0; first < rules->n_active; first += 64)
		for (uint64_t left = verdict->passes[first / 64]; left; left &= left - 1) {
			struct active_rule *active = &rules->active[first + (size_t)__builtin_ctzll(left)];

			if (!(active->wanted_news[class] & news) ||
			    !rule_counts(rules, active, audience, hit, news))
				continue;
			if (only_asks)
				return true;
			run_rule(rules, active, hit, news_for(active->rule, hit, news));
		}
	return false;
}

static void count(struct rules *rules, enum audience audience, const struct hit *hit, unsigned int news)
{
	(void)offer(rules, audience, hit, news, false);
}

static void count_past_routine(void *context, const struct hit *hit, unsigned int news)
{
	count(context, OTHER_RULES, hit, news);
}

static bool is_wanted_past_routine(void *context, const struct hit *hit, unsigned int news)
{
	return offer(context, OTHER_RULES, hit, news, true);
}

void rules_handle(struct rules *rules, const struct hit *hit, unsigned int news)
{
	bool is_sifted = may_be_routine(hit);

	/* Earlier hits of other CPUs, and sent ones of its own, may still come after a local hit. */
	if (hit_class(hit) == CLASS_SENT)
		pass_time(rules, hit->time_ns);
	count(rules, is_sifted ? ROUTINE_RULES : ALL_RULES, hit, news);
	if (is_sifted || hit->kind == KIND_WORK)
		routine_handle(rules->routine, hit, news, is_wanted_past_routine);
}

void rules_mark_names(struct rules *rules)
{
	forget_verdicts(rules);
	routine_mark_names(rules->routine);
	for (struct active_rule *active = rules->active; active < rules->active + rules->n_active; active++)
		for (unsigned int cpu = 0; cpu < rules->n_cpus; cpu++) {
			const struct watch *watch = active->watches[cpu];

			if (!watch)
				continue;
			tally_mark_names(&watch->window);
			tally_mark_names(&watch->held);
			FOREACH (cooling, watch->cooling) {
				names_mark(cooling->identity.comm);
				names_mark(cooling->identity.unit);
				names_mark(cooling->identity.function);
				names_mark(cooling->cause);
			}
		}
}
