/* SPDX-License-Identifier: BSD-3-Clause */
/* What the crash model of failover asks of the ledger that knows what was written and promised. */
#ifndef FAILOVER_H
#define FAILOVER_H

#include "sim.h"

#define MAX_IOS 2048 /* in one workload, over all its clients */
#define BUFFER_BYTES 1024

struct ledger {
	/* Adds its own choices to those that all workloads draw, and forgets the last workload. */
	void (*configure)(struct rb_client_config *client, struct sim_config *hosts);
	/* Takes up what earlier clients left. NULL if a new client cannot. Fails as the client
	 * does. */
	int (*open)(void);
	/* Queues an I/O with the buffer as its context. Returns its number, or 0 if that failed. */
	unsigned (*queue)(void *buffer);
	void (*complete)(unsigned number);
	/* Reads a target's durable bytes, which have changed. */
	void (*inspect)(unsigned target);
	/* Fails unless this many targets answer for all that was promised. */
	void (*check)(unsigned copies);
	/* The same, but each must hold it now. */
	void (*check_whole)(unsigned copies);
};

extern const struct ledger log_ledger, word_ledger;

/* Whether a target has lost its memory, and has not caught up since. */
bool is_refilling(unsigned target);

_Noreturn void fail(const char *what);

#endif
