// SPDX-License-Identifier: GPL-2.0-or-later
/* In place of the other files here, for a build without BPF. */
#include "daemon/source/bpf/bpf.h"

int source_open_bpf(UNUSED unsigned int n_cpus, UNUSED struct source **ret, struct error *error)
{
	return fail(error, -EOPNOTSUPP, "this ipid was built without it");
}

int source_check_bpf_layout(UNUSED unsigned int n_cpus, UNUSED struct error *error)
{
	return 0;
}

bool source_left_bpf(void)
{
	return false;
}

int source_clean_up_bpf(UNUSED struct error *error)
{
	return 0;
}
