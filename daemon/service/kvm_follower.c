// SPDX-License-Identifier: GPL-2.0-or-later
#include "daemon/service/kvm_follower.h"

#include "daemon/core/log.h"
#include "daemon/core/worker.h"

#define WITHOUT_KVM "KVM was not loaded when tracing began"

struct kvm_follower {
	struct source *source;
	struct pipeline *pipeline;
	/* NULL if there is nothing to wait for. */
	struct worker *worker;
	bool is_done, goes_on;
	uint64_t modules_seen;

	/* With the worker while `working`. */
	bool working;
	struct work work;
	int result;
	struct error error;
};

static void add_events(void *context)
{
	struct kvm_follower *follower = context;

	follower->result = follower->source->ops->add_kvm_events(follower->source, &follower->error);
}

static void after_adding(void *context)
{
	struct kvm_follower *follower = context;

	follower->working = false;
	follower->goes_on = follower->result == -EAGAIN;
	follower->is_done = follower->result == 0;
	if (follower->is_done)
		pipeline_suspend_feature(follower->pipeline, FEATURE_VM_EXITS, WITHOUT_KVM,
					 clock_ns(CLOCK_MONOTONIC));
	else if (follower->result != -ENOENT && !follower->goes_on)
		log_line(LOG_WARNING, "Hits on virtual CPUs have no exit_ns: %s", follower->error.text);
}

struct kvm_follower *kvm_follower_new(uv_loop_t *loop, struct source *source, struct pipeline *pipeline)
{
	struct kvm_follower *follower = NEW(struct kvm_follower, 1);

	follower->source = source;
	follower->pipeline = pipeline;
	follower->is_done =
		source->has_kvm_events || !features_have(&source->capabilities.features, FEATURE_VM_EXITS);
	if (follower->is_done)
		return follower;
	pipeline_suspend_feature(pipeline, FEATURE_VM_EXITS, WITHOUT_KVM, UINT64_MAX);
	follower->worker = worker_new(loop, "ipid-kvm");
	follower->work = (struct work){ .run = add_events, .done = after_adding, .context = follower };
	return follower;
}

void kvm_follower_free(struct kvm_follower *follower)
{
	if (follower && follower->worker)
		worker_free(follower->worker);
	free(follower);
}

void kvm_follower_advance(struct kvm_follower *follower)
{
	uint64_t modules = analysis_modules_loaded(pipeline_analysis(follower->pipeline));

	if (follower->is_done || follower->working ||
	    (modules == follower->modules_seen && !follower->goes_on))
		return;
	follower->modules_seen = modules;
	follower->working = true;
	worker_submit(follower->worker, &follower->work);
}
