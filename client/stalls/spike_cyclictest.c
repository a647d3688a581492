// SPDX-License-Identifier: GPL-2.0-or-later
/* What `cyclictest --spike` prints. */
#include <fnmatch.h>

#include "client/stalls/spike_line.h"

/* Reads the label, and the count after it. */
static bool take_labelled(const char **line, const char *label, uint64_t *ret)
{
	const char *number = after_prefix(*line + strspn(*line, ": "), label);
	char *end;

	if (!number)
		return false;
	*ret = strtoull(number, &end, 10);
	*line = end;
	return end != number && *ret < INT64_MAX / NSEC_PER_USEC;
}

/* "T: 0 Spike:      41: TS:   5021300417", in microseconds. TS is when the thread woke, late. */
bool spike_from_cyclictest(const char *line, struct spike *ret)
{
	uint64_t thread, late_usec, woke_usec;

	if (!take_labelled(&line, "T:", &thread) || !take_labelled(&line, "Spike:", &late_usec) ||
	    !take_labelled(&line, "TS:", &woke_usec) || *line || late_usec > woke_usec || thread >= CPUS_MAX)
		return false;
	*ret = (struct spike){ { (woke_usec - late_usec) * NSEC_PER_USEC, NSEC_PER_USEC },
			       late_usec * NSEC_PER_USEC,
			       (unsigned int)thread };
	return true;
}

bool spike_is_cyclictest_status(const char *line)
{
	static const char *const patterns[] = { "*T:*(*) P:*", "*policy: *loadavg: *", "spikes = *",
						"WARN: *", "\033\\[*[AB]" };

	FOREACH (pattern, patterns)
		if (fnmatch(*pattern, line, 0) == 0)
			return true;
	return false;
}
