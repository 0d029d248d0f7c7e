/* SPDX-License-Identifier: GPL-2.0-only */
#include "early_end.h"

#include "fio_compat.h"

static struct {
	bool is_on;
	uint64_t tick_ms, most_ms, least_ramp_ms, least_ios;
} terms;

static struct {
	/* From the first I/O. */
	uint64_t start_ms, tick_start_ms, ios;
	double rates[MOST_TICKS];
	unsigned ticks;
	bool has_settled;
} ramp;

static struct {
	uint64_t start_ms;
	struct latencies so_far[MOST_TICKS + 1];
	unsigned ticks;
	bool has_ended;
} measurement;

static void fio_init read_terms(void)
{
	uint64_t *numbers[] = {&terms.tick_ms, &terms.most_ms, &terms.least_ramp_ms,
			       &terms.least_ios};
	char *text = getenv("RPMABENCH_EARLY_END");

	for (unsigned i = 0; text && i < FIO_ARRAY_SIZE(numbers); i++)
		*numbers[i] = strtoull(text + (*text == ','), &text, 10);
	terms.is_on = terms.tick_ms > 0;
}

static uint64_t issued_ios(void)
{
	struct thread_data *td;
	uint64_t ios = 0;

	RB_FOR_EACH_JOB (td, i)
		ios += td->io_issues[DDIR_READ] + td->io_issues[DDIR_WRITE];
	return ios;
}

void early_end_ramping(uint64_t now_ms)
{
	struct thread_data *td;
	uint64_t ios = issued_ios();

	/* fio counts from 0 again when its own ramp has ended. */
	if (!terms.is_on || !ios || ios < ramp.ios || ramp.has_settled || ramp.ticks == MOST_TICKS)
		return;
	if (ramp.start_ms && now_ms < ramp.tick_start_ms + terms.tick_ms)
		return;
	if (ramp.start_ms)
		ramp.rates[ramp.ticks++] =
			(double)(ios - ramp.ios) / (double)(now_ms - ramp.tick_start_ms);
	else
		ramp.start_ms = now_ms;
	ramp.tick_start_ms = now_ms;
	ramp.ios = ios;
	if (now_ms - ramp.start_ms < terms.least_ramp_ms || !has_settled(ramp.rates, ramp.ticks))
		return;
	ramp.has_settled = true;
	RB_FOR_EACH_JOB (td, i)
		td->o.ramp_time = min(td->o.ramp_time, 1ULL);
}

static void begin_measuring(uint64_t now_ms)
{
	measurement.start_ms = now_ms;
	if (ramp.ticks)
		dprintf(STDERR_FILENO, "@fact ramp_ms %" PRIu64 "\n", now_ms - ramp.start_ms);
	else
		ramp.start_ms = now_ms;
}

/* A ramp of a set length is not judged. The measurement can overrule the ramp either way. */
static bool had_settled(bool was_steady)
{
	bool after_ramp = ramp.has_settled || terms.least_ramp_ms;

	return was_steady || (after_ramp && !has_drifted(measurement.so_far, measurement.ticks));
}

/* Not at once: at an offered load, the engines must see the end before they are past it. */
static void end_jobs(uint64_t now_ms, bool was_steady)
{
	unsigned long long runtime_us = (now_ms - measurement.start_ms + terms.tick_ms) * 1000;
	struct thread_data *td;

	measurement.has_ended = true;
	dprintf(STDERR_FILENO, "@fact settled %s\n@fact steady %s\n",
		had_settled(was_steady) ? "yes" : "no", was_steady ? "yes" : "no");
	RB_FOR_EACH_JOB (td, i)
		td->o.timeout = min(td->o.timeout, runtime_us);
}

static bool has_enough_ios(const struct latencies *so_far)
{
	uint64_t ios = 0;

	for (unsigned slot = 0; slot < LATENCY_SLOTS; slot++)
		ios += so_far->counts[slot];
	return ios >= terms.least_ios;
}

static uint64_t next_tick_ms(void)
{
	return measurement.start_ms + (measurement.ticks + 1) * terms.tick_ms;
}

uint64_t early_end_measuring(uint64_t now_ms, const struct latencies *so_far)
{
	if (!terms.is_on || measurement.has_ended)
		return UINT64_MAX;
	if (!measurement.start_ms)
		begin_measuring(now_ms);
	if (now_ms < next_tick_ms())
		return next_tick_ms();
	measurement.so_far[++measurement.ticks] = *so_far;
	bool steady = is_steady(measurement.so_far, measurement.ticks);
	bool is_last = now_ms + 2 * terms.tick_ms > ramp.start_ms + terms.most_ms ||
		       measurement.ticks == MOST_TICKS;

	if (is_last || (steady && has_enough_ios(so_far)))
		end_jobs(now_ms, steady);
	return next_tick_ms();
}
