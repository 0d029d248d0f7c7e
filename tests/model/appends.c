/* SPDX-License-Identifier: BSD-3-Clause */
/* Appends to a small log that wraps. Each cut runs the real recovery on what is durable. */
#include "crash_logs.h"

#include <string.h>

#define SMALLEST_LOG_BYTES 6144

/* The records that recovery found on a target, by their sequence numbers; 0 for none. */
struct span {
	uint64_t first, last;
};

static struct {
	unsigned sizes[MAX_IOS],
		segments[MAX_IOS]; /* of each record; segments count on past a wrap */
	unsigned issued, acknowledged, used_bytes;
	unsigned fixed_bytes,
		longest_bytes; /* with one size, old records lie where new ones will */
	unsigned generation;   /* how many logs were started */
	bool is_starting;
	struct span found[SIM_TARGETS];
} ledger;

static uint8_t byte_of(uint64_t sequence, size_t at)
{
	return (uint8_t)rb_mix64((uint64_t)ledger.generation << 48 | sequence << 16 | at);
}

static void configure(struct rb_client_config *client, struct sim_config *hosts)
{
	client->flush = sim_random(4) ? RB_FLUSH_BATCH : RB_FLUSH_EACH;
	hosts->region_bytes =
		SMALLEST_LOG_BYTES + sim_random(SIM_MAX_REGION_BYTES - SMALLEST_LOG_BYTES);
	hosts->old_protocol = !sim_random(4) && (client->commit == RB_COMMIT_CHECKSUM ||
						 client->endpoint.method == RB_APM);
	unsigned segment_bytes = (unsigned)rb_log_segment_bytes(hosts->region_bytes);

	memset(&ledger, 0, sizeof(ledger));
	ledger.longest_bytes = sim_random(2) ? segment_bytes : segment_bytes / 3;
	if (sim_random(2))
		ledger.fixed_bytes = RB_RECORD_HEADER_BYTES +
				     sim_random(ledger.longest_bytes - RB_RECORD_HEADER_BYTES + 1);
}

/* Until the new log stands, a cut may leave the old one or none. */
static void start(void)
{
	check(rb_client_catch_up(sim.client));
	ledger.is_starting = true;
	check(rb_client_start_log(sim.client));
	ledger.is_starting = false;
	ledger.issued = ledger.acknowledged = ledger.used_bytes = 0;
	ledger.generation++;
	for (unsigned i = 0; i < sim.config.targets; i++)
		appends.inspect(i);
}

static unsigned queue(void *buffer, unsigned buffer_bytes)
{
	unsigned sequence = ++ledger.issued;
	unsigned spread = RB_MIN(ledger.longest_bytes, buffer_bytes) - RB_RECORD_HEADER_BYTES;
	unsigned bytes = ledger.fixed_bytes ? ledger.fixed_bytes
					    : RB_RECORD_HEADER_BYTES + sim_random(spread + 1);
	bool fits = ledger.used_bytes + bytes <= rb_log_segment_bytes(sim.config.region_bytes);

	ledger.sizes[sequence] = bytes - RB_RECORD_HEADER_BYTES;
	ledger.segments[sequence] = ledger.segments[sequence - 1] + !fits;
	ledger.used_bytes = (fits ? ledger.used_bytes : 0) + bytes;
	for (size_t at = 0; at < ledger.sizes[sequence]; at++)
		((uint8_t *)buffer)[RB_RECORD_HEADER_BYTES + at] = byte_of(sequence, at);
	issue(RB_WRITE, buffer, 0, bytes);
	return sequence;
}

static void complete(unsigned sequence)
{
	if (sequence != ++ledger.acknowledged)
		fail("appends completed out of order");
}

static void visit(void *context, const struct rb_record *record)
{
	struct span *found = context;
	uint64_t sequence = record->sequence;

	if (found->last && sequence != found->last + 1)
		fail("recovery gave a record out of turn");
	if (!sequence || sequence > ledger.issued || record->bytes != ledger.sizes[sequence])
		fail("recovery gave a torn record");
	for (size_t at = 0; at < record->bytes; at++)
		if (((const uint8_t *)record->data)[at] != byte_of(sequence, at))
			fail("recovery gave a torn record");
	found->first = found->first ? found->first : sequence;
	found->last = sequence;
}

static void inspect(unsigned target)
{
	const uint8_t *image = sim_durable_image(target);
	struct span *found = &ledger.found[target];
	struct rb_error error = {0};

	*found = (struct span){0, 0};
	if (rb_log_recover(image, sim.config.region_bytes, visit, found, &error) &&
	    !(ledger.is_starting && error.code == ENOENT))
		fail(error.code == EBADMSG ? "the tail covers a torn record" : "the log is gone");
	if (ledger.is_starting && found->last && found->last != ledger.issued)
		fail("a new log's start left a part of the old one");
}

/* A record may be overwritten once one has been issued for the seventh segment after its own. */
static unsigned fewest_copies(void)
{
	unsigned oldest = ledger.issued, copies = 0;

	while (oldest > 1 &&
	       ledger.segments[oldest - 1] + RB_LOG_SEGMENTS - 1 > ledger.segments[ledger.issued])
		oldest--;
	if (ledger.is_starting || !ledger.acknowledged || ledger.acknowledged < oldest)
		return sim.config.targets;
	for (unsigned i = 0; i < sim.config.targets; i++)
		copies += ledger.found[i].first <= oldest &&
			  ledger.found[i].last >= ledger.acknowledged;
	return copies;
}

const struct workload appends = {configure, start, queue, complete, inspect, fewest_copies};
