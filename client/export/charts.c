// SPDX-License-Identifier: GPL-2.0-or-later
#include "client/export/charts.h"

#include "client/export/markup.h"
#include "common/base/cpuset.h"
#include "common/query/query.h"

#define MAP_WIDTH 1000.0
#define MAP_LEFT 70.0
#define MAP_RIGHT 84.0
#define MAP_HEIGHT 512.0
#define ROW_HEIGHT_MIN 4.0
#define ROW_HEIGHT_MAX 28.0
#define LABEL_HEIGHT 14.0
#define COUNT_LABEL_WIDTH 60.0
#define TIME_LABEL_WIDTH 110.0
/* As many as the style sheet has. */
#define N_SHADES 6

#define BINS_WIDTH 300.0
#define BINS_HEIGHT 100.0

struct heat_map {
	struct exporter *exporter;
	struct cpuset cpus, isolated;
	uint64_t since_usec, until_usec, interval_usec;
	/* Each shade's least count, rising; the unused ones are 0. */
	uint64_t shade_from[N_SHADES];
	double row_height, height;
	struct {
		unsigned int place;
		uint64_t hits;
		bool is_known;
	} rows[CPUS_MAX];
};

/* Powers of the smallest round base that reaches the highest count. */
static void choose_shades(struct heat_map *map, uint64_t highest)
{
	static const uint64_t bases[] = { 2, 4, 10, 100, 1000 };

	FOREACH (base, bases) {
		uint64_t from = 1;

		FOREACH (shade, map->shade_from) {
			*shade = from <= highest ? from : 0;
			from *= *base;
		}
		if (from > highest)
			return;
	}
}

static uint64_t shade_of(const struct heat_map *map, uint64_t count)
{
	uint64_t shade = 0;

	FOREACH (from, map->shade_from)
		shade += *from && count >= *from;
	return shade;
}

static double x_of(const struct heat_map *map, uint64_t usec)
{
	return MAP_LEFT + (MAP_WIDTH - MAP_LEFT - MAP_RIGHT) * (double)(usec - map->since_usec) /
				  (double)MAX(map->until_usec - map->since_usec, 1);
}

static unsigned int cpu_of(json_object *row)
{
	return (unsigned int)MIN(json_number(row, "cpu"), CPUS_MAX - 1);
}

static void lay_out(struct heat_map *map, json_object *lanes, json_object *cpus)
{
	unsigned int n_rows = 0;
	uint64_t highest = 0;

	JSON_FOREACH (lane, lanes) {
		cpuset_add(&map->cpus, cpu_of(lane));
		map->rows[cpu_of(lane)].hits = json_number(lane, "count");
		map->rows[cpu_of(lane)].is_known = json_get(lane, "count");
		JSON_FOREACH (count, json_get(lane, "counts"))
			highest = MAX(highest, json_object_get_uint64(count));
	}
	JSON_FOREACH (row, json_get(cpus, "rows"))
		if (json_flag(row, "isolated"))
			cpuset_add(&map->isolated, cpu_of(row));
	CPUSET_FOREACH (cpu, &map->cpus)
		map->rows[cpu].place = n_rows++;
	choose_shades(map, highest);
	map->row_height = MAX(ROW_HEIGHT_MIN, MIN(ROW_HEIGHT_MAX, MAP_HEIGHT / MAX(n_rows, 1)));
	map->height = map->row_height * n_rows;
}

static uint64_t end_of_interval(const struct heat_map *map, uint64_t usec)
{
	return MIN(map->until_usec, usec - usec % map->interval_usec + map->interval_usec);
}

static void draw_cell(const struct heat_map *map, unsigned int cpu, uint64_t usec, uint64_t count, char state)
{
	double x = x_of(map, usec), y = map->rows[cpu].place * map->row_height;
	bool is_tall = map->row_height >= LABEL_HEIGHT;
	double width = MAX(x_of(map, end_of_interval(map, usec)) - x - 1, 2),
	       height = map->row_height - is_tall;
	bool is_known = state != INTERVAL_UNWATCHED, is_partial = state == INTERVAL_INCOMPLETE;

	markup(map->exporter, is_known ? "<rect class=s%n" : "<rect class=unwatched", shade_of(map, count));
	markup(map->exporter, " x=%f y=%f width=%f height=%f><title>CPU %n, %s: ", x, y, width, height,
	       (uint64_t)cpu, format_time(usec, false).text);
	markup(map->exporter, !is_known ? "not watched" : is_partial ? "at least %n" : "%n", count);
	markup(map->exporter, "</title></rect>\n");
	if (is_partial)
		markup(map->exporter, "<rect class=partial x=%f y=%f width=%f height=%f></rect>\n", x, y,
		       width, height);
	if (is_tall && count && width >= COUNT_LABEL_WIDTH)
		markup(map->exporter, "<text class='middle on%n' x=%f y=%f>%n</text>\n", shade_of(map, count),
		       x + width / 2, y + height / 2 + 4, count);
}

static void draw_lane(const struct heat_map *map, json_object *lane)
{
	const char *states = json_text(lane, "states") ?: "";
	uint64_t usec = map->since_usec;

	JSON_FOREACH (count, json_get(lane, "counts"))
		if (*states) {
			draw_cell(map, cpu_of(lane), usec, json_object_get_uint64(count), *states++);
			usec = end_of_interval(map, usec);
		}
}

/* Where rows are too thin for a label each, every 2nd, 4th, ... has one, and the totals are bars. */
static void draw_margins(const struct heat_map *map)
{
	unsigned int step = 1;
	uint64_t most = 1;

	while (step * map->row_height < LABEL_HEIGHT)
		step *= 2;
	CPUSET_FOREACH (cpu, &map->cpus)
		most = MAX(most, map->rows[cpu].hits);
	CPUSET_FOREACH (cpu, &map->cpus) {
		double top = map->rows[cpu].place * map->row_height, baseline = top + map->row_height / 2 + 4;
		uint64_t hits = map->rows[cpu].hits;

		if (map->rows[cpu].place % step == 0)
			markup(map->exporter, "<text class=end x=%f y=%f>CPU %n</text>", MAP_LEFT - 12,
			       baseline, (uint64_t)cpu);
		if (cpuset_has(&map->isolated, cpu))
			markup(map->exporter, "<rect class=isolated x=%f y=%f width=4 height=%f></rect>",
			       MAP_LEFT - 7, top, map->row_height);
		if (step > 1)
			markup(map->exporter,
			       "<rect class=bar x=%f y=%f width=%f height=%f><title>CPU %n: "
			       "%n</title></rect>\n",
			       MAP_WIDTH - MAP_RIGHT + 8, top, (MAP_RIGHT - 8) * (double)hits / (double)most,
			       map->row_height - 1, (uint64_t)cpu, hits);
		else
			markup(map->exporter,
			       map->rows[cpu].is_known ? "<text class=end x=%f y=%f>%n</text>\n"
						       : "<text class=end x=%f y=%f>unknown</text>\n",
			       MAP_WIDTH, baseline, hits);
	}
	markup(map->exporter, "<text class=end x=%f y=-7>Total</text>\n", MAP_WIDTH);
}

/* A date and a time of day go on two lines. */
static void draw_time_axis(const struct heat_map *map)
{
	double free_x = 0;

	for (uint64_t usec = map->since_usec; usec < map->until_usec; usec = end_of_interval(map, usec)) {
		struct label label = format_time(usec, false);
		char *clock = label.text;
		const char *date = strsep(&clock, " ");
		double x = x_of(map, usec);

		if (x < free_x)
			continue;
		free_x = x + TIME_LABEL_WIDTH;
		markup(map->exporter,
		       "<path class=axis d='M%f %fv5'></path><text class=middle x=%f y=%f>%s</text>", x,
		       map->height, x, map->height + 18, date);
		if (clock && map->interval_usec < USEC_PER_DAY)
			markup(map->exporter, "<text class=middle x=%f y=%f>%s</text>", x, map->height + 32,
			       clock);
	}
}

static void draw_legend(const struct heat_map *map)
{
	static const char *const marks[][2] = { { "partial", "partly watched, or events lost" },
						{ "unwatched", "not watched" },
						{ "isolated", "isolated when last seen" } };

	markup(map->exporter, "<p class=legend><span>Hits in %t:</span>", map->interval_usec * NSEC_PER_USEC);
	for (uint64_t shade = 0; shade <= N_SHADES && (!shade || map->shade_from[shade - 1]); shade++)
		markup(map->exporter,
		       "<span><svg><rect class=s%n width=14 height=14></rect></svg>%n%s</span>", shade,
		       shade ? map->shade_from[shade - 1] : 0, shade ? "+" : "");
	FOREACH (mark, marks)
		markup(map->exporter, "<span><svg><rect class=%s width=14 height=14></rect></svg>%s</span>",
		       (*mark)[0], (*mark)[1]);
	markup(map->exporter, "</p>\n");
}

void chart_heat_map(struct exporter *exporter, json_object *timeline, json_object *cpus)
{
	struct heat_map *map = NEW(struct heat_map, 1);
	json_object *lanes = json_get(timeline, "rows");

	map->exporter = exporter;
	map->since_usec = json_number(timeline, "since_usec");
	map->until_usec = json_number(timeline, "until_usec");
	map->interval_usec = MAX(json_number(timeline, "interval_usec"), 1);
	lay_out(map, lanes, cpus);
	markup(exporter,
	       "<figure><svg id=map role=img aria-label='Hits by CPU and time' viewBox='0 -20 %f %f'>\n"
	       "<pattern id=hatch width=6 height=6 patternUnits=userSpaceOnUse patternTransform='rotate(45)'>"
	       "<rect width=6 height=6 fill=#d5d9df></rect><rect width=2 height=6 "
	       "fill=#8b94a1></rect></pattern>\n"
	       "<pattern id=dots width=5 height=5 patternUnits=userSpaceOnUse>"
	       "<circle cx=2.5 cy=2.5 r=1 fill=#1c2430 stroke=#fff stroke-width=.5></circle></pattern>\n",
	       MAP_WIDTH, map->height + 58);
	JSON_FOREACH (lane, lanes)
		draw_lane(map, lane);
	draw_margins(map);
	draw_time_axis(map);
	markup(exporter, "</svg>\n");
	draw_legend(map);
	markup(exporter, "</figure>\n");
	free(map);
}

void chart_histogram(struct exporter *exporter, json_object *histogram)
{
	json_object *bins = json_get(histogram, "rows");
	size_t n_bins = json_length(bins), label_step = howmany(n_bins, 4), place = 0;
	double width = MIN(BINS_WIDTH / (double)MAX(n_bins, 1), BINS_WIDTH / 6);
	uint64_t highest = 1;

	JSON_FOREACH (bin, bins)
		highest = MAX(highest, json_number(bin, "count"));
	markup(exporter,
	       "<svg role=img aria-label='Histogram of %s' viewBox='0 -16 %f %f'><text y=-5>%n</text>"
	       "<path class=grid d='M0 0h%f'></path>",
	       json_text(histogram, "of"), BINS_WIDTH, BINS_HEIGHT + 36, highest, BINS_WIDTH);
	JSON_FOREACH (bin, bins) {
		uint64_t count = json_number(bin, "count"), from = json_number(bin, "from");
		/* One outlier among millions is what one looks for. */
		double height = count ? MAX(2, BINS_HEIGHT * (double)count / (double)highest) : 0;
		double x = width * (double)place;

		markup(exporter,
		       "<rect class=bar x=%f y=%f width=%f height=%f><title>%t to %t: %n</title></rect>\n", x,
		       BINS_HEIGHT - height, width - 1, height, from, json_number(bin, "to"), count);
		if (place++ % label_step == 0 && x < BINS_WIDTH - 50)
			markup(exporter, "<path class=axis d='M%f %fv5'></path><text x=%f y=%f>%t</text>", x,
			       BINS_HEIGHT, x, BINS_HEIGHT + 17, from);
	}
	markup(exporter, "<path class=axis d='M0 %fh%f'></path></svg>\n", BINS_HEIGHT, BINS_WIDTH);
}
