// SPDX-License-Identifier: GPL-2.0-or-later
#include "common/model/measure.h"

enum measure measure_find_histogram(const char *name)
{
	FOREACH (info, measure_info)
		if ((info->stored & IN_HISTOGRAMS) && streq(info->name, name))
			return (enum measure)(info - measure_info);
	return N_MEASURES;
}

char *histogram_choices(void)
{
	char *text = NULL;

	FOREACH (info, measure_info)
		if (info->stored & IN_HISTOGRAMS)
			append(&text, "%s%s", text ? ", " : "", info->name);
	append(&text, " or " HISTOGRAM_OF_TIME);
	return text;
}
