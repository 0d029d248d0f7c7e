/* SPDX-License-Identifier: BSD-3-Clause */
/* Plain writes and syncs to several targets. Each word of a write holds its number and its place.
 */
#include "crash_logs.h"

#include <string.h>

#define WORDS (SIM_REGION_BYTES / sizeof(struct word))
#define MOST_PARTS 16

struct word {
	uint32_t number, place;
};

static struct {
	enum rb_flush flush;
	struct io {
		unsigned first, count; /* words; none for a sync */
	} ios[MAX_IOS];
	unsigned issued, synced;
	unsigned promised[WORDS], found[SIM_TARGETS][WORDS]; /* the numbers of writes */
} ledger;

static void configure(struct rb_client_config *client, struct sim_config *hosts)
{
	memset(&ledger, 0, sizeof(ledger));
	ledger.flush = sim_random(sim_carries_data(client) ? RB_FLUSH_FSYNC : RB_FLUSH_NONE);
	client->flush = ledger.flush;
	client->split_bytes = sim_random(3) ? 0 : (1 + sim_random(8)) * sizeof(struct word);
	hosts->old_protocol = !sim_random(4);
	/* With a quorum, all parts of a write need a slot at once. */
	if (client->split_bytes)
		hosts->old_slots += MOST_PARTS;
}

static void start(void)
{
	check(rb_client_require(sim.client, RB_WRITE));
}

static unsigned queue(void *buffer, unsigned buffer_bytes)
{
	unsigned number = ++ledger.issued;
	struct io *io = &ledger.ios[number];

	if (!sim_random(8)) {
		issue(RB_SYNC, buffer, 0, 0);
		return number;
	}
	io->first = sim_random(WORDS);
	io->count = 1 + sim_random(RB_MIN(WORDS - io->first, buffer_bytes / 64));
	for (unsigned i = 0; i < io->count; i++)
		memcpy((char *)buffer + i * sizeof(struct word),
		       &(struct word){number, io->first + i}, sizeof(struct word));
	issue(RB_WRITE, buffer, io->first * sizeof(struct word), io->count * sizeof(struct word));
	return number;
}

static void promise(unsigned number)
{
	const struct io *io = &ledger.ios[number];

	for (unsigned place = io->first; place < io->first + io->count; place++)
		ledger.promised[place] = RB_MAX(ledger.promised[place], number);
}

static void complete(unsigned number)
{
	if (ledger.flush != RB_FLUSH_FSYNC)
		promise(number);
	while (!ledger.ios[number].count && ledger.synced < number)
		promise(++ledger.synced);
}

static void inspect(unsigned target)
{
	struct word words[WORDS];

	memcpy(words, sim_durable_image(target), sizeof(words));
	for (unsigned place = 0; place < WORDS; place++) {
		if (words[place].number && words[place].place != place)
			fail("a target holds a word that was not written there");
		ledger.found[target][place] = words[place].number;
	}
}

static unsigned fewest_copies(void)
{
	unsigned fewest = sim.config.targets;

	for (unsigned place = 0; place < WORDS; place++) {
		unsigned copies = 0;

		for (unsigned i = 0; i < sim.config.targets; i++)
			copies += ledger.found[i][place] >= ledger.promised[place];
		fewest = RB_MIN(fewest, copies);
	}
	return fewest;
}

const struct workload plain_writes = {configure, start, queue, complete, inspect, fewest_copies};
