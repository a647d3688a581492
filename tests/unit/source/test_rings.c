// SPDX-License-Identifier: GPL-2.0-or-later
/* The reading of the BPF source's rings. The guest tests have the programs that really write them. */
#include "daemon/source/bpf/memory.h"
#include "daemon/source/bpf/rings.h"
#include "tests/unit/support/support.h"

#define N_CPUS 3
#define EVENTS_MAX 4000
#define NO_END UINT64_C(1000000000000)

static struct memory memory;
static struct rings *rings;
static struct event events[EVENTS_MAX];
static size_t n_events;

static struct topology topology_of(unsigned int n_cpus, unsigned int n_housekeeping)
{
	struct topology topology = { 0 };

	for (unsigned int cpu = 0; cpu < n_cpus; cpu++) {
		cpuset_add(&topology.possible, cpu);
		if (cpu >= n_housekeeping)
			cpuset_add(&topology.isolated, cpu);
	}
	topology.online = topology.possible;
	topology.noise = topology.watched = topology.isolated;
	return topology;
}

/* CPU 0 has the smallest ring that there is. */
static int set_up(UNUSED void **state)
{
	struct topology topology = topology_of(N_CPUS, 1);
	struct memory_plan plan;

	memory_plan(&topology, 1, &plan);
	memory = (struct memory){ must(aligned_alloc(64, plan.bytes)), plan.bytes, 0 };
	memset(memory.shared, 0, plan.bytes);
	memory_lay_out(memory.shared, &plan);
	rings = rings_new(memory.shared);
	return 0;
}

static int tear_down(UNUSED void **state)
{
	rings_free(rings);
	free(memory.shared);
	return 0;
}

static void restart_daemon(void)
{
	rings_free(rings);
	assert_true(memory_is_usable(&memory, N_CPUS));
	rings = rings_new(memory.shared);
}

static struct ring *ring_of(unsigned int cpu)
{
	return &memory.shared->cpus[cpu].rings[RING_SENT];
}

/* As the programs do, but for the stamp. NULL if the ring is full. */
static struct record *begin(unsigned int cpu, enum record_type type, uint64_t time_ns, size_t words)
{
	struct ring *ring = ring_of(cpu);

	if (ring->head > ring->limit) {
		ring->dropped++;
		return NULL;
	}

	struct record *record =
		(struct record *)((char *)memory.shared + ring->offset + (ring->head & ring->mask));
	size_t bytes = sizeof(*record) + words * sizeof(uint64_t);

	memset(record, 0, bytes);
	record->stamp = (uint32_t)ring->head;
	record->type = (uint8_t)type;
	record->length = (uint8_t)(bytes / sizeof(uint64_t));
	record->time_ns = time_ns;
	ring->head += bytes;
	return record;
}

static void finish(struct record *record)
{
	record->stamp = ~record->stamp;
}

static struct record *write_record(unsigned int cpu, enum record_type type, uint64_t time_ns, size_t words)
{
	struct record *record = begin(cpu, type, time_ns, words);

	if (record)
		finish(record);
	return record;
}

static void keep_event(UNUSED void *context, const struct event *event)
{
	assert_true(n_events < EVENTS_MAX);
	events[n_events++] = *event;
}

static size_t drain_some(uint64_t watermark_ns, size_t budget)
{
	n_events = 0;
	(void)rings_drain(rings, watermark_ns, budget, (struct event_sink){ .handle = keep_event });
	return n_events;
}

static size_t drain(uint64_t watermark_ns)
{
	return drain_some(watermark_ns, EVENTS_MAX);
}

TEST(test_each_record_comes_once_and_in_order)
{
	uint64_t written = 0, read = 0;

	/* The stamps wrap too. */
	ring_of(0)->head = ring_of(0)->tail = UINT32_MAX - 4095;
	ring_of(0)->limit += ring_of(0)->tail;
	restart_daemon();
	while (read < 50000) {
		for (unsigned int n = random_below(40); n > 0 && written - read < 100; n--) {
			size_t words = 4 + random_below(16);

			written++;
			write_record(random_below(N_CPUS), RECORD_QUEUE, written, words)->words[2] = written;
		}
		if (random_below(20) == 0)
			restart_daemon();
		(void)drain_some(read + 1 + random_below((unsigned int)(written - read) + 1),
				 1 + random_below(60));
		for (size_t i = 0; i < n_events; i++) {
			assert_int_equal(events[i].type, EVENT_QUEUE);
			assert_int_equal(events[i].token, ++read);
		}
	}
}

TEST(test_a_record_that_is_being_written_holds_back_its_ring)
{
	struct record *interrupted = begin(0, RECORD_EXIT, 10, 0);

	(void)write_record(0, RECORD_EXIT, 20, 0);
	assert_int_equal(drain(15), 0);
	finish(interrupted);
	assert_int_equal(drain(NO_END), 2);
}

TEST(test_times_never_fall)
{
	(void)write_record(1, RECORD_IPI_EXIT, 20, 0);
	(void)write_record(1, RECORD_EXIT, 10, 0);
	(void)write_record(1, RECORD_TICK_STOP, UNTIMED, 0);
	assert_int_equal(drain(30), 3);
	for (size_t i = 0; i < n_events; i++)
		assert_int_equal(events[i].time_ns, 20);

	(void)write_record(1, RECORD_TICK_STOP, UNTIMED, 0);
	assert_int_equal(drain(40), 1);
	assert_int_equal(events[0].time_ns, 30);

	restart_daemon();
	(void)write_record(1, RECORD_TICK_STOP, UNTIMED, 0);
	assert_int_equal(drain(50), 1);
	assert_int_equal(events[0].time_ns, 30);
}

TEST(test_a_full_ring_has_one_gap_and_exact_totals)
{
	struct unrecorded *counted = &memory.shared->cpus[2].unrecorded[COUNTED_CALL];
	uint64_t recorded = 0, read;

	while (write_record(0, RECORD_QUEUE, recorded + 1, 4))
		recorded++;
	read = drain_some(NO_END, 100);
	assert_null(write_record(0, RECORD_QUEUE, recorded + 2, 4));
	*counted = (struct unrecorded){ .hits = 2, .interrupts = 1 };
	restart_daemon();

	assert_int_equal(read + drain(NO_END), recorded + 2);
	assert_int_equal(events[n_events - 2].type, EVENT_LOSS);
	assert_int_equal(events[n_events - 2].flags, 2);
	assert_int_equal(rings_count_lost(rings, CLASS_SENT, 0), 2);

	const struct event *total = &events[n_events - 1];

	assert_int_equal(total->type, EVENT_UNRECORDED);
	assert_int_equal(total->cpu, 2);
	assert_int_equal(total->token, KIND_CALL);
	assert_int_equal(total->flags, 2);
	assert_int_equal(total->detail, 1);

	restart_daemon();
	assert_non_null(write_record(0, RECORD_QUEUE, NO_END, 4));
	assert_int_equal(drain(NO_END + 1), 1);
	assert_int_equal(events[0].type, EVENT_QUEUE);
}

TEST(test_a_stack_and_a_cgroup_outlive_the_daemon_that_was_told)
{
	const uint64_t frames[] = { 7, 8 };
	const struct cgroup_words cgroup = { 99, "/a.slice" };
	struct record *stack = write_record(0, RECORD_STACK, 1, 2);

	stack->number = 3;
	memcpy(stack->words, frames, sizeof(frames));
	memcpy(((struct record *)must(write_record(1, RECORD_CGROUP, 2, sizeof(cgroup) / 8)))->words, &cgroup,
	       sizeof(cgroup));
	assert_int_equal(drain(3), 0);
	restart_daemon();

	((struct task_words *)write_record(0, RECORD_TASK, 3, 4)->words)->cgroup = cgroup.id;
	((struct task_words *)write_record(0, RECORD_TASK, 4, 4)->words)->cgroup = cgroup.id + 1;
	write_record(0, RECORD_QUEUE, 5, 4)->stack = STACK_FIRST + 3;
	assert_int_equal(drain(NO_END), 4);
	assert_string_equal(events[0].old_name.data, cgroup.path);
	assert_null(events[1].old_name.data);
	assert_int_equal(events[3].type, EVENT_STACK);
	assert_int_equal(events[3].frames.size, sizeof(frames));
	assert_memory_equal(events[3].frames.data, frames, sizeof(frames));
}

TEST(test_a_record_that_makes_no_sense_is_loss)
{
	(void)write_record(0, N_RECORD_TYPES, 1, 0);
	(void)write_record(0, RECORD_QUEUE, 2, 1);
	(void)write_record(0, RECORD_EXIT, 3, 0);
	assert_int_equal(drain(NO_END), 3);
	assert_int_equal(events[0].type, EVENT_LOSS);
	assert_int_equal(events[1].type, EVENT_LOSS);
	assert_int_equal(events[2].type, EVENT_EXIT);
}

TEST(test_a_skipped_program_is_loss_where_an_interrupt_could_come)
{
	write_record(1, RECORD_WORK_START, 1, 2)->context = IN_TASK;
	write_record(2, RECORD_WORK_START, 2, 2)->context = IN_HARDIRQ;
	(void)drain(NO_END);
	for (int round = 0; round < 3; round++) {
		rings_note_skipped(rings, RECORD_WORK_START, 5);
		rings_age_exposure(rings);
	}
	assert_int_equal(rings_count_lost(rings, CLASS_SENT, 1), 10);
	assert_int_equal(rings_count_lost(rings, CLASS_SENT, 2), 0);
}

TEST(test_another_layout_is_not_adopted)
{
	assert_false(memory_is_usable(&memory, N_CPUS + 1));
	memory.shared->version++;
	assert_false(memory_is_usable(&memory, N_CPUS));
}

TEST(test_every_machine_gets_a_map_that_the_verifier_takes)
{
	const uint64_t buffers[] = { 0, 1, UINT64_C(1) << 40 };
	struct memory_plan plan;

	for (unsigned int n_cpus = 1; n_cpus <= BPF_CPUS_MAX; n_cpus += 11)
		FOREACH (buffer, buffers) {
			struct topology topology = topology_of(n_cpus, 1 + random_below(n_cpus));

			memory_plan(&topology, *buffer, &plan);
			assert_int_in_range(plan.bytes, 1, 512 * MIB - 1);
		}
}

#define WITH_RINGS(name) cmocka_unit_test_setup_teardown(name, set_up, tear_down)

int main(void)
{
	const struct CMUnitTest tests[] = {
		WITH_RINGS(test_each_record_comes_once_and_in_order),
		WITH_RINGS(test_a_record_that_is_being_written_holds_back_its_ring),
		WITH_RINGS(test_times_never_fall),
		WITH_RINGS(test_a_full_ring_has_one_gap_and_exact_totals),
		WITH_RINGS(test_a_stack_and_a_cgroup_outlive_the_daemon_that_was_told),
		WITH_RINGS(test_a_record_that_makes_no_sense_is_loss),
		WITH_RINGS(test_a_skipped_program_is_loss_where_an_interrupt_could_come),
		WITH_RINGS(test_another_layout_is_not_adopted),
		cmocka_unit_test(test_every_machine_gets_a_map_that_the_verifier_takes),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
