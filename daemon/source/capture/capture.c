// SPDX-License-Identifier: GPL-2.0-or-later
#include "daemon/source/capture/capture.h"

#include "daemon/source/capture/capture_form.h"
#include "daemon/source/capture/input.h"
#include "daemon/source/capture/progress.h"

int capture_open(const char *path, struct capture **ret, struct error *error)
{
	struct input input;
	int r = input_open(path, &input, error);

	if (r < 0)
		return r;

	const struct capture_form *form = input.is_trace_dat ? &trace_dat_form : &trace_text_form;
	AUTO(capture) capture = must(calloc(1, form->size));

	*capture = (struct capture){ .form = form,
				     .path = xstrdup(input.name),
				     .word = input.word,
				     .member = input.member,
				     .file_size = input.size,
				     .is_through_perf = input.is_through_perf };
	if ((r = form->open(capture, input.fd, error)) < 0)
		return r;
	*ret = TAKE(capture);
	return 0;
}

void capture_free(struct capture *capture)
{
	if (!capture)
		return;
	progress_end();
	capture->form->close(capture);
	dialect_clear(&capture->dialect);
	event_set_clear(&capture->seen);
	free(capture->path);
	free(capture->word);
	free(capture->member);
	for (size_t i = 0; i < capture->n_held; i++)
		free(capture->held[i]);
	free(capture);
}

unsigned int capture_cpus(const struct capture *capture)
{
	return capture->n_cpus;
}

struct capture_traits capture_traits(const struct capture *capture)
{
	return capture->traits;
}

const struct capabilities *capture_capabilities(const struct capture *capture)
{
	return &capture->dialect.capabilities;
}

struct host capture_host(struct capture *capture)
{
	return capture->host;
}

bool capture_starts_on_all_cpus(const struct capture *capture)
{
	return !capture->is_overwritten;
}

uint64_t capture_first_ns(const struct capture *capture)
{
	return capture->first_ns;
}

uint64_t capture_last_ns(const struct capture *capture)
{
	return capture->last_ns;
}

void capture_connect(struct capture *capture, struct event_sink sink)
{
	capture->form->connect(capture, sink);
}

uint64_t capture_read(struct capture *capture)
{
	return capture->form->read(capture);
}

static bool has_arrivals(const struct capture *capture)
{
	return event_set_has_type(&capture->seen, EVENT_INTERRUPT_ENTRY) ||
	       event_set_has_type(&capture->seen, EVENT_FUNCTION_ENTRY);
}

/* Most IPIs go to one CPU, so a trace with none of them has not recorded them. */
static bool lacks_single_sends(const struct capture *capture)
{
	return capture->kernel_has_single_sends && event_set_has_name(&capture->seen, "ipi_send_cpumask") &&
	       !event_set_has_name(&capture->seen, "ipi_send_cpu") &&
	       !event_set_has_type(&capture->seen, EVENT_QUEUE) && !has_arrivals(capture);
}

uint64_t capture_count_missing(const struct capture *capture, unsigned int cpu)
{
	return capture->form->count_missing(capture, cpu) + (cpu == 0 && lacks_single_sends(capture));
}

int capture_conclude(struct capture *capture, bool has_hits, json_object *notes, struct error *error)
{
	int r = capture->form->conclude(capture, notes, error);

	if (r == 0 && !dialect_keep_to_recorded(&capture->dialect, &capture->seen, notes) && !has_hits)
		return capture_lacks_ipi_events(capture, error);
	if (r == 0 && capture->has_coarse_clock && has_arrivals(capture) &&
	    (event_set_has_type(&capture->seen, EVENT_SEND) ||
	     event_set_has_type(&capture->seen, EVENT_QUEUE)))
		return fail(error, -EBADMSG,
			    "%s has a clock, such as uptime, that is too coarse to tell which send an "
			    "interrupt is from; record with the clock mono, as in: trace-cmd record -C mono",
			    capture->path);
	if (lacks_single_sends(capture))
		json_push_text(notes, "It has no ipi:ipi_send_cpu event, so all IPIs to a single CPU are "
				      "missing. They count as one lost event.");
	if (capture->has_counting_clock)
		json_push_text(notes, "The capture's clock, such as x86-tsc or counter, is not in "
				      "seconds, " NO_TIMES_MEANS);
	if (capture->member)
		json_push_text(notes, "Of the archive's files, this is from %s.", capture->member);
	if (capture->traits.lacks_times)
		features_turn_off(&capture->dialect.capabilities.features, FEATURE_COST,
				  "the capture has no times");
	if (capture->is_through_perf)
		json_push_text(
			notes,
			"perf has named the functions by this machine's symbols, which is right only if it "
			"recorded the file.");
	return r;
}
