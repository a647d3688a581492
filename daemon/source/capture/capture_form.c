// SPDX-License-Identifier: GPL-2.0-or-later
#include "daemon/source/capture/capture_form.h"

#include "common/base/text.h"

void capture_note_held(struct capture *capture, struct bytes name)
{
	char text[64];

	if (capture->n_held == ARRAY_SIZE(capture->held))
		return;
	text_escape(text, sizeof(text), name.data, name.size);
	for (size_t i = 0; i < capture->n_held; i++)
		if (streq(capture->held[i], text))
			return;
	capture->held[capture->n_held++] = xstrdup(text);
}

int capture_lacks_ipi_events(const struct capture *capture, struct error *error)
{
	AUTO(string) held = NULL;

	if (capture->first_unreadable_line)
		return fail(error, -EBADMSG,
			    "%s:%" PRIu64
			    ": this looks like an event, but is cut or garbled, as is each that could show a "
			    "hit; or one of the trace options verbose and nofuncgraph-cpu was on",
			    capture->path, capture->first_unreadable_line);
	for (size_t i = 0; i < capture->n_held; i++)
		append(&held, "%s%s", i ? ", " : ", and no other that shows an interruption: it has ",
		       capture->held[i]);
	return fail(error, -ENODATA, "%s holds no IPI event%s%s; record with: " RECORD_COMMAND, capture->path,
		    held ?: "", capture->n_held == ARRAY_SIZE(capture->held) ? " and perhaps more" : "");
}
