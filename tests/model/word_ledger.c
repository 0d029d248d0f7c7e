/* SPDX-License-Identifier: BSD-3-Clause */
/* Plain writes of whole words. Each word holds its own place, and the number of its write. */
#include "failover.h"

#include <string.h>

#define MOST_WORDS (SIM_MAX_REGION_BYTES / RB_WORD_BYTES)
#define LONGEST_WORDS 24
#define SHORT_QUEUE RB_SERVER_SEND_SIZE
#define BUFFER_WORDS (BUFFER_BYTES / RB_WORD_BYTES)
#define MOST_PARTS (SHORT_QUEUE / RB_MOST_WORK_FOR_A_WRITE)

struct word {
	uint32_t place, number;
};

static struct {
	struct {
		unsigned first, words;
	} writes[MAX_IOS + 1]; /* a sync has no words */
	unsigned count, words;
	unsigned synced; /* with flush=fsync: the newest sync that has completed */
	unsigned promised[MOST_WORDS];
	unsigned found[SIM_TARGETS][MOST_WORDS];
	unsigned best[SIM_TARGETS][MOST_WORDS]; /* the newest that a target has ever had */
} ledger;

static void configure(struct rb_client_config *client, struct sim_config *hosts)
{
	memset(&ledger, 0, sizeof(ledger));
	ledger.words = 2 * LONGEST_WORDS + sim_random(sim_random(2) ? 64 : 400);
	if (!sim_carries_data(client) && !sim_random(4))
		client->flush = RB_FLUSH_FSYNC;
	if (rb_method_of(client->endpoint.method)->splits_writes && !sim_random(3)) {
		client->split_bytes = RB_WORD_BYTES;
		hosts->max_work = SHORT_QUEUE;
		ledger.words += BUFFER_WORDS;
	}
	hosts->region_bytes = ledger.words * RB_WORD_BYTES;
}

/* Now and then a write has more parts than the device's queue takes, which a client may refuse. */
static unsigned draw_words(void)
{
	if (!run.config.split_bytes)
		return 1 + sim_random(LONGEST_WORDS);
	if (sim_random(200))
		return 1 + sim_random(MOST_PARTS);
	run.may_fail = true;
	return BUFFER_WORDS;
}

static unsigned queue(void *buffer)
{
	unsigned number = ++ledger.count;

	if (run.config.flush == RB_FLUSH_FSYNC && (run.is_finishing || !sim_random(4)))
		return rb_client_queue(sim.client, RB_SYNC, NULL, 0, 0, buffer) ? 0 : number;
	unsigned words = draw_words(), first = sim_random(ledger.words - words + 1);

	ledger.writes[number].first = first;
	ledger.writes[number].words = words;
	for (unsigned i = 0; i < words; i++)
		memcpy((char *)buffer + (size_t)i * RB_WORD_BYTES,
		       &(struct word){first + i, number}, RB_WORD_BYTES);
	int result = rb_client_queue(sim.client, RB_WRITE, buffer, (uint64_t)first * RB_WORD_BYTES,
				     (uint64_t)words * RB_WORD_BYTES, buffer);

	return result ? 0 : number;
}

static void promise(unsigned number)
{
	unsigned *promised = &ledger.promised[ledger.writes[number].first];

	for (unsigned i = 0; i < ledger.writes[number].words; i++)
		promised[i] = RB_MAX(promised[i], number);
}

static void complete(unsigned number)
{
	if (run.config.flush != RB_FLUSH_FSYNC)
		promise(number);
	else if (!ledger.writes[number].words)
		while (ledger.synced < number)
			promise(++ledger.synced);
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
static void check(void)
{
	for (unsigned place = 0; place < ledger.words; place++) {
		unsigned holders = 0, excused = 0, promised = ledger.promised[place];

		for (unsigned i = 0; i < sim.config.targets; i++) {
			if (ledger.found[i][place] >= promised)
				holders++;
			else if (run.hosts[i].is_refilling && ledger.best[i][place] >= promised)
				excused++;
		}
		if (!holders || holders + excused < run.copies)
			fail("a write that was reported durable is lost");
	}
}

static void check_whole(void)
{
	for (unsigned i = 0; i < sim.config.targets; i++)
		if (memcmp(ledger.found[i], ledger.promised, sizeof(ledger.promised)) != 0)
			fail("a target that is said to have caught up lacks a write");
}

const struct ledger word_ledger = {
	.configure = configure,
	.queue = queue,
	.complete = complete,
	.inspect = inspect,
	.check = check,
	.check_whole = check_whole,
};
