/* SPDX-License-Identifier: BSD-3-Clause */
/* The inside of the simulation: a world is one target, and the client's connection to it. */
#ifndef WORLD_H
#define WORLD_H

#include "sim.h"

#define RING 8192U
#define WORD_BYTES 8

struct sim_link {
	struct rb_link link;
	struct rb_buffers areas[RB_AREAS];
	bool owes_a_failure;
};

/* Work passes these counters from left to right. */
struct end {
	struct rb_link *link;
	struct rb_queue_sizes sizes;
	struct rb_work work[RING];
	unsigned posted, released, delivered, served, completed, retired;
	struct rb_range receives[RING];
	unsigned receives_posted, receives_used;
	struct rb_completion completions[RING];
	unsigned completions_made, completions_polled;
	unsigned retires[RING]; /* what polling each completion frees in the send queue */
};

/* What the target's CPU was told to do. It does one at a step, so a cut can fall between any two.
 */
struct instruction {
	enum { STORE, COPY, FLUSH, DRAIN, DOORBELL } kind;
	struct rb_range range;
	uint8_t word[WORD_BYTES];
};

/* Where bytes wait on their way to being durable. A tag of 0 is nothing. */
struct layer {
	uint32_t tags[SIM_MAX_REGION_BYTES];
	unsigned held;
};

struct world {
	struct sim_target *host;
	struct end initiator, target;
	struct instruction program[RING * 8];
	unsigned issued, executed;
	struct layer nic, cache, flushed;	   /* from the newest to the oldest */
	unsigned brought_by[SIM_MAX_REGION_BYTES]; /* for a byte in the NIC, the number of its work
						    */
	/* The server's view of its region: zeros, but for stores that are not in the program yet.
	 */
	uint64_t addresses[SIM_MAX_REGION_BYTES / WORD_BYTES];
	struct rb_region region;
	struct rb_private_data hello, welcome;
	bool is_connected, has_had_a_client;
	unsigned favoured;
};

void world_require(bool condition, const char *rule);

/* Returns false if no receive is posted. */
bool world_receive(struct end *end, const uint8_t *bytes, size_t size);

/* Whether work that is not done yet reads or writes the data area. */
bool world_uses_data(const struct end *end);

/* What a read finds at this place of the region. */
uint32_t world_visible_tag(const struct world *world, size_t at);

/* Adds to the CPU's program, after the stores that the server has made since the last call. */
void world_issue(struct world *world, struct instruction instruction);
void world_issue_copy(struct world *world, struct rb_range range, const uint8_t *data);

/* Forgets all work and completions. */
void world_clear_end(struct end *end);

/* Drops the initiator's work that has not arrived. */
void world_hang_up(struct world *world);

/* Lets the NIC and the CPU finish what they have. */
void world_settle(struct world *world);

/* Some words become durable at the last moment, and all others that were not are forgotten. */
void world_cut_power(struct world *world);

void world_step(struct world *world);

#endif
