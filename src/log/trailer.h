/* SPDX-License-Identifier: BSD-3-Clause */
/* A target's trailer, over a channel that has nothing in flight. Each call waits for the target. */
#ifndef RB_TRAILER_H
#define RB_TRAILER_H

#include "../method/method.h"
#include "../wire/label.h"

struct rb_trailer {
	struct rb_label label;
	uint64_t epoch;	  /* of the writer whose records these are */
	uint64_t promise; /* the highest epoch that any opening has taken */
};

/* Fails unless the target can hold this client's log. Flushes are then no longer commits. */
int rb_trailer_prepare(struct rb_channel *channel, const struct rb_client_config *config);

/* Reads it through RB_TRAILER_HEAD_BYTES of the attached memory. */
int rb_trailer_read(struct rb_channel *channel, uint64_t local, struct rb_trailer *trailer);

/* Makes one word durable: that at RB_LABEL_AT, RB_EPOCH_AT or RB_PROMISE_AT. */
int rb_trailer_store(struct rb_channel *channel, unsigned at, uint64_t value);

/* Makes the epoch, the promise and all tails durable. The label must say that this is no log. */
int rb_trailer_fill(struct rb_channel *channel, uint64_t epoch, uint64_t tail);

/* The label of this client's log. */
uint64_t rb_trailer_label(const struct rb_client_config *config, uint32_t id, bool is_copying);

#endif
