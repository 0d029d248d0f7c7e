/* SPDX-License-Identifier: BSD-3-Clause */
#include "window.h"

#include <math.h>

bool find_window(const struct timeline *lines, size_t count, double warm_up_s,
		 struct window *window)
{
	*window = (struct window){-INFINITY, INFINITY};
	for (size_t i = 0; i < count; i++) {
		if (!lines[i].count)
			return false;
		window->start_s = fmax(window->start_s, lines[i].times_s[0] + warm_up_s);
		window->end_s = fmin(window->end_s, lines[i].times_s[lines[i].count - 1]);
	}
	return count && window->start_s < window->end_s;
}

static double bytes_at(const struct timeline *line, double time_s)
{
	size_t next = 0;

	while (next < line->count && line->times_s[next] < time_s)
		next++;
	if (!next || next == line->count)
		return line->bytes[next ? next - 1 : 0];
	double part = (time_s - line->times_s[next - 1]) /
		      (line->times_s[next] - line->times_s[next - 1]);

	return line->bytes[next - 1] + part * (line->bytes[next] - line->bytes[next - 1]);
}

double rate_in(const struct timeline *line, struct window window)
{
	return (bytes_at(line, window.end_s) - bytes_at(line, window.start_s)) /
	       (window.end_s - window.start_s);
}
