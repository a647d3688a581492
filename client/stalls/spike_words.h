// SPDX-License-Identifier: GPL-2.0-or-later
/* The words that logs and CSV headers have for a stall's length and CPU, and the values that go with them. */
#pragma once

#include "common/base/util.h"

#define DIGITS "0123456789"

/* Each name has a blank on either side. */
#define TOOK_NAMES " took duration dur latency lat delay elapsed "
#define STALL_NAMES " stall stalled gap spike jitter hiccup pause length len "

/* Whether one of the name's parts, which underscores separate, is among `names`. */
bool spike_name_has(const char *name, const char *names);
/* cpu, core_id and the like, but not sender_cpu or cpu_load. */
bool spike_names_cpu(const char *name);
/* Digits, with any points or commas. */
bool spike_is_number(const char *word);
/* Of a second or less, so that the 5m of a log line is no stall. 0 for any other word. */
uint64_t spike_unit(const char *word);
/* Of a name such as latency_us. */
uint64_t spike_unit_at_end(const char *name);

/* `unit_ns` is for a bare number, or 0. */
int spike_parse_took(const char *text, uint64_t unit_ns, uint64_t *ret_ns, struct error *error);
int spike_parse_cpu(const char *text, unsigned int *ret, struct error *error);
