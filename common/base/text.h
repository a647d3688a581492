// SPDX-License-Identifier: GPL-2.0-or-later
/* Escaping, trimming and matching of text. */
#pragma once

#include "common/base/util.h"

/*
 * Copies text, writing \xNN for each byte that is invalid UTF-8 or part of a character that steers a
 * terminal. Cuts at a character if `size` is too small. Returns the length written.
 */
size_t text_escape(char *out, size_t size, const char *text, size_t length);
/* With a dash for each underscore, as an option spells a key. To be freed. */
char *text_with_dashes(const char *text);
/* Cuts blanks from both ends, in place. */
char *text_trim(char *text);
/* In a form that a shell reads back as one word. To be freed. */
char *shell_quote(const char *text);
/* Of the user's locale, as the environment sets it. */
bool locale_is_utf8(void);

static inline const char *plural(uint64_t count)
{
	return count == 1 ? "" : "s";
}

/* For the word before a list such as 2-3. */
static inline const char *plural_of_list(const char *list)
{
	return strpbrk(list, ",-") ? "s" : "";
}

int parse_bool(const char *text, bool *ret, struct error *error);
int parse_count(const char *text, uint64_t min, uint64_t max, uint64_t *ret, struct error *error);
int parse_bytes(const char *text, uint64_t *ret, struct error *error);

/* Finds the known word nearest to a misspelt one: offer each candidate, then read `best`. */
struct suggestion {
	const char *word;
	const char *best;
	size_t distance;
};
void suggest(struct suggestion *suggestion, const char *candidate);
bool suggestion_is_near(const struct suggestion *suggestion);
/* Adds "; did you mean X?" to the error if a candidate was near enough. */
void suggestion_explain(const struct suggestion *suggestion, const char *prefix, struct error *error);
