/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * Simulated hosts, for tests. They join the real client to real servers, and know where each byte
 * is: in flight, in a target's NIC, in its CPU cache, or in the persistence domain.
 *
 * They keep RDMA's promises and no more:
 *   - work reaches a target, and completes, in the order it was posted;
 *   - a write may complete while its bytes are still in the NIC, which places them in any order;
 *   - a read, a send or an immediate takes effect after all earlier writes are placed;
 *   - a native flush places only its own range;
 *   - later work may overtake a read or a flush. A fence waits for reads, but not for a native
 * flush;
 *   - only 8 aligned bytes move as one.
 * Placed bytes are durable with DDIO off. With DDIO on they wait in the cache for an eviction, or
 * for the target's CPU to flush and then drain. So do the CPU's own stores.
 *
 * With eADR the cache is durable, and the NIC places each write before the next. Where placement is
 * out of order, that is not so, and a read or a flush passes earlier writes.
 *
 * A copy by the CPU bypasses the cache, and is durable by the next drain, with eADR too.
 *
 * On a disk the cache stands for all DRAM, and never evicts. The server writes whole blocks from
 * there to the drive. Until a sync, the drive keeps any words of any of them, so blocks are torn
 * and reordered.
 *
 * When a connection ends, work that had not reached the target is dropped. What had is placed at
 * the latest when the next client connects. The cache stays as it is, until the power is cut.
 *
 * A new connection ends the one before, as a server drops a client that has fallen silent. The NIC
 * reaches only memory that is attached, and that must stay so while work may use it.
 *
 * A byte is a 32-bit tag here, so that every write can leave a value of its own.
 */
#ifndef SIM_H
#define SIM_H

#include "client/client.h"
#include "server/server.h"

#define SIM_TARGETS 5
#define SIM_REGION_BYTES 512 /* unless the configuration names a size */
#define SIM_MAX_REGION_BYTES 8448
#define SIM_BUFFER_BYTES ((size_t)RB_MAX_DEPTH * 128)

/* What a power cut leaves. */
enum sim_domain { SIM_ADR, SIM_EADR, SIM_DISK };

struct sim_config {
	uint64_t seed;
	unsigned targets; /* 0 is one */
	unsigned region_bytes;
	bool real_bytes; /* writes and reads move their buffers' bytes, in place of buffer_tags */
	enum sim_domain domain;
	unsigned block_bytes; /* of a disk */
	bool ddio, is_out_of_order;
	bool never_evicts; /* the cache keeps a word until it is flushed, or the power is cut */
	bool native_flush;
	bool immediates;
	bool drops_fences; /* as Chelsio's provider does on a write */
	bool old_protocol; /* the server does not see the hello */
	unsigned old_slots;
	unsigned max_work; /* the device's limit for a queue; 0 is none */
	bool no_direct_write;
	bool fails_work; /* work on a connection that has ended completes with a failure */
	void (*after_step)(void);
	void (*before_sleep)(unsigned target); /* the client waits for this target alone */
};

struct sim_target {
	struct rb_server *server;
	uint32_t durable[SIM_MAX_REGION_BYTES]; /* what a power cut would leave now */
	bool has_changed;			/* set with each change of that */
	bool server_failed;
	bool was_dialled; /* set with each new connection */
	/* A test may set these. Nothing happens on a stalled or dead target, and a dead one hangs
	 * up. */
	bool is_stalled, is_dead;
	bool is_stopped;    /* its server does not run, but its NIC does */
	bool misses_a_dial; /* the server takes the next request, which its client has given up */
};

struct sim {
	struct sim_config config;
	struct sim_target targets[SIM_TARGETS];
	struct rb_client *client;
	char buffers[SIM_BUFFER_BYTES];
	uint32_t buffer_tags[SIM_BUFFER_BYTES];
	unsigned cpu_flushes;
	uint64_t writes; /* and requests, that clients have posted */
};

extern struct sim sim;

/* Starts the servers and, unless that fails, sim.client, with sim.buffers attached. */
int sim_start(const struct sim_config *config, struct rb_client_config client,
	      struct rb_error *error);
void sim_stop(void);

/* The parts of those two, for a test that has one client after another. */
int sim_start_targets(const struct sim_config *config, struct rb_endpoint endpoint,
		      struct rb_error *error);
int sim_new_client(struct rb_client_config client, struct rb_error *error);
void sim_delete_client(void);

/* Each ends a target's connection, and leaves it dead. It is back once the test clears is_dead. */
void sim_disconnect(unsigned target);
void sim_cut_power(unsigned target);

/* After a cut: the target's memory was DRAM, or is another. */
void sim_erase(unsigned target);

/* The same, and it holds these bytes. */
void sim_fill(unsigned target, const uint8_t *image);

bool sim_is_connected(unsigned target);

/* For drive.c: what the server that is running asks of its disk. */
void sim_write_to_drive(struct rb_range range);
void sim_sync_drive(void);

/* Ends the test if a NIC may still use this memory. */
void sim_require_unused(const void *memory);

/* With real_bytes: what a read would give now. Valid until the next call. */
const uint8_t *sim_visible_image(unsigned target);

/* With real_bytes: what a power cut would leave of a target now. Valid until the next call. */
const uint8_t *sim_durable_image(unsigned target);

/* Lets one thing happen, if the part of the system that was drawn has anything to do. */
void sim_step(void);

/* Why the client failed: a server's error, if there is one. */
const char *sim_failure(void);

/* Deliver bytes as if the peer had sent them, on the first target's connection. */
void sim_inject_to_server(const uint8_t *bytes, size_t size);
void sim_inject_to_client(const uint8_t *bytes, size_t size);

/*
 * choices.c. A model takes words on its command line, and draws what they leave open:
 *   a method      apm, gpspm, ...
 *   a target      adr, eadr or disk; ddio or no-ddio; in-order or out-of-order
 */

/* The list ends with NULL, as argv does. */
void sim_take_words(char **words);
/* The index of the one of these that was given, or else of any. */
unsigned sim_choose(const char *const *choices, unsigned count);
/* Chooses a method and a kind of target. It is one on which that is correct, if the words allow. */
enum rb_method sim_choose_method(struct sim_config *hosts);

/* Such a method persists each write, and no old engine has it. */
static inline bool sim_carries_data(const struct rb_client_config *client)
{
	return rb_method_of(client->endpoint.method)->stage_write;
}

#define SIM_CHOOSE(choices) sim_choose(choices, sizeof(choices) / sizeof(*(choices)))

/* A seeded number below the limit. */
unsigned sim_random(unsigned limit);
void sim_seed(uint64_t seed);

#endif
