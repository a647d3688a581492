// SPDX-License-Identifier: GPL-2.0-or-later
/* The checks. Each has a row in doctor.c and in docs/doctor.md, and always leaves a detail. */
#pragma once

#include "client/doctor/host_state.h"

typedef void check_function(const struct host_state *host, struct finding *finding);

/* check_boot.c */
check_function check_isolation, check_rcu_callbacks;
/* check_steering.c */
check_function check_workqueues, check_irqs, check_watchdog;
/* check_network.c */
check_function check_rps;
/* check_services.c */
check_function check_rcu_expedited, check_pressure;
/* check_scheduler.c */
check_function check_tasks, check_fair_server;
/* check_memory.c */
check_function check_numa_balancing, check_thp, check_ksm;
/* check_activity.c */
check_function check_tick, check_quiet;
