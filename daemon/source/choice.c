// SPDX-License-Identifier: GPL-2.0-or-later
#include "daemon/source/choice.h"

#include "daemon/source/bpf/bpf.h"
#include "daemon/source/tracefs/tracefs.h"

static int open_tracefs(const char *why_not_bpf, unsigned int n_cpus, struct source **ret,
			struct error *error)
{
	int r = source_open_tracefs(n_cpus, ret, error);

	if (r == 0)
		(void)snprintf((*ret)->why_not_bpf, sizeof((*ret)->why_not_bpf), "%s", why_not_bpf);
	return r;
}

static int open_tracefs_after(const struct error *failure, unsigned int n_cpus, struct source **ret,
			      struct error *error)
{
	AUTO(string) reason = xasprintf("BPF cannot be used, as %s", failure->text);

	return open_tracefs(reason, n_cpus, ret, error);
}

static int refuse(int code, struct error *error)
{
	return code == -EBUSY || code == -EACCES ? code
						 : fail_within(error, code, "Source=bpf cannot be used");
}

int source_open(enum source_choice choice, unsigned int n_cpus, struct source **ret, struct error *error)
{
	if (choice == SOURCE_TRACEFS && !source_left_bpf())
		return open_tracefs("", n_cpus, ret, error);

	int r = source_open_bpf(n_cpus, ret, error);

	/* To change would send IPIs. */
	if (source_left_tracefs() && r == 0) {
		(*ret)->ops->close(TAKE(*ret), true);
		return open_tracefs("", n_cpus, ret, error);
	}
	if (r == 0)
		return 0;
	return choice == SOURCE_BPF && !source_left_tracefs() ? refuse(r, error)
							      : open_tracefs_after(error, n_cpus, ret, error);
}

int source_start_afresh(const struct source_setup *setup, unsigned int n_cpus, struct source **source,
			struct error *error)
{
	enum source_choice choice = setup->config->source;
	bool is_bpf = streq((*source)->capabilities.backend, BACKEND_BPF);
	/* Then it was opened only for pins, which have turned out to be of no use. */
	bool is_unwanted = is_bpf && choice == SOURCE_TRACEFS;
	int r = is_unwanted ? -ESTALE : (*source)->ops->start(*source, setup->topology, error);

	if (r == 0 || !is_bpf)
		return r;
	if (choice == SOURCE_BPF)
		return refuse(r, error);
	(*source)->ops->close(TAKE(*source), false);
	r = is_unwanted ? open_tracefs("", n_cpus, source, error)
			: open_tracefs_after(error, n_cpus, source, error);
	return r ?: (*source)->ops->adopt(*source, setup, error) ?: (*source)->ops->start(*source, setup->topology, error);
}

int source_check_adoptable(unsigned int n_cpus, struct error *error)
{
	return source_check_bpf_layout(n_cpus, error);
}

int source_clean_up(struct error *error)
{
	AUTO(instance) lock = NULL;

	return instance_lock(&lock, error) ?: source_clean_up_bpf(error) ?: source_clean_up_tracefs(lock, error);
}
