// SPDX-License-Identifier: GPL-2.0-or-later
#include "client/screen/paint.h"

#include <langinfo.h>
#include <stdarg.h>
#include <wchar.h>

static const struct look {
	/* -1 is the terminal's own. */
	short colour;
	attr_t with_colour, without;
} looks[] = {
	[STYLE_PLAIN] = { -1, A_NORMAL, A_NORMAL },
	[STYLE_STRONG] = { -1, A_BOLD, A_BOLD },
	[STYLE_FAINT] = { -1, A_DIM, A_DIM },
	[STYLE_BAR] = { COLOR_CYAN, A_NORMAL, A_NORMAL },
	[STYLE_SELECTED] = { -1, A_REVERSE, A_REVERSE },
	[STYLE_HEADING] = { -1, A_BOLD | A_UNDERLINE, A_BOLD | A_UNDERLINE },
	[STYLE_GOOD] = { COLOR_GREEN, A_NORMAL, A_NORMAL },
	[STYLE_DOUBTFUL] = { COLOR_YELLOW, A_BOLD, A_BOLD },
	[STYLE_BAD] = { COLOR_RED, A_BOLD, A_BOLD },
};

static bool has_colour;

/* One character of a text, as it is shown. */
struct glyph {
	size_t length;
	int width;
	char text[8];
};

void paint_start(void)
{
	const char *no_colour = getenv("NO_COLOR");

	has_colour = !(no_colour && *no_colour) && has_colors() && start_color() == OK &&
		     use_default_colors() == OK;
	for (short style = 1; has_colour && style < (short)ARRAY_SIZE(looks); style++)
		init_pair(style, looks[style].colour, -1);
}

bool paint_has_unicode(void)
{
	return streq(nl_langinfo(CODESET), "UTF-8");
}

bool paint_has_colour(void)
{
	return has_colour;
}

static void use_style(enum style style)
{
	const struct look *look = &looks[style];

	(void)attr_set(has_colour ? look->with_colour : look->without, (short)(has_colour ? style : 0), NULL);
}

static struct glyph read_glyph(const char *text)
{
	struct glyph glyph = { 0 };
	wchar_t character;

	if ((unsigned char)*text < 0x80 || paint_has_unicode()) {
		glyph.length = mbrtowc(&character, text, strnlen(text, 4), &(mbstate_t){ 0 });
		if (glyph.length <= 4 && (glyph.width = wcwidth(character)) >= 0) {
			memcpy(glyph.text, text, glyph.length);
			return glyph;
		}
	}
	glyph.length = 1;
	glyph.width = snprintf(glyph.text, sizeof(glyph.text), "\\x%02x", (unsigned char)*text);
	return glyph;
}

int paint_width(const char *text)
{
	int width = 0;

	for (struct glyph glyph; *text; text += glyph.length) {
		glyph = read_glyph(text);
		width += glyph.width;
	}
	return width;
}

int paint(int y, int x, int room, enum style style, const char *text)
{
	int end = MIN(x + room, COLS);

	if (x >= end || move(y, x) == ERR)
		return x;

	bool is_cut = x + paint_width(text) > end;

	use_style(style);
	for (struct glyph glyph; *text; text += glyph.length, x += glyph.width) {
		glyph = read_glyph(text);
		if (x + glyph.width > end - is_cut)
			break;
		addstr(glyph.text);
	}
	if (is_cut)
		addstr(paint_has_unicode() ? "\u2026" : "~");
	return x + is_cut;
}

int paint_format(int y, int x, enum style style, const char *format, ...)
{
	va_list arguments;

	va_start(arguments, format);
	AUTO(string) text = xvasprintf(format, arguments);
	va_end(arguments);
	return paint(y, x, COLS, style, text);
}

void paint_right(int y, int end, enum style style, const char *text)
{
	paint(y, MAX(0, end - paint_width(text)), COLS, style, text);
}

void paint_fill(int y, enum style style)
{
	paint_format(y, 0, style, "%*s", COLS, "");
}

size_t paint_wrap(const char *text, int room)
{
	size_t length = 0, words = 0;

	while (text[length]) {
		struct glyph glyph = read_glyph(text + length);

		if (text[length] == ' ')
			words = length;
		if ((room -= glyph.width) < 0 && length > 0)
			return words ?: length;
		length += glyph.length;
	}
	return length;
}
