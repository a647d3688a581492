// SPDX-License-Identifier: GPL-2.0-or-later
/* The report's pictures, as inline SVG. */
#pragma once

#include "client/export/export.h"

/* `timeline` is a Histogram of time by cpu, and `cpus` the answer of Cpus. */
void chart_heat_map(struct exporter *exporter, json_object *timeline, json_object *cpus);
/* `histogram` is a Histogram of stolen, delay or gap. */
void chart_histogram(struct exporter *exporter, json_object *histogram);
