// SPDX-License-Identifier: GPL-2.0-or-later
#include "daemon/source/bpf/loader.h"

#include <bpf/bpf.h>
#include <bpf/libbpf.h>
#include <fcntl.h>
#include <malloc.h>
#include <unistd.h>

#include "daemon/source/bpf/compiled_programs.h"
#include "daemon/source/bpf/constants.h"

static void close_btf(struct btf **btf)
{
	btf__free(*btf);
}

static void close_object(struct bpf_object **object)
{
	bpf_object__close(*object);
}

/* With IPID_BPF_LOG set, libbpf and the verifier say on standard error why a program is refused. */
static int print_if_asked(enum libbpf_print_level level, const char *format, va_list arguments)
{
	return level != LIBBPF_DEBUG && getenv("IPID_BPF_LOG") ? vfprintf(stderr, format, arguments) : 0;
}

static bool has_tracepoint(const struct btf *btf, const char *name)
{
	AUTO(string) type = xasprintf("btf_trace_%s", name);

	return btf_has(btf, BTF_KIND_TYPEDEF, type);
}

static struct bpf_map *find_section(const struct bpf_object *object, const char *section)
{
	return must(bpf_object__find_map_by_name(object, section));
}

static int open_object(const struct btf *btf, struct bpf_object **ret, struct error *error)
{
	size_t size;
	const void *bytes = btf_has(btf, BTF_KIND_FUNC, "bpf_preempt_disable") ? guarded__elf_bytes(&size)
									       : plain__elf_bytes(&size);
	LIBBPF_OPTS(bpf_object_open_opts, options, .object_name = "ipid");
	struct bpf_program *program;

	if (!(*ret = bpf_object__open_mem(bytes, size, &options)))
		return fail(error, -errno, "libbpf cannot read the programs: %m");
	bpf_object__for_each_program (program, *ret)
		(void)bpf_program__set_autoload(program, false);
	HOOK_FOREACH (hook)
		if (hook->group == HOOKS_KVM || has_tracepoint(btf, hook->tracepoint))
			(void)bpf_program__set_autoload(
				must(bpf_object__find_program_by_name(*ret, hook->program)), true);
	return 0;
}

static int keep(int fd)
{
	return fd < 0 ? -1 : fcntl(fd, F_DUPFD_CLOEXEC, 3);
}

static int refusal(struct error *error, const char *what)
{
	if (errno == EPERM)
		return fail(error, -EPERM,
			    "the kernel does not permit %s; ipid needs CAP_BPF and CAP_PERFMON, and no "
			    "lockdown=confidentiality",
			    what);
	return fail(error, -errno, "the kernel refuses %s: %m", what);
}

static int make_array(size_t bytes)
{
	LIBBPF_OPTS(bpf_map_create_opts, options, .map_flags = BPF_F_MMAPABLE);

	return bpf_map_create(BPF_MAP_TYPE_ARRAY, "ipid", sizeof(uint32_t), (uint32_t)bytes, 1, &options);
}

/* libbpf 1.1 must not learn the larger size: it would unmap that much of its own, smaller copy. */
static int put_in_place(struct bpf_map *section, int larger)
{
	int same_size = make_array(bpf_map__value_size(section));
	int r = same_size < 0 ? same_size : bpf_map__reuse_fd(section, same_size);

	if (same_size >= 0)
		(void)close(same_size);
	return r < 0 ? r : dup3(larger, bpf_map__fd(section), O_CLOEXEC);
}

static int load(const struct kallsyms *symbols, struct constants *constants, size_t memory_bytes,
		struct objects *objects, struct error *error)
{
	__attribute__((cleanup(close_btf))) struct btf *btf = btf__parse_raw("/sys/kernel/btf/vmlinux");
	__attribute__((cleanup(close_object))) struct bpf_object *object = NULL;

	if (!btf)
		return fail(error, -EOPNOTSUPP, "cannot read the kernel's BTF, /sys/kernel/btf/vmlinux: %m");

	int r = constants_find(btf, symbols, constants, error) ?: open_object(btf, &object, error);

	if (r < 0)
		return r;
	/* libbpf reads its own copy. */
	btf__free(TAKE(btf));
	objects->memory = make_array(memory_bytes);
	if (objects->memory < 0)
		return refusal(error, "its map");
	if (put_in_place(find_section(object, ".bss"), objects->memory) < 0 ||
	    bpf_map__set_initial_value(find_section(object, ".rodata"), constants, sizeof(*constants)) < 0 ||
	    bpf_map__set_max_entries(find_section(object, "bell"), (uint32_t)getpagesize()) < 0 ||
	    bpf_object__load(object) < 0)
		return refusal(error, "its programs");
	objects->bell = keep(bpf_map__fd(find_section(object, "bell")));
	HOOK_FOREACH (hook) {
		const struct bpf_program *program = bpf_object__find_program_by_name(object, hook->program);

		if (bpf_program__autoload(program))
			objects->programs[hook - hooks] = keep(bpf_program__fd(program));
	}
	return 0;
}

int loader_load(const struct kallsyms *symbols, unsigned int n_cpus, size_t memory_bytes,
		struct objects *objects, struct error *error)
{
	struct constants constants = { .n_cpus = n_cpus,
				       .mask_words = (n_cpus + 63) / 64,
				       .last_record_offset = memory_bytes - RECORD_MAX_BYTES };

	libbpf_set_print(print_if_asked);

	int r = load(symbols, &constants, memory_bytes, objects, error);

	/* The kernel's BTF took megabytes. */
	(void)malloc_trim(0);
	return r;
}
