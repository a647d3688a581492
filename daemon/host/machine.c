// SPDX-License-Identifier: GPL-2.0-or-later
#include "daemon/host/machine.h"

#include <dirent.h>
#include <unistd.h>

#include "common/base/hash.h"
#include "common/base/times.h"
#include "daemon/core/log.h"
#include "daemon/core/worker.h"
#include "daemon/host/pods.h"
#include "daemon/host/proc_tasks.h"
#include "daemon/host/task_lookups.h"
#include "daemon/host/vm_names.h"

#define SYMBOLS_PATH "/proc/kallsyms"
/* Reading them takes a tenth of a second, and seconds under emulation. */
#define SYMBOLS_PATIENCE_NS (5 * NSEC_PER_SEC)
#define SYMBOLS_RETRY_NS (60 * NSEC_PER_SEC)

struct symbols {
	struct kallsyms *table;
	/* When the reading began. */
	uint64_t read_ns;
	/* As identify_modules(), just before. */
	uint64_t modules;
};

struct machine {
	struct task_lookups *tasks, *vms;
	struct pods *pods;
	struct symbols symbols;
	struct worker *worker;
	uint64_t failed_ns;

	/* With the worker while `reading`. */
	bool reading;
	struct work work;
	struct symbols fresh;
	int result;
	struct error error;
};

/* Changes with every load or unload, as sysfs gives each new folder a new inode. 0 if it cannot be told. */
static uint64_t identify_modules(void)
{
	DIR *folder = opendir("/sys/module");
	uint64_t sum = 0;

	if (!folder)
		return 0;
	for (const struct dirent *entry; (entry = readdir(folder));)
		sum += XXH3_64bits(&entry->d_ino, sizeof(entry->d_ino));
	closedir(folder);
	return sum;
}

/* Every loss of events puts the symbols in doubt, and a storm must not have them read over and over. */
static void read_symbols(void *context)
{
	struct machine *machine = context;

	machine->fresh.modules = identify_modules();
	machine->result = machine->fresh.modules && machine->fresh.modules == machine->symbols.modules
				  ? 0
				  : kallsyms_load(SYMBOLS_PATH, &machine->fresh.table, &machine->error);
}

static void after_reading(void *context)
{
	struct machine *machine = context;

	machine->reading = false;
	if (machine->result < 0) {
		machine->failed_ns = machine->fresh.read_ns;
		log_line(LOG_WARNING, "Functions in modules have no names: %s", machine->error.text);
		return;
	}
	if (machine->fresh.table) {
		kallsyms_free(machine->symbols.table);
		machine->symbols.table = TAKE(machine->fresh.table);
	}
	machine->symbols.read_ns = machine->fresh.read_ns;
	machine->symbols.modules = machine->fresh.modules;
}

int machine_new(uv_loop_t *loop, struct machine **ret, struct error *error)
{
	struct symbols symbols = { .read_ns = clock_ns(CLOCK_MONOTONIC) };

	symbols.modules = identify_modules();

	int r = kallsyms_load(SYMBOLS_PATH, &symbols.table, error);

	if (r < 0)
		return r;

	struct machine *machine = *ret = NEW(struct machine, 1);

	machine->symbols = symbols;
	machine->tasks = task_lookups_new(loop, "ipid-tasks", proc_describe_task);
	machine->vms = task_lookups_new(loop, "ipid-vms", proc_name_vm);
	machine->pods = pods_new(loop, "/var/log");
	machine->worker = worker_new(loop, "ipid-symbols");
	machine->work = (struct work){ .run = read_symbols, .done = after_reading, .context = machine };
	return 0;
}

void machine_free(struct machine *machine)
{
	if (!machine)
		return;
	worker_free(machine->worker);
	task_lookups_free(machine->tasks);
	task_lookups_free(machine->vms);
	pods_free(machine->pods);
	kallsyms_free(machine->fresh.table);
	kallsyms_free(machine->symbols.table);
	free(machine);
}

const struct kallsyms *machine_symbols(const struct machine *machine)
{
	return machine->symbols.table;
}

static const char *find_symbol(void *context, uint64_t address)
{
	return kallsyms_find(machine_symbols(context), address);
}

static bool may_be_in_module(void *context, uint64_t address)
{
	return !kallsyms_is_built_in(machine_symbols(context), address);
}

static enum lookup prepare_symbols(void *context, uint64_t since_ns)
{
	struct machine *machine = context;
	uint64_t now_ns = clock_ns(CLOCK_MONOTONIC);

	if (machine->symbols.read_ns > since_ns)
		return LOOKUP_DONE;
	if (machine->failed_ns && now_ns - machine->failed_ns < SYMBOLS_RETRY_NS)
		return LOOKUP_OVERDUE;
	if (!machine->reading) {
		machine->reading = true;
		machine->fresh.read_ns = now_ns;
		worker_submit(machine->worker, &machine->work);
	}
	return now_ns - machine->fresh.read_ns < SYMBOLS_PATIENCE_NS ? LOOKUP_RUNNING : LOOKUP_OVERDUE;
}

static bool describe_task(void *context, uint32_t tid, struct task_facts *facts)
{
	return task_lookups_describe(((struct machine *)context)->tasks, tid, facts);
}

static enum lookup prepare_task(void *context, uint32_t tid, uint64_t since_ns)
{
	return task_lookups_prepare(((struct machine *)context)->tasks, tid, since_ns);
}

static void expect_task(void *context, uint32_t tid, uint64_t since_ns)
{
	task_lookups_expect(((struct machine *)context)->tasks, tid, since_ns);
}

static enum lookup prepare_pod(void *context, const char *uid, const char *container_id, uint64_t since_ns)
{
	return pods_prepare(((struct machine *)context)->pods, uid, container_id, since_ns);
}

static struct pod_facts describe_pod(void *context, const char *uid, const char *container_id)
{
	return pods_describe(((struct machine *)context)->pods, uid, container_id);
}

static enum lookup prepare_vm(void *context, uint32_t pid, uint64_t since_ns)
{
	return task_lookups_prepare(((struct machine *)context)->vms, pid, since_ns);
}

static bool name_vm(void *context, uint32_t pid, struct task_facts *facts)
{
	return task_lookups_describe(((struct machine *)context)->vms, pid, facts);
}

struct host machine_host(struct machine *machine)
{
	struct timespec resolution;

	return (struct host){
		.find_symbol = find_symbol,
		.describe_task = describe_task,
		.prepare_task = prepare_task,
		.prepare_symbols = prepare_symbols,
		.expect_task = expect_task,
		.may_be_in_module = may_be_in_module,
		.prepare_pod = prepare_pod,
		.describe_pod = describe_pod,
		.prepare_vm = prepare_vm,
		.name_vm = name_vm,
		.context = machine,
		.cgroup_hierarchy = proc_cgroup_hierarchy(),
		.knows_kernel_threads = true,
		.lacks_hrtimer_tick =
			clock_getres(CLOCK_MONOTONIC, &resolution) == 0 && resolution.tv_nsec > 1,
		.own_pid = (uint32_t)getpid(),
		.address_size = sizeof(long),
	};
}
