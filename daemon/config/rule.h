// SPDX-License-Identifier: GPL-2.0-or-later
/* What an alert rule says. It is built key by key, from text, wherever the keys come from. */
#pragma once

#include "common/base/cpuset.h"
#include "common/base/json.h"
#include "common/base/times.h"
#include "common/model/filter.h"
#include "daemon/config/causes.h"
#include "daemon/config/schedule.h"

#define RULE_NAME_MAX 64
#define RULE_HITS_MAX UINT64_C(1000000000)
/* For any of a rule's times, and for a mute. */
#define RULE_PERIOD_MAX_NS (604800 * NSEC_PER_SEC)

struct cpu_choice {
	enum {
		CPUS_ISOLATED,
		CPUS_ALL,
		CPUS_LISTED,
	} mode;
	struct cpuset list;
};

struct rule {
	char *name;
	bool built_in;
	/* Whichever last had a say. */
	enum {
		RULE_BUILT_IN,
		RULE_FROM_CONFIG,
		RULE_FROM_BUS,
	} source;
	bool enabled;
	struct cpu_choice cpus;
	struct filter filter;
	/* For each "Key=glob" that a file gave, its "FILE:LINE"; or NULL. */
	json_object *places;
	/* Local hits count too. In force it is also set if a filter names a local kind or cause. */
	bool all;
	/* Leaves out hits that needed no IPI. */
	bool ipis_only;
	/* It counts every wake-up and kick, even those that daemon/alert/routine.h would take out. */
	bool routine;
	/* 0 if the rule has no such condition. */
	uint64_t hits, stolen_ns, single_ns, osnoise_ns;
	bool new_senders;
	/* Work that cannot start: with a sender that may hang, and with one that is known not to. */
	bool stuck_work, waiting_work;
	uint64_t grace_ns;
	struct schedule active;
	uint64_t window_ns;
	uint64_t cooldown_ns;
	/* LOG_WARNING and its kin. */
	int priority;
};

/* Here and below, `n_cpus` is as for cpuset_parse(). */
int cpu_choice_parse(const char *text, unsigned int n_cpus, struct cpu_choice *ret, struct error *error);

/* A rule with the defaults and no condition. Fails for a wrong name. */
int rule_init(struct rule *rule, const char *name, struct error *error);
void rule_clear(struct rule *rule);
/* `key` is in any letter case. A list of globs adds to the earlier ones, and an empty one clears them. */
int rule_set(struct rule *rule, const char *key, const char *value, unsigned int n_cpus, struct error *error);
/* After rule_set(): the globs that have no place yet were given at this one. */
void rule_note_place(struct rule *rule, const char *key, const char *place);
/* Such as "IgnoreComm". */
const char *rule_filter_key(enum field field, bool is_ignore);
/* For after the last key: refuses a rule that could never fire. */
int rule_check(const struct rule *rule, struct error *error);
/* By All=yes, or by the exact name of a local kind or cause. `causes` may be NULL. */
bool rule_wants_local_hits(const struct rule *rule, const struct causes *causes);
/* The keys of a Rules row. */
json_object *rule_to_json(const struct rule *rule);
