// SPDX-License-Identifier: GPL-2.0-or-later
#include "common/query/chain.h"

#include "common/base/names.h"
#include "common/query/answer.h"

/* NULL for a field that is unknown or folded. */
static const char *known(const struct sender *sender, enum field field)
{
	return streq(sender->field[field], NAME_OTHER) ? NULL : sender->field[field];
}

/* These kernel threads act only when they are asked. One is the sender where the asker could not be told. */
static bool is_messenger(const struct sender *sender)
{
	const char *comm = sender->field[FIELD_COMM] ?: "";

	return !sender->field[FIELD_UNIT] &&
	       (after_prefix(comm, "migration/") || after_prefix(comm, "rcu_exp_"));
}

/* What migration/N runs for another task is no work item. */
static bool is_stopper_work(const char *via)
{
	return strstr(via, "_cpu_stop") || streq(via, "migrate_swap_stop");
}

static void add_sent_links(char **chain, const struct sender *sender, bool from_interrupt, const char *step)
{
	if (is_messenger(sender))
		append(chain, "an unknown asker" CHAIN_ARROW);
	append(chain, "%s" CHAIN_ARROW, sender->field[FIELD_COMM] ?: "an unknown sender");
	if (known(sender, FIELD_VIA))
		append(chain, "%s%s" CHAIN_ARROW,
		       from_interrupt || is_stopper_work(sender->field[FIELD_VIA]) ? "" : "work item ",
		       sender->field[FIELD_VIA]);
	append(chain, "%s", step);
}

static void add_task(char **chain, const struct sender *sender)
{
	if (!known(sender, FIELD_COMM))
		return;
	append(chain, "%s", sender->field[FIELD_COMM]);
	if (known(sender, FIELD_UNIT))
		append(chain, " (%s)", sender->field[FIELD_UNIT]);
	append(chain, CHAIN_ARROW);
}

static void add_local_links(char **chain, const struct sender *sender, enum kind kind, const char *step)
{
	const char *function = known(sender, FIELD_FUNCTION), *irq = known(sender, FIELD_IRQ);

	switch (kind) {
	case KIND_IRQ:
		append(chain, "IRQ%s%s%s%s", irq ? " " : "", irq ?: "", function ? " " : "", function ?: "");
		break;
	case KIND_NMI:
		append(chain, "NMI%s%s", function ? " " : "", function ?: "");
		break;
	case KIND_SOFTIRQ:
		if (known(sender, FIELD_VIA))
			append(chain, "%s" CHAIN_ARROW, sender->field[FIELD_VIA]);
		append(chain, "%s%ssoftirq", function ?: "", function ? " " : "");
		break;
	case KIND_TIMER:
		add_task(chain, sender);
		append(chain, "timer%s%s", function ? " " : "", function ?: "");
		break;
	default:
		/* A threaded handler's. */
		if (irq)
			append(chain, "IRQ %s" CHAIN_ARROW, irq);
		add_task(chain, sender);
		append(chain, "%s", step);
	}
}

char *chain_describe(const struct sender *sender, bool from_interrupt, const char *step,
		     const struct cpuset *cpus)
{
	AUTO(string) targets = cpuset_describe(cpus);
	char *chain = NULL;

	if (kind_is_local(sender->field[FIELD_KIND]))
		add_local_links(&chain, sender, kind_find(sender->field[FIELD_KIND]), step);
	else
		add_sent_links(&chain, sender, from_interrupt, step);
	append(&chain, CHAIN_ARROW "%s", targets);
	return chain;
}
