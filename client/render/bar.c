// SPDX-License-Identifier: GPL-2.0-or-later
#include "client/render/bar.h"

#include "common/base/text.h"

char *bar_text(uint64_t value, uint64_t full, unsigned int width)
{
	static const char *const eighths[] = { "\u258f", "\u258e", "\u258d", "\u258c",
					       "\u258b", "\u258a", "\u2589", "\u2588" };
	char *text = xstrdup("");

	if (value == 0)
		return text;

	bool has_blocks = locale_is_utf8();
	unsigned int steps = has_blocks ? ARRAY_SIZE(eighths) : 1;
	unsigned int length = (unsigned int)((double)value / (double)MAX(value, full) * width * steps);

	for (unsigned int left = MAX(length, 1); left > 0; left -= MIN(left, steps))
		append(&text, "%s", has_blocks ? eighths[MIN(left, steps) - 1] : "#");
	return text;
}
