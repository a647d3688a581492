// SPDX-License-Identifier: GPL-2.0-or-later
/* The smallest steps of reading a line of a trace. They run for every byte, so they are inline. */
#pragma once

#include "common/base/util.h"

static inline bool is_digit(char c)
{
	return c >= '0' && c <= '9';
}

static inline bool is_blank(char c)
{
	return c == ' ' || c == '\t';
}

static inline const char *skip_blanks(const char *at)
{
	while (is_blank(*at))
		at++;
	return at;
}

/* These return the text after the number; NULL if there is none, it is too long, or `at` is NULL. */
static inline const char *scan_decimal(const char *at, uint64_t *ret)
{
	uint64_t value = 0;
	size_t n = 0;

	for (; at && is_digit(at[n]); n++)
		value = value * 10 + (uint64_t)(at[n] - '0');
	*ret = value;
	return n > 0 && n <= 18 ? at + n : NULL;
}

static inline const char *scan_hex(const char *at, uint64_t *ret)
{
	uint64_t value = 0;
	size_t n = 0;

	if (at[0] == '0' && at[1] == 'x')
		at += 2;
	for (; is_digit(at[n]) || (at[n] >= 'a' && at[n] <= 'f'); n++)
		value = value << 4 | (uint64_t)(is_digit(at[n]) ? at[n] - '0' : at[n] - 'a' + 10);
	*ret = value;
	return n > 0 && n <= 16 ? at + n : NULL;
}
