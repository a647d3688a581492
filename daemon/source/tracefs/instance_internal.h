// SPDX-License-Identifier: GPL-2.0-or-later
/* Shared by instance.c, which makes and removes the instance, and instance_setup.c, which fills it. */
#pragma once

#include <pthread.h>
#include <tracefs.h>

#include "daemon/source/tracefs/instance.h"

#define INSTANCE_NAME "ipid"

struct instance {
	const char *tracefs;
	int lock_fd;
	unsigned int n_cpus;
	struct tep_handle *formats;
	char *constant_texts;
	struct dialect dialect;
	bool uses_probes;

	/* NULL until started. */
	struct tracefs_instance *handle;
	bool adopted;
	struct cpuset possible;
	/* The CPUs whose buffers ipid sizes. */
	struct cpuset senders;
	uint64_t sender_buffer_kb;
	/* The address of generic_smp_call_function_single_interrupt(), or 0. */
	uint64_t queue_handler;
	/* Opening any file of tracefs waits for a lock that another tracer can hold for ever. */
	int switch_fd, clock_fd;
	/* What tracing_cpumask has to say. */
	char *cpumask;

	/* For each row of event_specs[], the filter that it was given, or NULL. */
	char *filters[EVENT_SPECS_MAX];
	pthread_mutex_t filters_lock;
};

/* Defines the kprobes that are missing, and reads all formats anew, as new probes have new ids. */
int instance_renew_probes(struct instance *instance, struct error *error);
