// SPDX-License-Identifier: GPL-2.0-or-later
/* Steps of ipid-workload that change the page tables of its own process, each in a different way. */
#pragma once

void step_munmap(unsigned int step);
void step_mprotect(unsigned int step);
void step_madvise(unsigned int step);
void step_mremap(unsigned int step);
void step_fork(unsigned int step);
void step_malloc(unsigned int step);
void step_realloc(unsigned int step);
void step_trim(unsigned int step);
void step_huge(unsigned int step);
void step_touch(unsigned int step);
void step_collapse(unsigned int step);
void step_mergeable(unsigned int step);

/* From workload.c: returns once the thread on the target is seen to run. */
void await_spinner(void);
