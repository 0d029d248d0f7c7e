/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * A log that many clients continue. Records that were never acknowledged may be replaced, so all
 * that were ever appended form a tree: each names itself in its first bytes, and has the one before
 * it as its parent. Any valid log is a path in that tree, and must pass through the newest record
 * that was acknowledged, or that an opening has shown.
 */
#include "failover.h"

#include <string.h>

#define SMALLEST_LOG_BYTES 6144
#define SHORTEST_BYTES (RB_RECORD_HEADER_BYTES + sizeof(uint32_t))
/* One segment is being filled, and an opening may clear the next. */
#define SEGMENTS_KEPT (RB_LOG_SEGMENTS - 3)

struct node {
	unsigned parent, sequence, bytes;
	unsigned segment, end; /* where it lies; segments count on past a wrap */
};

/* By the records' numbers in the tree, whose root 0 is the empty log. */
struct path {
	unsigned first, last;
};

static struct {
	struct node nodes[MAX_IOS + 1];
	unsigned count, newest, promised, furthest_segment;
	unsigned fixed_bytes; /* with one size, replaced records lie where new ones will */
	unsigned segment_bytes;
	/* While a target's log is being replaced it is not valid, and this is the one before. */
	struct path found[SIM_TARGETS];
	bool is_valid[SIM_TARGETS];
} ledger;

static uint8_t byte_of(uint32_t number, size_t at)
{
	if (at < sizeof(number))
		return (uint8_t)(number >> 8 * at);
	return (uint8_t)rb_mix64((uint64_t)number << 16 | at);
}

static unsigned draw_bytes(void)
{
	return SHORTEST_BYTES + sim_random(ledger.segment_bytes / 2 - SHORTEST_BYTES);
}

static void configure(struct rb_client_config *client, struct sim_config *hosts)
{
	client->commit = sim_random(2) ? RB_COMMIT_CHECKSUM : RB_COMMIT_TAIL + sim_random(2);
	hosts->region_bytes =
		SMALLEST_LOG_BYTES + sim_random(SIM_MAX_REGION_BYTES - SMALLEST_LOG_BYTES);
	memset(&ledger, 0, sizeof(ledger));
	ledger.segment_bytes = (unsigned)rb_log_segment_bytes(hosts->region_bytes);
	if (sim_random(4))
		ledger.fixed_bytes =
			!sim_random(3) ? draw_bytes() : SHORTEST_BYTES + sim_random(13);
}

static unsigned queue(void *buffer)
{
	const struct node *parent = &ledger.nodes[ledger.newest];
	unsigned bytes = ledger.fixed_bytes ? ledger.fixed_bytes : draw_bytes();
	bool fits = parent->end + bytes <= ledger.segment_bytes;
	struct node node = {ledger.newest, parent->sequence + 1, bytes, parent->segment + !fits,
			    (fits ? parent->end : 0) + bytes};
	unsigned number = ledger.newest = ++ledger.count;

	ledger.nodes[number] = node;
	ledger.furthest_segment = RB_MAX(ledger.furthest_segment, node.segment);
	for (size_t at = 0; at < bytes - RB_RECORD_HEADER_BYTES; at++)
		((uint8_t *)buffer)[RB_RECORD_HEADER_BYTES + at] = byte_of(number, at);
	return rb_client_append(sim.client, buffer, bytes, buffer) ? 0 : number;
}

static void complete(unsigned number)
{
	if (ledger.nodes[number].parent != ledger.promised)
		fail("appends completed out of order");
	ledger.promised = number;
}

static void visit(void *context, const struct rb_record *record)
{
	struct path *path = context;
	const uint8_t *data = record->data;
	uint32_t number = 0;

	for (size_t at = 0; at < sizeof(number) && at < record->bytes; at++)
		number |= (uint32_t)data[at] << 8 * at;
	if (!number || number > ledger.count || record->sequence != ledger.nodes[number].sequence ||
	    record->bytes + RB_RECORD_HEADER_BYTES != ledger.nodes[number].bytes)
		fail("recovery gave a torn record");
	for (size_t at = 0; at < record->bytes; at++)
		if (data[at] != byte_of(number, at))
			fail("recovery gave a torn record");
	if (path->last && ledger.nodes[number].parent != path->last)
		fail("recovery brought back a record that had been replaced");
	path->first = path->first ? path->first : number;
	path->last = number;
}

static bool keeps_the_promise(struct path path)
{
	const struct node *first = &ledger.nodes[path.first];
	unsigned number = path.last;

	while (number > ledger.promised)
		number = ledger.nodes[number].parent;
	if (number != ledger.promised)
		return false;
	if (!ledger.promised || first->sequence == 1)
		return true;
	return ledger.nodes[first->parent].segment + SEGMENTS_KEPT <= ledger.furthest_segment;
}

static int open_log(void)
{
	struct path shown = {0, 0};

	if (rb_client_open_log(sim.client, visit, &shown))
		return -1;
	if (!keeps_the_promise(shown))
		fail("an opening lacks a record that was reported durable, or shown before");
	if (rb_client_log_records(sim.client) != ledger.nodes[shown.last].sequence)
		fail("an opening goes on with the wrong number");
	ledger.newest = ledger.promised = shown.last;
	return 0;
}

static void inspect(unsigned target)
{
	struct path path = {0, 0};
	struct rb_error error;
	int result = rb_log_recover(sim_durable_image(target), sim.config.region_bytes, visit, &path,
				    &error);

	if (result && error.code != ENOENT && error.code != EINPROGRESS)
		fail(error.text);
	ledger.is_valid[target] = result == 0;
	if (result == 0)
		ledger.found[target] = path;
}

static unsigned holders(bool only_valid)
{
	unsigned count = 0;

	for (unsigned i = 0; i < sim.config.targets; i++)
		count += (ledger.is_valid[i] || !only_valid) && keeps_the_promise(ledger.found[i]);
	return count;
}

/* No opening trusts a log that is not valid, so such a target may go on answering for its last. */
static void check(unsigned copies)
{
	if (ledger.promised && (holders(false) < copies || !holders(true)))
		fail("a record that was reported durable is lost");
}

static void check_whole(unsigned copies)
{
	if (holders(true) < copies)
		fail("a target that is said to have caught up lacks a record");
}

const struct ledger log_ledger = {configure, open_log, queue,	   complete,
				  inspect,   check,    check_whole};
