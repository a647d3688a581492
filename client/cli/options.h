// SPDX-License-Identifier: GPL-2.0-or-later
/* ipictl's options: the table, and the values that were given. */
#pragma once

#include "client/cli/verb.h"
#include "common/base/json.h"
#include "common/model/filter.h"

/* Before a field's name, it makes the option that leaves hits out. */
#define IGNORE_OPTION_PREFIX "ignore-"

#define HOSTS_NEED_DB "--by host, --host and --ignore-host are for databases; give --db"

enum option_group {
	TAKES_CPUS = 1 << 0,
	TAKES_WINDOW = 1 << 1,
	TAKES_FILTERS = 1 << 2,
	TAKES_GROUPING = 1 << 3,
	TAKES_ORDER = 1 << 4,
	TAKES_FORMAT = 1 << 5,
	TAKES_SOURCE = 1 << 6,
	TAKES_FOLLOW = 1 << 7,
	TAKES_MEASURE = 1 << 8,
	TAKES_RULE = 1 << 9,
	TAKES_EXPORT = 1 << 10,
	TAKES_METRICS = 1 << 11,
	TAKES_BUDGET = 1 << 12,
	TAKES_SCOPE = 1 << 13,
	TAKES_STALLS = 1 << 16,
	TAKES_QUALIFY = 1 << 17,
	TAKES_MUTE = 1 << 18,
	TAKES_EMIT = 1 << 24,
	/* Several databases, and the field `host`. */
	TAKES_FLEET = 1 << 27,
	/* Not options: a command after `--`; one or two words. */
	TAKES_COMMAND = 1 << 14,
	TAKES_OPERANDS = 1 << 15,
	TAKES_SINGLES = 1 << 20,
	TAKES_QUERY = TAKES_CPUS | TAKES_WINDOW | TAKES_ORDER | TAKES_FORMAT | TAKES_SOURCE,
};

enum {
	BUDGET_HITS,
	BUDGET_IPIS,
	BUDGET_STOLEN,
	BUDGET_SINGLE,
	BUDGET_INTERRUPTS,
	N_BUDGETS,
};

/* Constant strings point into argv. NULL is an option that was not given. */
struct cli_options {
	/* NULL only with `help` or `version`. */
	const struct verb *verb;
	/* The groups of which an option was given. */
	unsigned int given;
	bool help, version;
	bool isolated, all;
	/* It filters or groups by what no bucket tells. */
	bool needs_singles;
	/* Still text, because `N`, `all` and `5min` take their meaning from the source. */
	char *cpu;
	const char *since, *until;
	uint64_t min_stolen_ns;
	/* An object with the lists of globs under `rule`, each field's key and its `ignore_` key. */
	json_object *filters;
	/* An array of field keys, without repeats. */
	json_object *by;
	const char *of;
	const char *format, *output;
	/* A column's key, after an optional + or -. */
	char *sort;
	/* 0 is no limit. */
	uint64_t limit;
	bool has_limit;
	bool json, csv, once, follow, risky;
	const char *db, *from, *config;
	/* The values of --db after the first. */
	const char **further_dbs;
	size_t n_further_dbs;
	struct globs hosts, ignored_hosts;
	const char *textfile, *listen;
	const char *at, *spikes, *clock;
	/* 0 is unknown. */
	uint64_t took_ns;
	bool has_within;
	uint64_t within_ns;
	/* 0 if not given. */
	uint64_t duration_ns, threshold_ns;
	const char *mute_for;
	const char *emit;
	struct budget {
		bool given;
		/* A count, or nanoseconds. */
		uint64_t max;
	} budgets[N_BUDGETS];
	/* How much of a command's run is not judged. */
	uint64_t skip_start_ns, skip_end_ns;
	/* The rest of argv. */
	char **command;
	const char *operands[2];
};

struct option_info {
	const char *name;
	/* What --help calls the value; NULL for a switch. */
	const char *value;
	const char *meaning;
	/* A verb with any of these groups takes it; every verb, if it is 0. */
	unsigned int group;
	/* Without `parse`, the member at `offset` is set: a bool for a switch, else a string. */
	int (*parse)(struct cli_options *options, const char *name, const char *value, struct error *error);
	size_t offset;
};

/* In the order of --help. Ends with a row that has no name. */
extern const struct option_info option_table[];
extern const size_t n_options;

/* `word` has its dashes. */
int option_find(const char *word, const struct option_info **ret, struct error *error);
bool option_takes_list(const struct option_info *option);
/* Its repeats then add up. */
bool option_can_repeat(const struct option_info *option);
/* `value` is NULL if none was given. */
int option_set(struct cli_options *options, const struct option_info *option, const char *value,
	       struct error *error);
/* The option's key in a request, to be freed: ignore_comm for ignore-comm. */
char *option_key(const char *name);

/* With no option given. */
struct cli_options *cli_options_new(void);
void cli_options_free(struct cli_options *options);
DEFINE_AUTO(cli_options, cli_options_free);

bool cli_options_group_by(const struct cli_options *options, const char *key);
/* Whether it filters or groups by host. */
bool cli_options_name_hosts(const struct cli_options *options);
/* Whether --db is read as the databases of hosts, not as one file. */
bool cli_options_read_fleet(const struct cli_options *options);
/* The key in --sort without its sign, or NULL. */
const char *cli_options_sort_key(const struct cli_options *options);
