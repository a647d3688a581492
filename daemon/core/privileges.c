// SPDX-License-Identifier: GPL-2.0-or-later
#include "daemon/core/privileges.h"

#include <linux/capability.h>
#include <sys/syscall.h>
#include <unistd.h>

void privileges_drop_on_this_thread(void)
{
	struct __user_cap_header_struct header = { .version = _LINUX_CAPABILITY_VERSION_3 };
	struct __user_cap_data_struct sets[_LINUX_CAPABILITY_U32S_3];
	struct __user_cap_data_struct *set = &sets[CAP_TO_INDEX(CAP_BPF)];
	unsigned int unwanted = CAP_TO_MASK(CAP_BPF) | CAP_TO_MASK(CAP_PERFMON);

	_Static_assert(CAP_TO_INDEX(CAP_BPF) == CAP_TO_INDEX(CAP_PERFMON), "one word has both");
	if (syscall(SYS_capget, &header, sets) < 0 || !(set->permitted & unwanted))
		return;
	set->effective &= ~unwanted;
	set->permitted &= ~unwanted;
	set->inheritable &= ~unwanted;
	(void)syscall(SYS_capset, &header, sets);
}
