// SPDX-License-Identifier: GPL-2.0-or-later
#include "daemon/analysis/blame.h"

#include "common/base/table.h"

/* Items and timers that are waiting. Past it the oldest loses its origin, and its kworker is the sender. */
#define WAITING_MAX 16384
#define RUNNING_MAX 4096
/* Work that queues work can go round for ever; whoever started that is not the cause of every turn. */
#define HOPS_MAX 4

/* A work item or a timer, by its address. */
struct waiting_origin {
	uint64_t token, target;
	struct origin origin;
};

struct running_item {
	uint64_t token;
	const char *function;
	/* Its `known` is false if the queue event was not seen. */
	struct origin origin;
};

/* By the kworker's tid. */
struct running_work {
	uint64_t tid;
	/* A BH workqueue runs its items in a softirq, which can come in the middle of a kworker's own. */
	struct running_item item, interrupted;
	bool is_nested;
};

struct blame {
	const struct basics *basics;
	const char *interrupt_comms[N_CONTEXTS];
	struct table *armed, *queued, *running;
	/* For each CPU, whoever armed the timer that is running. */
	struct origin *expired;
	/* For each CPU and context, what the source has told of the next event. `n_told` of them are known.
	 */
	struct origin (*told)[N_CONTEXTS];
	size_t n_told;
};

struct blame *blame_new(const struct basics *basics)
{
	struct blame *blame = NEW(struct blame, 1);

	blame->basics = basics;
	for (enum context context = 0; context < N_CONTEXTS; context++) {
		AUTO(string) comm = xasprintf("[%s]", context_names[context]);

		blame->interrupt_comms[context] = names_pin(basics->names, comm);
	}
	blame->armed = table_new(sizeof(uint64_t), sizeof(struct waiting_origin), WAITING_MAX);
	blame->queued = table_new(sizeof(uint64_t), sizeof(struct waiting_origin), WAITING_MAX);
	blame->running = table_new(sizeof(uint64_t), sizeof(struct running_work), RUNNING_MAX);
	blame->expired = NEW(struct origin, basics->n_cpus);
	blame->told = must(calloc(basics->n_cpus, sizeof(*blame->told)));
	return blame;
}

void blame_free(struct blame *blame)
{
	table_free(blame->armed);
	table_free(blame->queued);
	table_free(blame->running);
	free(blame->expired);
	free(blame->told);
	free(blame);
}

static void forget_told(struct blame *blame, struct origin *told)
{
	blame->n_told -= told->known;
	*told = (struct origin){ 0 };
}

void blame_tell(struct blame *blame, const struct event *event)
{
	const struct basics *basics = blame->basics;
	struct origin *told = &blame->told[event->cpu][event->context];

	blame->n_told += !told->known;
	*told = (struct origin){ .known = true,
				 .hops = (unsigned int)event->flags,
				 .via = functions_find(basics->functions, event->function).name,
				 .owner = owner_from_bytes(basics->names, event->old_name),
				 .pid = (uint32_t)event->token,
				 .tid = (uint32_t)event->task };
	owner_ask_names(&told->owner, basics->names, &basics->host);
	if (event->detail != CONTEXT_TASK)
		told->comm = blame->interrupt_comms[event->detail];
	else if (event->task)
		told->comm = names_intern_bytes(basics->names, event->name.data, event->name.size);
	else
		*told = (struct origin){ .known = true,
					 .via = told->via,
					 .comm = tasks_find(basics->tasks, 0)->comm };
}

bool blame_end_told(struct blame *blame, const struct event *event)
{
	/* The event that it was told for may be the one that was lost. */
	for (enum context context = 0; context < N_CONTEXTS; context++)
		if (context == event->context || event->type == EVENT_LOSS)
			forget_told(blame, &blame->told[event->cpu][context]);
	return blame->n_told;
}

static const struct origin *find_told(const struct blame *blame, const struct event *event)
{
	/* Some callers ask about a context or a task alone, with no time. */
	const struct origin *told =
		blame->n_told && event->time_ns ? &blame->told[event->cpu][event->context] : NULL;

	return told && told->known ? told : NULL;
}

void blame_forget(struct blame *blame, unsigned int cpu)
{
	blame->expired[cpu].known = false;
	table_clear(blame->armed);
	table_clear(blame->queued);
	table_clear(blame->running);
}

struct origin blame_task(struct blame *blame, uint32_t tid)
{
	struct owner owner = tasks_owner(blame->basics->tasks, tid);
	const struct task *task = tasks_find(blame->basics->tasks, tid);

	return (struct origin){
		.known = true, .comm = task->comm, .owner = owner, .pid = task->pid, .tid = task->tid
	};
}

static const struct running_item *running_item(const struct blame *blame, const struct event *event)
{
	const struct running_work *work = table_find(blame->running, &(uint64_t){ event->tid });

	return work && event->tid != TID_UNKNOWN ? &work->item : NULL;
}

uint64_t blame_item_of(const struct blame *blame, uint32_t tid)
{
	const struct running_item *item = running_item(blame, &(struct event){ .tid = tid });

	return item ? item->token : 0;
}

struct origin blame_event(struct blame *blame, const struct event *event)
{
	const struct origin *told = find_told(blame, event);

	if (told)
		return *told;
	/* The task under an interrupt is innocent. */
	if (event->context != CONTEXT_TASK)
		return (struct origin){ .known = true, .comm = blame->interrupt_comms[event->context] };

	const struct running_item *work = running_item(blame, event);
	bool acts_for_other = work && work->origin.known && event_tells_context(event);
	struct origin origin = acts_for_other ? work->origin : blame_task(blame, event->tid);

	origin.via = work ? work->function : NULL;
	origin.hops += work != NULL;
	return origin;
}

struct origin blame_reader(const struct blame *blame, const struct event *event)
{
	const struct origin *told = find_told(blame, event);

	/* With a `via`, it is the origin of the work item that happened to write the trace. */
	return told && !told->via ? *told : (struct origin){ 0 };
}

void hit_set_origin(struct hit *hit, const struct origin *origin)
{
	const char **field = hit->sender.field;

	field[FIELD_COMM] = origin->comm;
	field[FIELD_CGROUP] = origin->owner.cgroup;
	field[FIELD_UNIT] = origin->owner.unit;
	field[FIELD_POD] = origin->owner.pod;
	field[FIELD_CONTAINER] = origin->owner.container;
	field[FIELD_NAMESPACE] = origin->owner.namespace_name;
	field[FIELD_POD_NAME] = origin->owner.pod_name;
	field[FIELD_CONTAINER_NAME] = origin->owner.container_name;
	field[FIELD_VIA] = origin->via;
	hit->pid = origin->pid;
	hit->tid = origin->tid == TID_UNKNOWN ? 0 : origin->tid;
}

static struct origin take_origin(struct table *table, uint64_t token)
{
	struct waiting_origin *waiting = table_find(table, &token);
	struct origin origin = waiting ? waiting->origin : (struct origin){ 0 };

	if (waiting)
		table_remove(table, waiting);
	return origin;
}

static void keep_origin(struct table *table, const struct event *event, const struct origin *origin)
{
	struct waiting_origin *waiting = table_put_evicting(table, &event->token);

	waiting->target = event->target;
	waiting->origin = *origin;
	/* What may be a bystander is not blamed for later hits too. */
	waiting->origin.known &= event_tells_context(event);
}

/* Its two events come from two buffers, in either order. */
struct origin blame_delayed_work_timer(const struct blame *blame, const struct event *event)
{
	const struct waiting_origin *armed = table_find(blame->armed, &event->token);

	const struct origin *told = find_told(blame, event);

	return told ? *told : armed ? armed->origin : blame->expired[event->cpu];
}

uint64_t blame_queued_on(const struct blame *blame, uint64_t token)
{
	const struct waiting_origin *waiting = table_find(blame->queued, &token);

	return waiting ? waiting->target : UINT64_MAX;
}

struct origin blame_queue_work(struct blame *blame, const struct event *event)
{
	struct origin *expired = &blame->expired[event->cpu];
	bool from_timer = event->context == CONTEXT_SOFTIRQ && expired->known;
	struct origin origin = from_timer ? *expired : blame_event(blame, event);
	struct origin passed_on = origin;

	if (event->context == CONTEXT_SOFTIRQ) {
		expired->known = false;
		/* It may be a timer that was armed unseen, which would make [softirq] a guess. */
		passed_on.known = from_timer || find_told(blame, event);
	}
	keep_origin(blame->queued, event, &passed_on);
	return origin;
}

static void start_work(struct blame *blame, const struct event *event)
{
	bool is_nested = table_find(blame->running, &(uint64_t){ event->tid });
	struct running_work *work = table_put_evicting(blame->running, &(uint64_t){ event->tid });
	struct running_item item = { event->token,
				     functions_find(blame->basics->functions, event->function).name,
				     take_origin(blame->queued, event->token) };

	/* An item that queued itself runs on the kernel's own account. */
	if (item.origin.hops >= HOPS_MAX || (item.function && item.origin.via == item.function))
		item.origin = (struct origin){ 0 };
	/* In task context nothing nests, so the end of the item before was not recorded. */
	work->is_nested =
		is_nested && (event->context != CONTEXT_TASK || event->context_basis != CONTEXT_FROM_FLAGS);
	work->interrupted = work->item;
	work->item = item;
}

static void end_work(struct blame *blame, const struct event *event)
{
	struct running_work *work = table_find(blame->running, &(uint64_t){ event->tid });

	if (!work)
		return;
	if (work->is_nested && work->item.token == event->token) {
		work->item = work->interrupted;
		work->is_nested = false;
	} else if (event->context == CONTEXT_TASK || work->item.token == event->token) {
		table_remove(blame->running, work);
	}
}

void blame_handle(struct blame *blame, const struct event *event)
{
	struct origin origin;

	switch (event->type) {
	case EVENT_TIMER_START:
		if (functions_find(blame->basics->functions, event->function).role != ROLE_DELAYED_WORK_TIMER)
			break;
		origin = blame_event(blame, event);
		keep_origin(blame->armed, event, &origin);
		break;
	case EVENT_TIMER_EXPIRE:
		blame->expired[event->cpu] = take_origin(blame->armed, event->token);
		break;
	case EVENT_KTHREAD_WORK_QUEUE:
		origin = blame_event(blame, event);
		/* It may be the timer of a delayed item. */
		origin.known &= event->context != CONTEXT_SOFTIRQ;
		keep_origin(blame->queued, event, &origin);
		break;
	case EVENT_KTHREAD_WORK_START:
	case EVENT_WORK_START:
		start_work(blame, event);
		break;
	default:
		end_work(blame, event);
		break;
	}
}

void origin_mark_names(const struct origin *origin)
{
	names_mark(origin->comm);
	owner_mark_names(&origin->owner);
}

void blame_mark_names(const struct blame *blame)
{
	TABLE_FOREACH (struct waiting_origin, armed, blame->armed)
		origin_mark_names(&armed->origin);
	TABLE_FOREACH (struct waiting_origin, queued, blame->queued)
		origin_mark_names(&queued->origin);
	TABLE_FOREACH (struct running_work, work, blame->running) {
		origin_mark_names(&work->item.origin);
		origin_mark_names(&work->interrupted.origin);
	}
	for (unsigned int cpu = 0; cpu < blame->basics->n_cpus; cpu++) {
		origin_mark_names(&blame->expired[cpu]);
		FOREACH (told, blame->told[cpu])
			origin_mark_names(told);
	}
}
