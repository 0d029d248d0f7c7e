/* SPDX-License-Identifier: BSD-3-Clause */
#include "schedule.h"

#include "../base/base.h"

#include <ctype.h>
#include <math.h>
#include <stdlib.h>
#include <strings.h>

#define LOWEST_RATE 0.001
#define HIGHEST_RATE 1e9

int rb_schedule_parse_rate(const char *text, double *per_second, struct rb_error *error)
{
	char *suffix;
	double number = strtod(text, &suffix);
	double unit = strcasecmp(suffix, "k") == 0 ? 1e3 : strcasecmp(suffix, "m") == 0 ? 1e6 : 1;
	double rate = number * unit;
	/* By its first character, since fio compiles with -ffast-math, which cannot tell a NaN. */
	bool is_number = (isdigit((unsigned char)*text) || *text == '.') && suffix != text &&
			 (!*suffix || unit > 1);

	if (!is_number || (rate > 0 && rate < LOWEST_RATE) || rate > HIGHEST_RATE)
		return RB_FAIL(
			error, EINVAL,
			"arrival_rate is '%s'; give I/Os a second, from 0.001 to 1000M, as in "
			"2500, 0.5 or 200k",
			text);
	*per_second = rate;
	return 0;
}

struct rb_schedule rb_schedule_new(double per_second, enum rb_spacing spacing, uint64_t seed)
{
	return (struct rb_schedule){
		.mean_gap_ns = 1e9 / per_second, .spacing = spacing, .random = rb_mix64(seed)};
}

/* Above 0, and at most 1. */
static double draw(struct rb_schedule *schedule)
{
	return (double)((rb_mix64(schedule->random++) >> 11) + 1) * 0x1p-53;
}

static void move_on(struct rb_schedule *schedule, double mean_gaps)
{
	double gap_ns = schedule->fraction_ns + mean_gaps * schedule->mean_gap_ns;
	uint64_t whole_ns = (uint64_t)gap_ns;

	schedule->due_ns += whole_ns;
	schedule->fraction_ns = gap_ns - (double)whole_ns;
}

void rb_schedule_start(struct rb_schedule *schedule, uint64_t now_ns)
{
	schedule->due_ns = now_ns;
	if (schedule->spacing == RB_UNIFORM)
		move_on(schedule, draw(schedule));
	else
		rb_schedule_advance(schedule);
}

void rb_schedule_advance(struct rb_schedule *schedule)
{
	move_on(schedule, schedule->spacing == RB_UNIFORM ? 1 : -log(draw(schedule)));
}

uint64_t rb_schedule_backlog(const struct rb_schedule *schedule, uint64_t now_ns)
{
	if (now_ns <= schedule->due_ns)
		return 0;
	return 1 + (uint64_t)((double)(now_ns - schedule->due_ns) / schedule->mean_gap_ns);
}
