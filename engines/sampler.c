/* SPDX-License-Identifier: GPL-2.0-only */
#include "sampler.h"

#define SUB_BUCKETS (1U << RB_BUCKET_BITS)
#define FEWEST_SPANS 30 /* for a waiting share that means something */
#define LINE_BYTES 900	/* one write to a pipe keeps a line whole, and fio's log takes this much */

/*
 * The gaps are random, so that no rhythm of the job's can hide from the sample. A deep queue has
 * longer ones, as each of its samples is watched for longer.
 */
static void choose_gap(struct rb_sampler *sampler)
{
	unsigned mean_ios = 128 + 8 * sampler->td->o.iodepth;

	sampler->ios_left = (int)(mean_ios / 2 + rb_mix64(sampler->random++) % mean_ios);
}

void rb_sampler_init(struct rb_sampler *sampler, struct thread_data *td)
{
	sampler->td = td;
	sampler->random = (uint64_t)td->thread_number << 48;
	choose_gap(sampler);
}

static uint64_t middle_ns(unsigned bucket)
{
	unsigned shift = bucket < SUB_BUCKETS ? 0 : bucket / SUB_BUCKETS - 1;

	return ((uint64_t)(bucket - shift * SUB_BUCKETS) << shift) + (UINT64_C(1) << shift) / 2;
}

static void record(struct rb_sampler *sampler, uint64_t latency_ns)
{
	sampler->counts[rb_bucket_of(latency_ns, RB_BUCKET_BITS)]++;
	sampler->sum_ns += latency_ns;
	sampler->ios++;
}

/* A doorbell is picked in proportion to its I/Os, so its span weighs that much less. */
static void close_span(struct rb_sampler *sampler)
{
	sampler->total_ns += (rb_now_ns() - sampler->span_start_ns) / sampler->span_ios;
	sampler->wait_ns += sampler->span_wait_ns / sampler->span_ios;
	sampler->spans++;
	sampler->span_ios = 0;
	sampler->is_active = sampler->watched;
}

/* Whether this doorbell is one to time. The caller then reads the clock, as late as it can. */
static bool open_span(struct rb_sampler *sampler, unsigned ios)
{
	bool was_open = sampler->span_ios;

	if (was_open)
		close_span(sampler);
	if (was_open || rb_in_ramp(sampler->td)) {
		choose_gap(sampler);
		return false;
	}
	sampler->ios_left = 1;
	sampler->span_ios = ios;
	sampler->span_wait_ns = 0;
	sampler->is_active = true;
	return true;
}

/* The first of two I/Os gives the span, and warms this path for the second, which is the sample. */
RB_OUT_OF_LINE RB_FLAT int rb_sampler_execute(struct rb_sampler *sampler, struct rb_client *client,
					      struct io_u *io_u)
{
	bool is_second = sampler->span_ios, is_first = open_span(sampler, 1);
	uint64_t start_ns = rb_now_ns();
	int result = rb_client_execute(client, (enum rb_io)io_u->ddir, io_u->xfer_buf, io_u->offset,
				       io_u->xfer_buflen);
	uint64_t latency_ns = rb_now_ns() - start_ns;

	if (is_first) {
		sampler->span_start_ns = start_ns;
		sampler->span_wait_ns = latency_ns;
	}
	if (is_second && !result)
		record(sampler, latency_ns);
	return result;
}

RB_OUT_OF_LINE void rb_sampler_submit(struct rb_sampler *sampler, struct rb_client *client,
				      struct io_u *const *queued, unsigned count)
{
	const struct io_u *picked = queued[(int)count - 1 + sampler->ios_left];

	if (open_span(sampler, count)) {
		sampler->span_start_ns = rb_now_ns();
		if (!sampler->watched && ddir_rw(picked->ddir)) {
			sampler->watched = picked;
			sampler->doorbell_ns = sampler->span_start_ns;
		}
	}
	rb_client_submit(client);
}

static void look_for_watched(struct rb_sampler *sampler, void *const *events, int count)
{
	for (int i = 0; i < count; i++) {
		if (events[i] != sampler->watched)
			continue;
		record(sampler, rb_now_ns() - sampler->doorbell_ns);
		sampler->watched = NULL;
		sampler->is_active = sampler->span_ios;
	}
}

/* Takes what is ready. If nothing is, and the caller needs more, that is a wait. */
static int reap_some(struct rb_sampler *sampler, struct rb_client *client, void **events,
		     bool needs_one, unsigned max)
{
	if (!sampler->span_ios) {
		int count = rb_client_reap(client, events, needs_one, max);

		look_for_watched(sampler, events, count);
		return count;
	}
	int count = rb_client_reap(client, events, 0, max);
	uint64_t idle_since_ns = 0;

	if (!count && needs_one) {
		idle_since_ns = rb_now_ns();
		count = rb_client_reap(client, events, 1, max);
	}
	look_for_watched(sampler, events, count);
	if (idle_since_ns)
		sampler->span_wait_ns += rb_now_ns() - idle_since_ns;
	return count;
}

/* Step by step, so that the watched I/O is not timed by the last of its batch. */
RB_OUT_OF_LINE int rb_sampler_reap(struct rb_sampler *sampler, struct rb_client *client,
				   void **events, unsigned min, unsigned max)
{
	unsigned taken = 0;
	int count;

	do {
		count = reap_some(sampler, client, events + taken, taken < min, max - taken);
		/* A failure stays, so the next call reports it. */
		if (count < 0)
			return taken ? (int)taken : -1;
		taken += (unsigned)count;
	} while (count && taken < min);
	return (int)taken;
}

int rb_sampler_await(struct rb_sampler *sampler, struct rb_client *client, uint64_t timeout_ns)
{
	if (!sampler->span_ios || !timeout_ns)
		return rb_client_await(client, timeout_ns);
	uint64_t start_ns = rb_now_ns();
	int ready = rb_client_await(client, timeout_ns);

	sampler->span_wait_ns += rb_now_ns() - start_ns;
	return ready;
}

/* Where fio itself pauses a job, the engine cannot tell those pauses from work. */
static bool knows_waiting(const struct rb_sampler *sampler)
{
	return sampler->spans >= FEWEST_SPANS && !rb_engine_is_paced_by_fio(sampler->td);
}

static void mark(const struct rb_sampler *sampler)
{
	char line[RB_MARK_BYTES];
	int head = snprintf(line, sizeof(line), "@sample wire job=%u", sampler->td->thread_number);
	int length = head;

	if (knows_waiting(sampler))
		length += sprintf(line + length, " wait_ns=%" PRIu64 " total_ns=%" PRIu64,
				  sampler->wait_ns, sampler->total_ns);
	length += sprintf(line + length, " sum_ns=%" PRIu64, sampler->sum_ns);
	for (unsigned bucket = 0; bucket < RB_BUCKETS; bucket++) {
		if (!sampler->counts[bucket])
			continue;
		if (length > LINE_BYTES) {
			rb_engine_tell("%s\n", line);
			length = head;
		}
		length += sprintf(line + length, " %" PRIu64 "=%" PRIu64, middle_ns(bucket),
				  sampler->counts[bucket]);
	}
	rb_engine_tell("%s\n", line);
}

static uint64_t percentile_ns(const struct rb_sampler *sampler, unsigned percent)
{
	uint64_t below = 0;
	unsigned bucket = 0;

	while ((below + sampler->counts[bucket]) * 100 < sampler->ios * percent)
		below += sampler->counts[bucket++];
	return middle_ns(bucket);
}

static void say(const struct rb_sampler *sampler)
{
	char waiting[40] = "";

	if (knows_waiting(sampler))
		snprintf(waiting, sizeof(waiting), ", \"wait_pct\": %.1f",
			 100 * (double)sampler->wait_ns / (double)sampler->total_ns);
	rb_engine_say(sampler->td,
		      "wire {\"ios\": %" PRIu64 ", \"mean_ns\": %" PRIu64 ", \"p50_ns\": %" PRIu64
		      ", \"p99_ns\": %" PRIu64 "%s}",
		      sampler->ios, sampler->sum_ns / sampler->ios, percentile_ns(sampler, 50),
		      percentile_ns(sampler, 99), waiting);
}

void rb_sampler_report(const struct rb_sampler *sampler)
{
	if (!sampler->ios)
		return;
	const struct rb_options *options = sampler->td->eo;

	mark(sampler);
	if (options->counters)
		say(sampler);
}
