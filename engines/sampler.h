/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * Times a random sample of a client's I/Os from the doorbell to the completion. It also times the
 * span from each such doorbell to the next one, and how much of that span the client only waited.
 */
#ifndef RB_SAMPLER_H
#define RB_SAMPLER_H

#include "glue.h"

#define RB_BUCKET_BITS 7 /* for each doubling of the latency */
#define RB_BUCKETS ((64 - RB_BUCKET_BITS + 1) << RB_BUCKET_BITS)

/* In a histogram with 1 << bits buckets for each doubling. fio's own are laid out alike. */
static inline unsigned rb_bucket_of(uint64_t ns, unsigned bits)
{
	unsigned shift = 63 - bits - (unsigned)__builtin_clzll(ns | 1U << bits);

	return (shift << bits) + (unsigned)(ns >> shift);
}

struct rb_sampler {
	int ios_left;	/* until a span opens or closes */
	bool is_active; /* a span is open or an I/O is watched, so reaping must go through here */
	struct thread_data *td;
	uint64_t random;

	const struct io_u *watched;
	uint64_t doorbell_ns;
	unsigned span_ios; /* those of the open span's doorbell, or 0 if none is open */
	uint64_t span_start_ns, span_wait_ns;

	uint64_t spans, wait_ns, total_ns;
	uint64_t ios, sum_ns, counts[RB_BUCKETS];
};

void rb_sampler_init(struct rb_sampler *sampler, struct thread_data *td);

/* Counts the I/Os of a doorbell. This is all that most of them pay. */
static inline bool rb_sampler_is_due(struct rb_sampler *sampler, unsigned ios)
{
	sampler->ios_left -= (int)ios;
	return RB_UNLIKELY(sampler->ios_left <= 0);
}

/* These stand in for the client's calls: the first two when due, and the third while active. */
int rb_sampler_execute(struct rb_sampler *sampler, struct rb_client *client, struct io_u *io_u);
void rb_sampler_submit(struct rb_sampler *sampler, struct rb_client *client,
		       struct io_u *const *queued, unsigned count);
int rb_sampler_reap(struct rb_sampler *sampler, struct rb_client *client, void **events,
		    unsigned min, unsigned max);
int rb_sampler_await(struct rb_sampler *sampler, struct rb_client *client, uint64_t timeout_ns);

/* Tells the runner, and with counters=1 the user. */
void rb_sampler_report(const struct rb_sampler *sampler);

#endif
