// SPDX-License-Identifier: GPL-2.0-or-later
#include "common/query/why.h"

#include "common/base/table.h"
#include "common/base/times.h"
#include "common/query/advice.h"
#include "common/query/chain.h"
#include "common/query/coverage.h"
#include "common/query/kept.h"
#include "common/query/listing.h"
#include "common/query/periods.h"
#include "common/query/placeholders.h"
#include "common/query/scan.h"
#include "common/query/single_hits.h"
#include "common/query/user_callers.h"
#include "common/query/waiting.h"

#define CAUSES_MAX 4096
#define LEADERS_MAX 5

/* A part of one cause's hits: those of a sender or of a function. The fields that do not matter are NULL. */
struct share {
	struct sender key;
	struct totals totals;
	/* Then its `via` is a timer, handler or softirq, not a work item. */
	bool from_interrupt;
};

/* The largest shares, most hits first. */
struct leaders {
	const struct share *shares[LEADERS_MAX];
	size_t n_offered;
};

struct stack_key {
	const char *cause;
	struct stack_ref stack;
};

struct stack_count {
	struct stack_key key;
	uint64_t hits;
};

struct cause {
	const char *id;
	struct totals totals;
	struct cpuset cpus;
	/* A chain must not join a sender to CPUs that only others hit. */
	struct cpuset first_sender_cpus;
	struct leaders senders, functions;
	struct stack_count commonest, commonest_user;
	/* The cells that are not in `totals`. */
	json_object *texts;
};

struct why {
	struct query *query;
	const char *unknown;
	struct table *causes, *senders, *functions, *stacks;
	struct periods *periods;
	struct user_callers *callers;
};

static const enum field who[] = { FIELD_COMM, FIELD_UNIT,      FIELD_POD,      FIELD_CONTAINER,
				  FIELD_VIA,  FIELD_NAMESPACE, FIELD_POD_NAME, FIELD_CONTAINER_NAME };
/* All IRQs have one sender, [hardirq], so local hits are told apart by these too. */
static const enum field what[] = { FIELD_KIND, FIELD_FUNCTION, FIELD_IRQ };

static const char *cause_of(const struct why *why, const struct sender *sender)
{
	return sender->field[FIELD_CAUSE] ?: why->unknown;
}

static struct sender sender_key(const struct why *why, const struct sender *sender)
{
	struct sender key = { .field[FIELD_CAUSE] = cause_of(why, sender) };

	FOREACH (field, who)
		key.field[*field] = sender->field[*field];
	if (why->query->with_local && kind_is_local(sender->field[FIELD_KIND]))
		FOREACH (field, what)
			key.field[*field] = sender->field[*field];
	return key;
}

static int add_bucket(void *context, const struct bucket *bucket)
{
	struct why *why = context;
	const char *id = cause_of(why, bucket->sender);
	struct sender by_sender = sender_key(why, bucket->sender);
	struct sender by_function = {
		.field = { [FIELD_CAUSE] = id, [FIELD_FUNCTION] = bucket->sender->field[FIELD_FUNCTION] }
	};
	struct cause *cause = table_put(why->causes, &id);
	struct share *sender = table_put(why->senders, &by_sender);
	struct share *function = table_put(why->functions, &by_function);

	if (!cause || !sender || !function)
		return fail(why->query->error, -E2BIG,
			    "there are more than %d causes or %d senders; filter, or shorten the window",
			    CAUSES_MAX, QUERY_ROWS_MAX);
	sender->from_interrupt |= context_is_interrupt(bucket->sender->field[FIELD_CONTEXT]);
	cpuset_add(&cause->cpus, bucket->cpu);
	periods_add_totals(why->periods, id, bucket->cpu, &bucket->totals);
	totals_add(&cause->totals, &bucket->totals);
	totals_add(&sender->totals, &bucket->totals);
	totals_add(&function->totals, &bucket->totals);
	return user_callers_add_bucket(why->callers, id, bucket);
}

/* Ties go by name, so that the order does not depend on which tiers were read. */
static bool is_ahead(const struct share *a, const struct share *b)
{
	int order = COMPARE(b->totals.hits, a->totals.hits);

	for (size_t i = 0; order == 0 && i < N_FIELDS; i++)
		order = strcmp(a->key.field[i] ?: "", b->key.field[i] ?: "");
	return order < 0;
}

static void offer(struct leaders *leaders, const struct share *share)
{
	leaders->n_offered++;
	for (size_t i = 0; share && i < LEADERS_MAX; i++)
		if (!leaders->shares[i] || is_ahead(share, leaders->shares[i])) {
			const struct share *displaced = leaders->shares[i];

			leaders->shares[i] = share;
			share = displaced;
		}
}

static struct cause *find_cause(const struct why *why, const struct sender *sender)
{
	const char *id = cause_of(why, sender);

	return table_find(why->causes, &id);
}

static void choose_leaders(struct why *why)
{
	TABLE_FOREACH (struct share, share, why->senders)
		offer(&find_cause(why, &share->key)->senders, share);
	TABLE_FOREACH (struct share, share, why->functions)
		if (share->key.field[FIELD_FUNCTION])
			offer(&find_cause(why, &share->key)->functions, share);
}

static int add_first_sender_cpu(void *context, const struct bucket *bucket)
{
	struct why *why = context;
	struct cause *cause = find_cause(why, bucket->sender);
	struct sender key = sender_key(why, bucket->sender);

	if (table_find(why->senders, &key) == cause->senders.shares[0])
		cpuset_add(&cause->first_sender_cpus, bucket->cpu);
	return 0;
}

/* A stack that finds the table full is one of very many, and so hardly typical. */
static void count_stack(struct why *why, const struct stack_key *key, struct stack_count *commonest)
{
	struct stack_count *count = stack_is_known(key->stack) ? table_put(why->stacks, key) : NULL;

	if (count && ++count->hits > commonest->hits)
		*commonest = *count;
}

static int add_single_hit(void *context, const struct single_hit *hit)
{
	struct why *why = context;
	struct cause *cause = find_cause(why, &hit->sender);
	struct sender key = sender_key(why, &hit->sender);

	periods_add_hit(why->periods, cause_of(why, &hit->sender), hit->cpu, hit->place.time_ns);
	user_callers_add_hit(why->callers, cause_of(why, &hit->sender), hit);
	/* The stacks stand beside the chain, so they have to be the same sender's. */
	if (cause && table_find(why->senders, &key) == cause->senders.shares[0]) {
		count_stack(why, &(struct stack_key){ cause->id, hit->stack }, &cause->commonest);
		count_stack(why, &(struct stack_key){ cause->id, hit->user_stack }, &cause->commonest_user);
	}
	return 0;
}

static json_object *list_senders(const struct leaders *leaders)
{
	json_object *senders = json_new_array();

	for (size_t i = 0; i < MIN(leaders->n_offered, LEADERS_MAX); i++) {
		const struct share *share = leaders->shares[i];
		json_object *sender = json_push(senders, json_new_object());

		FOREACH (field, who)
			json_set_text(sender, fields[*field].key, share->key.field[*field]);
		json_set_known(sender, "pid", share->totals.pid, share->totals.pid);
		json_set_number(sender, "hits", share->totals.hits);
		if (share->key.field[FIELD_KIND])
			FOREACH (field, what)
				json_set(sender, fields[*field].key,
					 field_to_json(*field, share->key.field[*field]));
	}
	return senders;
}

/* NULL if no function is known. */
static char *name_functions(const struct leaders *leaders)
{
	char *text = NULL;

	for (size_t i = 0; i < MIN(leaders->n_offered, LEADERS_MAX); i++)
		append(&text, "%s%s", text ? ", " : "", leaders->shares[i]->key.field[FIELD_FUNCTION]);
	if (leaders->n_offered > LEADERS_MAX)
		append(&text, " and %zu more", leaders->n_offered - LEADERS_MAX);
	return text;
}

static int describe_cause(struct query *query, json_object *catalogue, const struct cpuset *housekeeping,
			  struct cause *cause)
{
	const struct share *first = cause->senders.shares[0];
	const char *user_stack;
	int r = stack_read_text(query, cause->commonest_user.key.stack, &user_stack);
	const struct culprit culprit = { .user_stack = user_stack,
					 .sender = &first->key,
					 .tid = first->totals.tid,
					 .cpus = &cause->first_sender_cpus,
					 .housekeeping = housekeeping };
	AUTO(string) functions = name_functions(&cause->functions);
	json_object *texts = cause->texts = advice_for(query, catalogue, cause->id, functions, &culprit);
	AUTO(string) chain = chain_describe(&first->key, first->from_interrupt,
					    json_text(texts, "step") ?: cause->id, &cause->first_sender_cpus);
	AUTO(string) cpus = cpuset_format(&cause->cpus);
	json_object *stack = NULL;

	r = r ?: stack_read(query, cause->commonest.key.stack, &stack);
	json_set_text(texts, "cause", cause->id);
	json_set_text(texts, "cpus", cpus);
	json_set(texts, "senders", list_senders(&cause->senders));
	json_set_text(texts, "chain", chain);
	json_set(texts, "stack", stack);
	return r;
}

static void describe_pace(const struct why *why, uint64_t observed_usec, struct cause *cause)
{
	uint64_t period_ns = periods_find(why->periods, cause->id);

	if (observed_usec)
		json_set(cause->texts, "rate",
			 json_new_rate((double)cause->totals.hits * (double)USEC_PER_SEC /
				       (double)observed_usec));
	json_set_known(cause->texts, "period_ns", period_ns, period_ns);
}

static json_object *cause_cell(const void *row, const char *key)
{
	const struct cause *cause = row;
	const struct number_cell numbers[] = {
		{ "hits", true, cause->totals.hits },
		{ "ipis", true, cause->totals.ipis },
		{ "interrupts", true, cause->totals.interrupts },
		{ "stolen_ns", cause->totals.has_cost, cause->totals.stolen_ns },
		{ 0 },
	};

	return json_object_get(json_get(cause->texts, key)) ?: pick_cell(key, numbers, NULL);
}

static int compare_causes(const void *left, const void *right)
{
	const struct cause *a = *(const struct cause *const *)left;
	const struct cause *b = *(const struct cause *const *)right;

	return COMPARE(b->totals.hits, a->totals.hits) ?: strcmp(a->id, b->id);
}

static int answer_causes(struct why *why)
{
	static const char *const columns[] = { "cause",       "hits",      "ipis",     "stolen_ns",
					       "cpus",        "senders",   "chain",    "stack",
					       "explanation", "remedy",    "settings", "interrupts",
					       "rate",        "period_ns", "callers",  "callers_note",
					       "sampled" };
	struct listing listing = { .default_sort = "hits", .cell = cause_cell };
	AUTO(memory) rows = listing.rows = NEW(void *, table_count(why->causes));
	AUTO(string) stored = db_fact(why->query->db, "causes");
	AUTO(json) catalogue = json_tokener_parse(stored ?: "{}");
	struct cpuset housekeeping;
	struct part_coverage coverage;
	int r = housekeeping_read(why->query, &housekeeping)
			?: coverage_of_part(why->query, why->query->window.since_usec,
					    why->query->window.until_usec, &coverage);

	if (r < 0)
		return r;
	FOREACH (key, columns)
		listing_add_column(&listing, *key);
	TABLE_FOREACH (struct cause, cause, why->causes) {
		if ((r = describe_cause(why->query, catalogue, &housekeeping, cause)) < 0)
			return r;
		if ((r = user_callers_describe(why->callers, cause->id, &cause->senders.shares[0]->key,
					       cause->texts)) < 0)
			return r;
		describe_pace(why, coverage.observed_usec, cause);
		listing.rows[listing.n_rows++] = cause;
	}
	qsort(listing.rows, listing.n_rows, sizeof(*listing.rows), compare_causes);
	return listing_answer(why->query, &listing);
}

int query_why(struct query *query)
{
	AUTO(table) causes = table_new(sizeof(const char *), sizeof(struct cause), CAUSES_MAX);
	AUTO(table) senders = table_new(sizeof(struct sender), sizeof(struct share), QUERY_ROWS_MAX);
	AUTO(table) functions = table_new(sizeof(struct sender), sizeof(struct share), QUERY_ROWS_MAX);
	AUTO(table) stacks = table_new(sizeof(struct stack_key), sizeof(struct stack_count), QUERY_ROWS_MAX);
	AUTO(periods) periods = periods_new();
	AUTO(user_callers) callers = user_callers_new(query);
	struct why why = { query,     names_intern(query->names, CAUSE_UNKNOWN),
			   causes,    senders,
			   functions, stacks,
			   periods,   callers };
	int r;

	if (query->request->n_by)
		return fail(query->error, -EINVAL, "by: this answer is always grouped by cause; ask Top");
	if ((r = kept_choose_source(query)) < 0 || (r = scan_buckets(query, add_bucket, &why)) < 0)
		return r;
	waiting_add(query);
	choose_leaders(&why);
	if ((r = scan_buckets(query, add_first_sender_cpu, &why)) == 0 &&
	    (r = scan_single_hits(query, &(struct single_range){ .order = ORDER_BY_TIME }, add_single_hit,
				  &why)) == 0)
		r = answer_causes(&why);
	TABLE_FOREACH (struct cause, cause, causes)
		json_object_put(cause->texts);
	return r;
}
