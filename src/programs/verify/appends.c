/* SPDX-License-Identifier: BSD-3-Clause */
/* Appends: a log that wraps, in which each record follows from its number. */
#include "verify.h"

#include <stdlib.h>

static uint64_t records_in_a_segment(const struct trial *trial)
{
	return rb_log_segment_bytes(rb_client_size_bytes(trial->client)) / RECORD_BYTES;
}

/* The cut comes only after a wrap. */
static uint64_t start(struct trial *trial)
{
	if (rb_client_start_log(trial->client))
		errx(1, "%s", rb_client_error(trial->client)->text);
	return (RB_LOG_SEGMENTS + 1) * RB_MAX(records_in_a_segment(trial), 1);
}

static bool issue(struct trial *trial, unsigned buffer)
{
	make_record(trial->ledger, trial->buffers[buffer], ++trial->ledger->issued);
	rb_client_append(trial->client, trial->buffers[buffer], RECORD_BYTES,
			 trial->buffers[buffer]);
	return true;
}

struct tally {
	const struct ledger *ledger;
	uint64_t first;	 /* the oldest record that must be there */
	uint8_t *copies; /* for each from there to the last acknowledged, how many are whole */
	uint64_t previous, torn;
};

static void visit(void *context, const struct rb_record *record)
{
	struct tally *tally = context;
	uint64_t sequence = record->sequence;
	bool follows = !tally->previous || sequence == tally->previous + 1;
	uint8_t expected[RECORD_BYTES];

	tally->previous = sequence;
	make_record(tally->ledger, expected, sequence);
	if (!follows || sequence > tally->ledger->issued ||
	    record->bytes != RECORD_BYTES - RB_RECORD_HEADER_BYTES ||
	    memcmp(record->data, expected + RB_RECORD_HEADER_BYTES, record->bytes) != 0)
		tally->torn++;
	else if (sequence >= tally->first && sequence <= tally->ledger->acknowledged)
		tally->copies[sequence - tally->first]++;
}

/* A log keeps the segment of the newest record that was sent, and all but one of the others. */
static uint64_t oldest_kept(const struct trial *trial)
{
	uint64_t in_a_segment = RB_MAX(records_in_a_segment(trial), 1);
	uint64_t used = rb_round_up(trial->ledger->issued, in_a_segment);
	uint64_t kept = (RB_LOG_SEGMENTS - 1) * in_a_segment;

	return used > kept ? used - kept + 1 : 1;
}

static struct findings check(const struct trial *trial)
{
	struct tally tally = {.ledger = trial->ledger, .first = oldest_kept(trial)};
	uint64_t end = trial->ledger->acknowledged + 1;
	struct findings findings = {.checked = end - RB_MIN(tally.first, end)};

	tally.copies = calloc(findings.checked + 1, 1);
	if (!tally.copies)
		errx(1, "out of memory");
	for (unsigned i = 0; i < trial->targets; i++) {
		struct rb_error error = {0};

		/* A tail that covers a bad record counts as a tear. A missing log lacks all. */
		tally.previous = 0;
		if (rb_log_recover(trial->images[i].data, trial->images[i].bytes, visit, &tally,
				   &error) &&
		    error.code == EBADMSG)
			tally.torn++;
	}
	for (uint64_t i = 0; i < findings.checked; i++)
		findings.lost += tally.copies[i] < trial->quorum;
	findings.torn = tally.torn;
	free(tally.copies);
	return findings;
}

const struct workload appends = {.start = start, .issue = issue, .check = check};
