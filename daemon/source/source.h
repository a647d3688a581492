// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * A live source of events. The rest of the daemon knows a source only by this interface, and only choice.c
 * knows which one runs.
 */
#pragma once

#include "common/machine/topology.h"
#include "common/model/user_copy.h"
#include "daemon/config/config.h"
#include "daemon/core/capabilities.h"
#include "daemon/host/kallsyms.h"

struct source;

struct source_setup {
	const struct config *config;
	const struct topology *topology;
	const struct kallsyms *symbols;
	/* For an upgrade, which must send no IPI: adopted tracing stays as it is, whatever the config asks.
	 */
	bool keeps_tracing;
};

/* The smallest buffer of a tracefs instance. */
#define REFERENCE_BUFFER_BYTES (UINT64_C(1410) << 10)

#define COPY_LIFE_NS (60 * NSEC_PER_SEC)

struct drained {
	/* Every event before this was handed over. */
	uint64_t reached_ns;
	/* The most that was read from any one CPU's buffer, scaled as if that had the size above. */
	size_t busiest_bytes;
};

struct source_ops {
	/* Before the loop runs, in this order. Each can wait for long. */

	/* Takes over the tracing that the previous daemon left, or gets ready to start afresh. It sends no
	 * IPI. */
	int (*adopt)(struct source *source, const struct source_setup *setup, struct error *error);
	/* Sends are seen from its end on. Unless tracing was adopted, its own IPIs have no events. */
	int (*start)(struct source *source, const struct topology *topology, struct error *error);
	/* Optional. Switches on what no hit's sender or cost depends on. */
	int (*start_rest)(struct source *source, struct error *error);

	/* On the loop. None of these ever waits. */

	/* Hands over the events before `watermark_ns` in time order, but at most `budget` of them. */
	struct drained (*drain)(struct source *source, uint64_t watermark_ns, size_t budget,
				struct event_sink sink);
	/*
	 * Optional. Has `bell_fd` become readable if a buffer starts to fill before the next drain; false if
	 * no CPU could say so without disturbing a watched one. The second makes it unreadable again.
	 */
	bool (*set_bell)(struct source *source);
	void (*answer_bell)(struct source *source);
	/* Later drains hand over only what was already taken from the kernel. */
	void (*stop_reading)(struct source *source);
	/* The events that a CPU has lost since its buffer was last emptied. False if that cannot be told. */
	bool (*count_lost)(struct source *source, enum hit_class class, unsigned int cpu, uint64_t *ret);
	/* Optional. Those of them whose hits an earlier daemon has taken. The rest are yet to be handed over.
	 */
	uint64_t (*count_settled_loss)(struct source *source, enum hit_class class, unsigned int cpu);
	/* The part of check() that cannot wait. */
	int (*quick_check)(struct source *source, struct error *finding);
	/* Between repair() and resume(): drops what was taken from the kernel before. */
	void (*read_afresh)(struct source *source);
	/*
	 * Optional, all three. The first has events come with a `user_copy`, at most so often. A copy is
	 * there until it is released, or COPY_LIFE_NS have passed. A cgroup that is refused gets no more
	 * until the first is called again.
	 */
	void (*copy_user_stacks)(struct source *source, uint64_t per_second);
	const struct user_copy *(*find_copy)(struct source *source, uint64_t ticket,
					     struct bytes *ret_cgroup);
	void (*release_copy)(struct source *source, uint64_t ticket, bool refuses_cgroup);

	/* Each on any other thread, even at once; they can wait for long. */

	/* From now on the events for its `watched` and `noise` CPUs come, and perhaps others. */
	int (*aim)(struct source *source, const struct topology *topology, struct error *error);
	/* Optional. After CPUs have come online. */
	void (*add_online_cpus)(struct source *source, const struct topology *topology);
	/*
	 * After a module was loaded, unless it has them already. It sends IPIs if it succeeds. -ENOENT says
	 * that KVM is not there, and -EAGAIN that it is to be called again after a drain.
	 */
	int (*add_kvm_events)(struct source *source, struct error *error);
	/* For hits on these CPUs, or with NULL for none. Where a change would send IPIs it may take more; or
	 * fewer, and then it returns 1. */
	int (*take_stacks)(struct source *source, const struct cpuset *cpus, struct error *error);
	/* Whether tracing is still as it was set up; if not, -ESTALE and what was found. */
	int (*check)(struct source *source, struct error *finding);
	/* Sets all but the stacks up again. It leaves tracing off, and the buffers empty. */
	int (*repair)(struct source *source, struct error *error);
	int (*resume)(struct source *source, struct error *error);

	/* Before start(), or after the loop: how it found the tracing, or has it now, as an object of texts.
	 */
	json_object *(*describe)(struct source *source);
	/* Frees it. With `hand_over` the kernel goes on tracing, for the next daemon to adopt. */
	void (*close)(struct source *source, bool hand_over);
};

/* The start of each source's own struct. Nothing in it changes after start(). */
struct source {
	const struct source_ops *ops;
	struct capabilities capabilities;
	/* Tracing was running already, just as this daemon would have it. */
	bool adopted;
	/* As start() left it. */
	bool has_kvm_events;
	int bell_fd;
	/* Empty unless BPF was tried, and failed. */
	char why_not_bpf[400];
};
