// SPDX-License-Identifier: GPL-2.0-or-later
#include "daemon/source/capture/text/mask.h"

#include "daemon/source/capture/text/scan.h"

/* Every other CPU, as a list. */
#define MASK_MAX_BYTES ((size_t)CPUS_MAX / 2 * 5)

/* No list has a letter, a leading zero or a number of five digits; and hex has a comma only before eight. */
enum notation mask_notation(struct bytes text)
{
	size_t digits = 0;
	bool has_several = false;

	for (const char *at = text.data; at < text.data + text.size; at++)
		if (*at == ',' || *at == '-') {
			has_several = true;
			digits = 0;
		} else if (!is_digit(*at) || ++digits > 4 || (digits == 2 && at[-1] == '0')) {
			return NOTATION_HEX;
		}
	return has_several ? NOTATION_LIST : NOTATION_UNKNOWN;
}

/* That is its length times 65,536, and its offset. Only the kernel prints a symbol's size. */
bool mask_is_raw(struct bytes text, const char *fields)
{
	uint64_t place;

	return *text.data != '0' && scan_decimal(text.data, &place) == text.data + text.size &&
	       place % 4 == 0 && (place & UINT16_MAX) - 8 <= 64 && place >> 16 && (place >> 16) % 4 == 0 &&
	       !strstr(fields, "/0x");
}

bool mask_parse(struct bytes text, enum notation notation, struct cpuset *ret)
{
	char copy[MASK_MAX_BYTES + 1];
	struct error ignored;

	if (text.size > MASK_MAX_BYTES || notation == NOTATION_UNKNOWN)
		return false;
	*(char *)mempcpy(copy, text.data, text.size) = '\0';
	return notation == NOTATION_HEX ? cpuset_parse_mask(copy, ret)
					: cpuset_parse(copy, CPUS_MAX, ret, &ignored) >= 0;
}
