/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * A log that many clients continue. Records that were never acknowledged may be replaced, so all
 * that were ever appended form a tree: each names itself in its first bytes, and has the one before
 * it as its parent. Any valid log is a path in that tree, and must pass through the newest record
 * that was acknowledged, or that an opening has shown. A new log begins at the root again.
 */
#include "failover.h"
#include "wire/bytes.h"

#include <string.h>

#define SMALLEST_LOG_BYTES 6144
#define SHORTEST_BYTES (RB_RECORD_HEADER_BYTES + sizeof(uint32_t))
/* One segment is being filled, and an opening may clear the next. */
#define SEGMENTS_KEPT (RB_LOG_SEGMENTS - 3)

struct node {
	unsigned parent, sequence, bytes;
	unsigned segment, end; /* where it lies; segments count on past a wrap */
	unsigned oldest;       /* the first record of its log */
};

/* By the records' numbers in the tree, whose root 0 is the empty log. */
struct path {
	unsigned first, last;
};

static struct {
	struct node nodes[MAX_IOS + 1];
	unsigned count, newest, promised;
	unsigned furthest_segments[MAX_IOS + 1]; /* of each log, by its first record */
	bool knows_id; /* not before a first log, nor after a start that was cut */
	uint32_t id;
	unsigned fixed_bytes; /* with one size, replaced records lie where new ones will */
	unsigned segment_bytes;
	/* While a target's log is being replaced it is not valid, and this is the one before. */
	struct path found[SIM_TARGETS];
	bool is_valid[SIM_TARGETS];
	bool is_spent[SIM_TARGETS]; /* it was needed, but could only be replaced */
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
	unsigned number = ++ledger.count, oldest = ledger.newest ? parent->oldest : number;
	struct node node = {ledger.newest,
			    parent->sequence + 1,
			    bytes,
			    parent->segment + !fits,
			    (fits ? parent->end : 0) + bytes,
			    oldest};

	ledger.newest = number;
	ledger.nodes[number] = node;
	ledger.furthest_segments[oldest] = RB_MAX(ledger.furthest_segments[oldest], node.segment);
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
	return ledger.nodes[first->parent].segment + SEGMENTS_KEPT <=
	       ledger.furthest_segments[first->oldest];
}

/* Once a start has changed anything, the old log is owed no more. */
static int start_log(void)
{
	unsigned promised = ledger.promised;
	uint64_t writes = sim.writes;

	ledger.promised = 0;
	int result = rb_client_start_log(sim.client);

	if (result && sim.writes == writes) {
		ledger.promised = promised;
		return -1;
	}
	ledger.newest = 0;
	ledger.id = sim.client->stamp.id;
	ledger.knows_id = result == 0;
	return result;
}

static int open_log(void)
{
	struct path shown = {0, 0};

	if (rb_client_open_log(sim.client, visit, &shown))
		return -1;
	if (!keeps_the_promise(shown) || (ledger.knows_id && sim.client->stamp.id != ledger.id))
		fail("an opening lacks a record that was reported durable, or shown before");
	if (rb_client_log_records(sim.client) != ledger.nodes[shown.last].sequence)
		fail("an opening goes on with the wrong number");
	ledger.newest = ledger.promised = shown.last;
	ledger.id = sim.client->stamp.id;
	ledger.knows_id = true;
	return 0;
}

/* The cases that docs/logs.md promises. */
static bool is_openable(void)
{
	unsigned targets = sim.config.targets, live = 0, whole = 0, copying = 0, foreign = 0;

	for (unsigned i = 0; i < targets; i++) {
		struct rb_label label = rb_label_of(sim_visible_image(i), sim.config.region_bytes);

		if (run.hosts[i].state != RB_TARGET_LIVE)
			continue;
		live++;
		if (label.format && label.id != ledger.id)
			foreign++;
		else if (label.is_copying)
			copying++;
		else if (label.format)
			whole++;
	}
	if (!ledger.knows_id)
		return false;
	if (whole > targets - run.config.quorum && whole > foreign)
		return true;
	return live == targets && !foreign && (!copying || !count_refilling());
}

/* An empty log of the same kind, whose epoch may be lower than ours or higher. */
static void fill_spare(unsigned target)
{
	static uint8_t image[SIM_MAX_REGION_BYTES];
	uint8_t *trailer = image + rb_trailer_offset(sim.config.region_bytes);
	struct rb_label label = {RB_LOG_FORMAT, run.config.commit, 1 + sim_random(INT32_MAX), false,
				 false};
	uint64_t epoch = 1 + sim_random(20);

	memset(image, 0, sizeof(image));
	rb_put(trailer + RB_LABEL_AT, rb_label_encode(label), RB_WORD_BYTES);
	rb_put(trailer + RB_EPOCH_AT, epoch, RB_WORD_BYTES);
	rb_put(trailer + RB_PROMISE_AT, epoch, RB_WORD_BYTES);
	rb_put(trailer + RB_SHAPE_AT, sim.config.targets, sizeof(uint32_t));
	rb_put(trailer + RB_SHAPE_AT + sizeof(uint32_t), run.config.quorum, sizeof(uint32_t));
	sim_fill(target, image);
}

static bool holds(unsigned target)
{
	return ledger.is_valid[target] && keeps_the_promise(ledger.found[target]);
}

/* Whether a path has this record, or begins right after it. */
static bool goes_on_from(struct path path, unsigned record)
{
	unsigned number = path.last;

	while (number > record && number >= path.first)
		number = ledger.nodes[number].parent;
	return number == record;
}

/* A replica that the quorum needs may be taken out of use only if it cannot be appended to. */
static void note_out_of_use(unsigned target)
{
	unsigned others = 0;

	for (unsigned i = 0; i < sim.config.targets; i++)
		if (i != target &&
		    (ledger.is_valid[i] || run.hosts[i].is_refilling || ledger.is_spent[i]))
			others += keeps_the_promise(ledger.found[i]);
	if (!ledger.promised || !holds(target) || others >= run.copies)
		return;
	for (unsigned i = 0; i < sim.config.targets; i++)
		if ((ledger.is_valid[i] || run.hosts[i].is_refilling) &&
		    keeps_the_promise(ledger.found[i]) &&
		    !goes_on_from(ledger.found[i], ledger.found[target].last))
			ledger.is_spent[target] = true;
	if (!ledger.is_spent[target])
		fail("a replica is taken out of use, with a record that was reported durable");
}

static void inspect(unsigned target)
{
	struct path path = {0, 0};
	struct rb_error error;
	int result = rb_log_recover(sim_durable_image(target), sim.config.region_bytes, visit,
				    &path, &error);

	if (result && error.code != ENOENT && error.code != EINPROGRESS)
		fail(error.text);
	if (result && error.code == EINPROGRESS && !run.hosts[target].is_refilling)
		note_out_of_use(target);
	if (!result && holds(target) && !run.hosts[target].is_refilling && !keeps_the_promise(path))
		fail("a replica has dropped a record that was reported durable");
	/* A spare's empty log is as good as none. */
	ledger.is_valid[target] = result == 0 && (path.last || !run.hosts[target].is_refilling);
	if (ledger.is_valid[target]) {
		ledger.found[target] = path;
		ledger.is_spent[target] = false;
	}
}

/* No opening trusts a log that is not valid, so such a target may go on answering for its last. */
static void check(void)
{
	unsigned answering = 0;
	bool is_somewhere = false;

	for (unsigned i = 0; i < sim.config.targets; i++) {
		if (!keeps_the_promise(ledger.found[i]))
			continue;
		answering++;
		is_somewhere |= ledger.is_valid[i] || ledger.is_spent[i];
	}
	if (ledger.promised && (answering < run.copies || !is_somewhere))
		fail("a record that was reported durable is lost");
}

static void check_whole(void)
{
	for (unsigned i = 0; i < sim.config.targets; i++)
		if (!holds(i))
			fail("a target that is said to have caught up lacks a record");
}

const struct ledger log_ledger = {
	.configure = configure,
	.queue = queue,
	.complete = complete,
	.inspect = inspect,
	.check = check,
	.check_whole = check_whole,
	.start = start_log,
	.open = open_log,
	.is_openable = is_openable,
	.fill_spare = fill_spare,
};
