/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * The parts of the crash model of failover. crash_failover.c draws a workload, clients.c plays its
 * clients, faults.c its hosts, and a ledger knows what was written and promised.
 */
#ifndef FAILOVER_H
#define FAILOVER_H

#include "sim.h"

#define MAX_IOS 8192 /* in one workload, over all its clients */
#define MAX_DEPTH 16
#define BUFFER_BYTES 1024

struct ledger {
	/* Adds its own choices to those that all workloads draw, and forgets the last workload. */
	void (*configure)(struct rb_client_config *client, struct sim_config *hosts);
	/* Queues an I/O with the buffer as its context. Returns its number, or 0 if that failed. */
	unsigned (*queue)(void *buffer);
	void (*complete)(unsigned number);
	/* Reads a target's durable bytes, which have changed. */
	void (*inspect)(unsigned target);
	/* Fails unless run.copies targets answer for all that was promised. */
	void (*check)(void);
	/* Fails unless each target holds it now. */
	void (*check_whole)(void);

	/* The rest is NULL if a new client cannot take up what earlier ones left. */

	/* Each fails as the client does. */
	int (*start)(void);
	int (*open)(void);
	/* Whether the live targets hold enough that an opening may not be refused. */
	bool (*is_openable)(void);
	/* Gives a target the memory of a spare that has been used. */
	void (*fill_spare)(unsigned target);
};

extern const struct ledger log_ledger, word_ledger;

struct host {
	enum rb_target_state state; /* as the client last reported it */
	uint64_t back_at;	    /* the step at which its fault ends; 0 without one */
	bool is_refilling;	    /* it has lost its memory, and has not caught up since */
};

extern struct run {
	const struct ledger *ledger;
	struct rb_client_config config;
	struct host hosts[SIM_TARGETS];
	bool has_long_lives; /* few clients, in which targets come and go; or else many brief ones
			      */
	bool has_calm_hosts; /* they fail only as a client dies, so that opening follows opening */
	unsigned copies;     /* the quorum; while that changes, the lower of the two */
	bool changes_quorum; /* no opening has ended since it was changed */
	unsigned absentee;   /* the target that is likely to be down for the next client, if any */
	bool must_start;     /* an opening was rightly refused, and every later one would be */

	/* Of the present client. */
	unsigned fault_every; /* in steps, on average; 0 while the hosts are left alone */
	uint64_t dies_at;     /* the step at which it ends; 0 for never */
	uint64_t fault_at;    /* the step of one more fault, mostly in its opening; 0 for none */
	uint64_t stuck_at;
	bool has_died, may_fail, is_open;
	bool is_writing;	     /* it is in a call that may wait only for a quorum */
	bool is_finishing;	     /* the next I/O must leave all earlier ones durable */
	unsigned numbers[MAX_DEPTH]; /* of each buffer's I/O; 0 for a free buffer */
	unsigned in_flight;

	/* An earlier client that is still alive, and does nothing. */
	struct rb_client *sleeper;
	bool sleeper_is_awake, sleeper_is_superseded;
} run;

extern struct totals {
	uint64_t steps, clock_readings, crash_points, faults, timeouts;
	uint64_t openings, refusals, cut_openings, cut_again, new_logs, new_quorums;
	uint64_t strangers, sleepers;
	uint64_t set_aside, returns, refills, spares;
} total;

_Noreturn void fail(const char *what);

/* faults.c */

void after_step(void);
void check_what_is_durable(void);
/* Ends all faults. With some_are_away, some targets are down for a while. */
void prepare_hosts(bool some_are_away);
void mend(unsigned target);
/* What the client sends next reaches only one target, which the next client may not find. */
void stall_all_but_one(void);
/* What it sends next stays in the caches, where it takes a CPU to flush them. */
void stop_servers(void);
/* Nothing more of it reaches a target. Each target that keeps its power keeps its cache. */
void kill_client(void);
/* The client has made this target whole. */
void note_whole(unsigned target);
unsigned count_refilling(void);

/* clients.c */

void target_changed(void *context, unsigned index, enum rb_target_state state);
void before_sleep(unsigned target);
/* Returns whether it died while it was opening. The last one finds all targets, and mends them. */
bool run_client(bool is_last);

#endif
