/* SPDX-License-Identifier: BSD-3-Clause */
/* Plain writes: records that overwrite each other at random places. */
#include "verify.h"

#define WARM_UP_RECORDS 64

static struct place *in_flight[DEPTH];

static uint64_t count_places(const struct trial *trial)
{
	return RB_MIN(rb_client_size_bytes(trial->client) / RECORD_BYTES, MAX_PLACES);
}

static uint64_t start(struct trial *trial)
{
	if (!count_places(trial))
		errx(1, "the server's range is under one record; raise its size");
	return WARM_UP_RECORDS;
}

static bool issue(struct trial *trial, unsigned buffer)
{
	static uint64_t draws;
	uint64_t index = rb_mix64(trial->ledger->run + draws++) % count_places(trial);
	struct place *place = &trial->ledger->places[index];

	if (place->issued != place->acknowledged)
		return false;
	in_flight[buffer] = place;
	make_record(trial->ledger, trial->buffers[buffer], index << 32 | ++place->issued);
	rb_client_queue(trial->client, RB_WRITE, trial->buffers[buffer], index * RECORD_BYTES,
			RECORD_BYTES, trial->buffers[buffer]);
	return true;
}

static void acknowledge(struct trial *trial, unsigned buffer)
{
	(void)trial;
	in_flight[buffer]->acknowledged = in_flight[buffer]->issued;
}

/* From the best to the worst. */
enum verdict { INTACT, OVERWRITE_CUT_SHORT, TORN, LOST, VERDICTS };

static enum verdict judge(const uint8_t *found, const uint8_t *promised, const uint8_t *next)
{
	size_t explained = 0, whole_words = 0;

	if (!memcmp(found, promised, RECORD_BYTES) || !memcmp(found, next, RECORD_BYTES))
		return INTACT;
	for (size_t at = 0; at < RECORD_BYTES; at++) {
		explained += found[at] == promised[at] || found[at] == next[at];
		whole_words += at % 8 == 0 && (!memcmp(found + at, promised + at, 8) ||
					       !memcmp(found + at, next + at, 8));
	}
	return explained == RECORD_BYTES ? OVERWRITE_CUT_SHORT : whole_words ? TORN : LOST;
}

/* The best verdict that a quorum of the targets reaches. */
static enum verdict judge_place(const struct trial *trial, uint64_t index)
{
	const struct place *place = &trial->ledger->places[index];
	uint8_t promised[RECORD_BYTES], next[RECORD_BYTES];
	unsigned counts[VERDICTS] = {0}, reached = 0;

	make_record(trial->ledger, promised, index << 32 | place->acknowledged);
	make_record(trial->ledger, next, index << 32 | place->issued);
	for (unsigned i = 0; i < trial->targets; i++)
		counts[judge(trial->images[i].data + index * RECORD_BYTES, promised, next)]++;
	for (enum verdict verdict = INTACT; verdict < LOST; verdict++) {
		reached += counts[verdict];
		if (reached >= trial->quorum)
			return verdict == TORN && trial->targets > 1 ? LOST : verdict;
	}
	return LOST;
}

static struct findings check(const struct trial *trial)
{
	uint64_t counts[VERDICTS] = {0}, checked = 0;

	for (uint64_t index = 0; index < count_places(trial); index++) {
		if (!trial->ledger->places[index].acknowledged)
			continue;
		counts[judge_place(trial, index)]++;
		checked++;
	}
	return (struct findings){checked, counts[LOST], counts[TORN], counts[OVERWRITE_CUT_SHORT]};
}

const struct workload plain_writes = {start, issue, acknowledge, check};
