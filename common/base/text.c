// SPDX-License-Identifier: GPL-2.0-or-later
#include "common/base/text.h"

#include <ctype.h>
#include <langinfo.h>
#include <locale.h>
#include <strings.h>

static bool is_safe_character(uint32_t c)
{
	bool control = c < 0x20 || (c >= 0x7f && c < 0xa0) || c == 0x2028 || c == 0x2029;
	bool reorders = (c >= 0x202a && c <= 0x202e) || (c >= 0x2066 && c <= 0x2069);
	/* sd-bus refuses surrogates and noncharacters. */
	bool unassignable = (c >= 0xd800 && c <= 0xdfff) || (c >= 0xfdd0 && c <= 0xfdef) ||
			    (c & 0xfffe) == 0xfffe || c > 0x10ffff;

	return !control && !reorders && !unassignable;
}

/* The length of the safe character at `bytes`, or 0. */
static size_t safe_length(const unsigned char *bytes, size_t available)
{
	static const uint32_t smallest[] = { 0, 0, 0x80, 0x800, 0x10000 };
	size_t length = bytes[0] < 0x80   ? 1
			: bytes[0] < 0xc0 ? 0
			: bytes[0] < 0xe0 ? 2
			: bytes[0] < 0xf0 ? 3
					  : 4;

	if (length == 0 || length > available || bytes[0] >= 0xf8)
		return 0;

	uint32_t c = length == 1 ? bytes[0] : bytes[0] & (0x7fU >> length);

	for (size_t i = 1; i < length; i++) {
		if ((bytes[i] & 0xc0) != 0x80)
			return 0;
		c = c << 6 | (bytes[i] & 0x3fU);
	}
	return c >= smallest[length] && is_safe_character(c) ? length : 0;
}

size_t text_escape(char *out, size_t size, const char *text, size_t length)
{
	const unsigned char *bytes = (const unsigned char *)text;
	size_t written = 0;

	for (size_t at = 0; at < length;) {
		if (bytes[at] >= ' ' && bytes[at] < 0x7f && written + 1 < size) {
			out[written++] = text[at++];
			continue;
		}

		size_t safe = safe_length(bytes + at, length - at);

		if (written + (safe ? safe : 4) >= size)
			break;
		if (safe) {
			memcpy(out + written, bytes + at, safe);
			written += safe;
			at += safe;
		} else {
			written += (size_t)snprintf(out + written, 5, "\\x%02x", bytes[at++]);
		}
	}
	out[written] = '\0';
	return written;
}

char *text_with_dashes(const char *text)
{
	char *copy = xstrdup(text);

	for (char *at = copy; (at = strchr(at, '_'));)
		*at = '-';
	return copy;
}

char *text_trim(char *text)
{
	while (isspace((unsigned char)*text))
		text++;

	size_t length = strlen(text);

	while (length > 0 && isspace((unsigned char)text[length - 1]))
		text[--length] = '\0';
	return text;
}

int parse_bool(const char *text, bool *ret, struct error *error)
{
	static const char *const words[] = { "no", "yes", "false", "true", "off", "on", "0", "1", "n", "y" };

	FOREACH (word, words)
		if (strcasecmp(text, *word) == 0) {
			*ret = (word - words) % 2;
			return 0;
		}
	return fail(error, -EINVAL, "'%s' is neither yes nor no", text);
}

int parse_count(const char *text, uint64_t min, uint64_t max, uint64_t *ret, struct error *error)
{
	char *end;

	errno = 0;
	uint64_t value = strtoull(text, &end, 10);

	if (!isdigit((unsigned char)*text) || *end || errno || value < min || value > max)
		return fail(error, -EINVAL, "'%s' is not a whole number from %" PRIu64 " to %" PRIu64, text,
			    min, max);
	*ret = value;
	return 0;
}

int parse_bytes(const char *text, uint64_t *ret, struct error *error)
{
	static const char prefixes[] = "KMGT";
	char *unit;
	double value = strtod(text, &unit);

	unit += strspn(unit, " ");
	if (isdigit((unsigned char)*text) && !*unit)
		return fail(error, -EINVAL, "'%s' is ambiguous without a unit; write %sK, %sM or %sG", text,
			    text, text, text);

	const char *prefix = *unit ? strchr(prefixes, toupper((unsigned char)*unit)) : NULL;

	if (!isdigit((unsigned char)*text) || !prefix || value > 1e6 ||
	    (unit[1] && strcasecmp(unit + 1, "B") != 0 && strcasecmp(unit + 1, "iB") != 0))
		return fail(error, -EINVAL, "'%s' is not a size such as 512M or 2G", text);
	*ret = (uint64_t)(value * (double)(UINT64_C(1024) << 10 * (prefix - prefixes)));
	return 0;
}

#define WORD_MAX 64

static size_t edit_distance(const char *a, const char *b)
{
	size_t b_length = strnlen(b, WORD_MAX);
	size_t row[WORD_MAX + 1];

	for (size_t j = 0; j <= b_length; j++)
		row[j] = j;
	for (size_t i = 0; a[i] && i < WORD_MAX; i++) {
		size_t diagonal = row[0]++;

		for (size_t j = 0; j < b_length; j++) {
			size_t replace =
				diagonal + (tolower((unsigned char)a[i]) != tolower((unsigned char)b[j]));
			size_t skip = MIN(row[j], row[j + 1]) + 1;

			diagonal = row[j + 1];
			row[j + 1] = MIN(replace, skip);
		}
	}
	return row[b_length];
}

/* Two neighbours that changed places are one slip, though two edits. */
static bool is_transposed(const char *a, const char *b)
{
	while (*a && *a == *b)
		a++, b++;
	return *a && *b && a[0] == b[1] && a[1] == b[0] && streq(a + 2, b + 2);
}

void suggest(struct suggestion *suggestion, const char *candidate)
{
	size_t distance =
		is_transposed(suggestion->word, candidate) ? 1 : edit_distance(suggestion->word, candidate);

	if (!suggestion->best || distance < suggestion->distance) {
		suggestion->best = candidate;
		suggestion->distance = distance;
	}
}

bool suggestion_is_near(const struct suggestion *suggestion)
{
	return suggestion->best && suggestion->distance <= (strlen(suggestion->word) + 1) / 3;
}

void suggestion_explain(const struct suggestion *suggestion, const char *prefix, struct error *error)
{
	struct error cause = *error;

	if (suggestion_is_near(suggestion))
		error_format(error, "%s; did you mean %s%s?", cause.text, prefix, suggestion->best);
}

/* The program itself stays in the C locale, in which globs match as they do in the daemon. */
bool locale_is_utf8(void)
{
	locale_t locale = newlocale(LC_CTYPE_MASK, "", (locale_t)0);
	bool is_utf8 = locale && streq(nl_langinfo_l(CODESET, locale), "UTF-8");

	if (locale)
		freelocale(locale);
	return is_utf8;
}

char *shell_quote(const char *text)
{
	const char *quote = !*text || strpbrk(text, " \t\n!\"#$&'()*;<>?[\\]`{|}~") ? "'" : "";
	char *word = xstrdup(quote);

	for (; *text; text++)
		append(&word, *text == '\'' ? "'\\'%c" : "%c", *text);
	append(&word, "%s", quote);
	return word;
}
