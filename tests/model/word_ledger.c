/* SPDX-License-Identifier: BSD-3-Clause */
/* Plain writes of whole words. Each word holds its own place, and the number of its write. */
#include "failover.h"

#include <string.h>

#define MOST_WORDS (SIM_MAX_REGION_BYTES / RB_WORD_BYTES)
#define LONGEST_WORDS 24

struct word {
	uint32_t place, number;
};

static struct {
	struct {
		unsigned first, words;
	} writes[MAX_IOS + 1];
	unsigned count, words;
	unsigned promised[MOST_WORDS];
	unsigned found[SIM_TARGETS][MOST_WORDS];
	unsigned best[SIM_TARGETS][MOST_WORDS]; /* the newest that a target has ever had */
} ledger;

static void configure(struct rb_client_config *client, struct sim_config *hosts)
{
	(void)client;
	memset(&ledger, 0, sizeof(ledger));
	ledger.words = 2 * LONGEST_WORDS + sim_random(sim_random(2) ? 64 : 400);
	hosts->region_bytes = ledger.words * RB_WORD_BYTES;
}

static unsigned queue(void *buffer)
{
	unsigned number = ++ledger.count;
	unsigned words = 1 + sim_random(LONGEST_WORDS),
		 first = sim_random(ledger.words - words + 1);

	ledger.writes[number].first = first;
	ledger.writes[number].words = words;
	for (unsigned i = 0; i < words; i++)
		memcpy((char *)buffer + (size_t)i * RB_WORD_BYTES,
		       &(struct word){first + i, number}, RB_WORD_BYTES);
	int result = rb_client_queue(sim.client, RB_WRITE, buffer, (uint64_t)first * RB_WORD_BYTES,
				     (uint64_t)words * RB_WORD_BYTES, buffer);

	return result ? 0 : number;
}

static void complete(unsigned number)
{
	unsigned *promised = &ledger.promised[ledger.writes[number].first];

	for (unsigned i = 0; i < ledger.writes[number].words; i++)
		promised[i] = RB_MAX(promised[i], number);
}

static void inspect(unsigned target)
{
	const uint8_t *image = sim_durable_image(target);

	for (unsigned place = 0; place < ledger.words; place++) {
		struct word word;

		memcpy(&word, image + (size_t)place * RB_WORD_BYTES, RB_WORD_BYTES);
		if (word.number && (word.place != place || word.number > ledger.count))
			fail("a word holds what nobody wrote there");
		ledger.found[target][place] = word.number;
		ledger.best[target][place] = RB_MAX(ledger.best[target][place], word.number);
	}
}

/* A target that lost its memory is one of the losses that the quorum is there for. */
static void check(unsigned copies)
{
	for (unsigned place = 0; place < ledger.words; place++) {
		unsigned holders = 0, excused = 0, promised = ledger.promised[place];

		for (unsigned i = 0; i < sim.config.targets; i++) {
			if (ledger.found[i][place] >= promised)
				holders++;
			else if (is_refilling(i) && ledger.best[i][place] >= promised)
				excused++;
		}
		if (!holders || holders + excused < copies)
			fail("a write that was reported durable is lost");
	}
}

static void check_whole(unsigned copies)
{
	unsigned holders = 0;

	for (unsigned i = 0; i < sim.config.targets; i++)
		holders += memcmp(ledger.found[i], ledger.promised, sizeof(ledger.promised)) == 0;
	if (holders < copies)
		fail("a target that is said to have caught up lacks a write");
}

const struct ledger word_ledger = {configure, NULL, queue, complete, inspect, check, check_whole};
