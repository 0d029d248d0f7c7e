/* SPDX-License-Identifier: BSD-3-Clause */
/* What can happen next in a target's NIC, cache and CPU. sim.h has the rules. */
#include "world.h"

#include <endian.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define ALL_WORK UINT32_MAX
#define REAL_BYTE 0x100U /* keeps the tag of a zero byte from being nothing */

void world_require(bool condition, const char *rule)
{
	if (condition)
		return;
	fprintf(stderr, "seed %" PRIu64 " broke a rule of the transport: %s\n", sim.config.seed,
		rule);
	exit(1);
}

static struct rb_range everything(const struct world *world)
{
	return (struct rb_range){0, world->region.size_bytes};
}

static uint32_t take(struct layer *layer, size_t at)
{
	uint32_t tag = layer->tags[at];

	layer->held -= tag != 0;
	layer->tags[at] = 0;
	return tag;
}

static void put(struct layer *layer, size_t at, uint32_t tag)
{
	take(layer, at);
	layer->held += tag != 0;
	layer->tags[at] = tag;
}

static void make_durable(struct world *world, struct layer *layer, size_t at)
{
	world->host->durable[at] = take(layer, at);
	world->host->has_changed = true;
	take(&world->flushed, at);
}

static void evict(struct world *world, struct layer *layer, struct rb_range range)
{
	for (size_t at = range.offset; layer->held && at < range.offset + range.bytes; at++)
		if (layer->tags[at])
			make_durable(world, layer, at);
}

static void put_in_cache(struct world *world, size_t at, uint32_t tag)
{
	put(&world->cache, at, tag);
	if (sim.config.domain == SIM_EADR)
		make_durable(world, &world->cache, at);
}

static void move_out_of_nic(struct world *world, struct rb_range range, unsigned before)
{
	for (size_t at = range.offset; world->nic.held && at < range.offset + range.bytes; at++) {
		if (!world->nic.tags[at] || world->brought_by[at] >= before)
			continue;
		put_in_cache(world, at, take(&world->nic, at));
		if (!sim.config.ddio && sim.config.domain != SIM_DISK && world->cache.tags[at])
			make_durable(world, &world->cache, at);
	}
}

/* Without eADR, the order in which bytes become visible is not that in which they become durable.
 */
static bool places_in_order(void)
{
	return sim.config.domain == SIM_EADR && !sim.config.is_out_of_order;
}

/* Places what came to this range with work before the given number. */
static void place(struct world *world, struct rb_range range, unsigned before)
{
	unsigned newest = 0;

	for (size_t at = range.offset;
	     places_in_order() && world->nic.held && at < range.offset + range.bytes; at++)
		if (world->nic.tags[at] && world->brought_by[at] < before)
			newest = RB_MAX(newest, world->brought_by[at]);
	if (newest)
		move_out_of_nic(world, everything(world), newest);
	move_out_of_nic(world, range, before);
}

/*
 * The first word after a random place that holds anything, so that a lone word is often drawn. That
 * alone would take a long write in order, so half of the time some more are passed over.
 */
static struct rb_range draw_word(const struct world *world, const struct layer *layer)
{
	size_t bytes = world->region.size_bytes, at = sim_random((unsigned)bytes);

	if (!layer->held)
		return (struct rb_range){0, 0};
	unsigned to_pass = sim_random(2) ? sim_random(layer->held) : 0;

	while (!layer->tags[at] || to_pass) {
		to_pass -= layer->tags[at] != 0;
		at = at + 1 < bytes ? at + 1 : 0;
	}
	return (struct rb_range){at / WORD_BYTES * WORD_BYTES, WORD_BYTES};
}

static void complete(struct end *end, struct rb_completion completion, unsigned retires)
{
	world_require(end->completions_made - end->completions_polled <
			      end->sizes.send + end->sizes.receive,
		      "the completion queue overflowed");
	end->retires[end->completions_made % RING] = retires;
	end->completions[end->completions_made++ % RING] = completion;
}

static uint8_t *reach(const struct end *end, enum rb_area area, uint64_t local, uint64_t bytes)
{
	struct rb_buffers attached = ((const struct sim_link *)end->link)->areas[area];

	world_require(local + bytes <= attached.bytes, "work reached outside the attached memory");
	return (uint8_t *)attached.base + local;
}

bool world_uses_data(const struct end *end)
{
	for (unsigned number = end->served; number != end->posted; number++) {
		enum rb_op op = end->work[number % RING].op;

		if (op == RB_OP_READ || op == RB_OP_WRITE || op == RB_OP_WRITE_IMMEDIATE)
			return true;
	}
	return false;
}

bool world_receive(struct end *end, const uint8_t *bytes, size_t size)
{
	if (end->receives_used == end->receives_posted)
		return false;
	struct rb_range slot = end->receives[end->receives_used++ % RING];

	world_require(size <= slot.bytes, "a message was longer than its slot");
	memcpy(reach(end, RB_AREA_MESSAGES, slot.offset, size), bytes, size);
	complete(end,
		 (struct rb_completion){
			 .id = slot.offset, .bytes = (uint32_t)size, .kind = RB_RECEIVED},
		 0);
	return true;
}

/* A buffer is read as late as a NIC may read it. */
static void take_write(struct world *world, const struct rb_work *work)
{
	const struct end *from = &world->initiator;
	bool is_word = work->op == RB_OP_WORD || work->op == RB_OP_FENCED_WORD;
	const uint8_t *source =
		reach(from, is_word ? RB_AREA_MESSAGES : RB_AREA_DATA, work->local, work->bytes);

	/* A read that was overtaken still owes the bytes that this write replaces, as order does.
	 */
	if (from->served != from->delivered || places_in_order())
		place(world, (struct rb_range){work->remote, work->bytes}, ALL_WORK);
	for (size_t i = 0; i < work->bytes; i++) {
		put(&world->nic, work->remote + i,
		    sim.config.real_bytes ? REAL_BYTE | source[i]
					  : sim.buffer_tags[work->local + i]);
		world->brought_by[work->remote + i] = from->delivered;
	}
}

static bool take_write_with_immediate(struct world *world, const struct rb_work *work)
{
	struct end *end = &world->target;

	if (end->receives_used == end->receives_posted)
		return false;
	take_write(world, work);
	place(world, everything(world), ALL_WORK);
	complete(end,
		 (struct rb_completion){.id = end->receives[end->receives_used++ % RING].offset,
					.kind = RB_RECEIVED_IMMEDIATE,
					.bytes = (uint32_t)work->bytes,
					.immediate_big_endian = htobe32(work->immediate)},
		 0);
	return true;
}

static bool is_native_flush(const struct end *end, const struct rb_work *work)
{
	return work->op == RB_OP_FLUSH && end->link->native_flush;
}

static bool is_read(const struct end *end, const struct rb_work *work)
{
	return work->op == RB_OP_READ || (work->op == RB_OP_FLUSH && !is_native_flush(end, work));
}

static bool a_read_is_outstanding(const struct end *end)
{
	for (unsigned number = end->served; number != end->delivered; number++)
		if (is_read(end, &end->work[number % RING]))
			return true;
	return false;
}

/* Returns false if the work has to wait. A read or a flush only arrives here, and is served later.
 */
static bool arrive(struct world *world, struct end *from, const struct rb_work *work)
{
	struct end *to = from == &world->initiator ? &world->target : &world->initiator;

	if (work->op == RB_OP_WRITE_IMMEDIATE)
		return take_write_with_immediate(world, work);
	if (work->op == RB_OP_SEND) {
		if (to == &world->target)
			place(world, everything(world), ALL_WORK);
		else if (!world->is_connected)
			return true;
		return world_receive(to, reach(from, RB_AREA_MESSAGES, work->local, work->bytes),
				     work->bytes);
	}
	if (work->op == RB_OP_FENCED_WORD && !sim.config.drops_fences &&
	    a_read_is_outstanding(from))
		return false;
	if (work->op != RB_OP_READ && work->op != RB_OP_FLUSH)
		take_write(world, work);
	return true;
}

static void skip_to_a_read_or_flush(struct end *end)
{
	for (; end->served != end->delivered; end->served++) {
		enum rb_op op = end->work[end->served % RING].op;

		if (op == RB_OP_READ || op == RB_OP_FLUSH)
			return;
	}
}

static void deliver(struct world *world, struct end *from)
{
	if (from->delivered != from->released &&
	    arrive(world, from, &from->work[from->delivered % RING]))
		from->delivered++;
	skip_to_a_read_or_flush(from);
}

uint32_t world_visible_tag(const struct world *world, size_t at)
{
	if (world->cache.tags[at])
		return world->cache.tags[at];
	return world->flushed.tags[at] ? world->flushed.tags[at] : world->host->durable[at];
}

static void read_region(const struct world *world, const struct rb_work *work)
{
	uint8_t *buffer = reach(&world->initiator, RB_AREA_DATA, work->local, work->bytes);

	for (size_t i = 0; i < work->bytes; i++) {
		uint32_t tag = world_visible_tag(world, work->remote + i);

		if (sim.config.real_bytes)
			buffer[i] = (uint8_t)tag;
		else
			sim.buffer_tags[work->local + i] = tag;
	}
}

static void serve(struct world *world)
{
	struct end *end = &world->initiator;
	const struct rb_work *work = &end->work[end->served % RING];

	if (end->served == end->delivered)
		return;
	struct rb_range own = {work->remote, work->bytes};

	if (!sim.config.is_out_of_order)
		place(world, is_native_flush(end, work) ? own : everything(world), end->served);
	if (work->op == RB_OP_READ)
		read_region(world, work);
	end->served++;
	skip_to_a_read_or_flush(end);
}

static void acknowledge(struct end *end)
{
	if (end->completed == end->served)
		return;
	uint64_t id = end->work[end->completed++ % RING].id;

	if (id)
		complete(end, (struct rb_completion){.id = id}, end->completed);
}

static void add_to_program(struct world *world, struct instruction instruction)
{
	world_require(world->issued - world->executed < RING * 8,
		      "the target's program is too long");
	world->program[world->issued++ % (RING * 8)] = instruction;
}

void world_issue(struct world *world, struct instruction instruction)
{
	for (size_t i = 0; i < world->region.size_bytes / WORD_BYTES; i++) {
		if (!world->addresses[i])
			continue;
		struct instruction store = {.kind = STORE, .range = {i * WORD_BYTES, WORD_BYTES}};

		memcpy(store.word, &world->addresses[i], WORD_BYTES);
		world->addresses[i] = 0;
		add_to_program(world, store);
	}
	add_to_program(world, instruction);
}

void world_issue_copy(struct world *world, struct rb_range range, const uint8_t *data)
{
	for (uint64_t done = 0; done < range.bytes; done += WORD_BYTES) {
		struct instruction copy = {
			.kind = COPY,
			.range = {range.offset + done, RB_MIN(WORD_BYTES, range.bytes - done)},
		};

		memcpy(copy.word, data + done, copy.range.bytes);
		if (done)
			add_to_program(world, copy);
		else
			world_issue(world, copy);
	}
}

static void flush_cache(struct world *world, struct rb_range range)
{
	for (size_t at = range.offset; at < range.offset + range.bytes; at++) {
		if (world->cache.tags[at])
			put(&world->flushed, at, take(&world->cache, at));
	}
}

static void copy_word(struct world *world, const struct instruction *copy)
{
	for (size_t i = 0, at = copy->range.offset; i < copy->range.bytes; i++, at++) {
		take(&world->cache, at);
		put(sim.config.domain == SIM_DISK ? &world->cache : &world->flushed, at,
		    REAL_BYTE | copy->word[i]);
	}
}

static const struct instruction *next_instruction(const struct world *world)
{
	return &world->program[world->executed % (RING * 8)];
}

static void run_cpu(struct world *world)
{
	struct sim_target *host = world->host;

	if (world->executed == world->issued) {
		host->server_failed = host->server_failed || rb_server_step(host->server) < 0;
		return;
	}
	/* Copies become durable in any order anyway, so a run of them is one step. */
	for (; world->executed != world->issued && next_instruction(world)->kind == COPY;
	     world->executed++)
		copy_word(world, next_instruction(world));
	if (world->executed == world->issued)
		return;
	struct instruction next = *next_instruction(world);

	world->executed++;
	switch (next.kind) {
	case STORE:
		for (size_t i = 0; i < WORD_BYTES; i++)
			put_in_cache(world, next.range.offset + i, REAL_BYTE | next.word[i]);
		break;
	case FLUSH:
		flush_cache(world, next.range);
		break;
	case DRAIN:
		evict(world, &world->flushed, everything(world));
		break;
	default:
		world->target.released++;
	}
}

void world_clear_end(struct end *end)
{
	end->posted = end->released = end->delivered = 0;
	end->served = end->completed = end->retired = 0;
	end->receives_posted = end->receives_used = 0;
	end->completions_made = end->completions_polled = 0;
}

void world_hang_up(struct world *world)
{
	world->is_connected = false;
	world->initiator.link = NULL;
	world_clear_end(&world->initiator);
}

void world_settle(struct world *world)
{
	place(world, everything(world), ALL_WORK);
	while (world->executed != world->issued)
		run_cpu(world);
}

void world_cut_power(struct world *world)
{
	unsigned lucky_in_eight = sim_random(8);

	for (size_t at = 0; at + WORD_BYTES <= world->region.size_bytes; at += WORD_BYTES) {
		if (sim_random(8) >= lucky_in_eight)
			continue;
		place(world, (struct rb_range){at, WORD_BYTES}, ALL_WORK);
		evict(world, &world->flushed, (struct rb_range){at, WORD_BYTES});
		if (sim.config.domain != SIM_DISK)
			evict(world, &world->cache, (struct rb_range){at, WORD_BYTES});
	}
	world_hang_up(world);
	world_clear_end(&world->target);
	world->nic = world->cache = world->flushed = (struct layer){0};
	world->issued = world->executed = 0;
	world->has_had_a_client = false;
}

enum part {
	DELIVER_WORK,
	SERVE_A_READ,
	ACKNOWLEDGE_WORK,
	RUN_THE_CPU,
	DELIVER_AN_ANSWER,
	ACKNOWLEDGE_AN_ANSWER,
	PLACE_A_WORD,
	EVICT_A_WORD,
	FINISH_A_WORDS_FLUSH,
	PARTS,
};

void world_step(struct world *world)
{
	/* One part runs fast for a while, so that queues build up in front of the others. */
	if (!sim_random(200))
		world->favoured = sim_random(PLACE_A_WORD);
	switch (sim_random(2) ? world->favoured : sim_random(PARTS)) {
	case DELIVER_WORK:
		deliver(world, &world->initiator);
		break;
	case SERVE_A_READ:
		serve(world);
		break;
	case ACKNOWLEDGE_WORK:
		acknowledge(&world->initiator);
		break;
	case RUN_THE_CPU:
		if (!world->host->is_stopped)
			run_cpu(world);
		break;
	case DELIVER_AN_ANSWER:
		deliver(world, &world->target);
		break;
	case ACKNOWLEDGE_AN_ANSWER:
		acknowledge(&world->target);
		break;
	case PLACE_A_WORD:
		place(world, draw_word(world, &world->nic), ALL_WORK);
		break;
	case EVICT_A_WORD:
		if (!sim.config.never_evicts && sim.config.domain != SIM_DISK)
			evict(world, &world->cache, draw_word(world, &world->cache));
		break;
	default:
		evict(world, &world->flushed, draw_word(world, &world->flushed));
	}
}
