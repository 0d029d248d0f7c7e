/* SPDX-License-Identifier: BSD-3-Clause */
/* A target's trailer, over a channel that has nothing in flight. Each call waits for the target. */
#ifndef RB_TRAILER_H
#define RB_TRAILER_H

#include "../method/method.h"
#include "../wire/label.h"

#define RB_UNKNOWN_RECORDS UINT64_MAX

/* What a log is written with. It is zeros in a log of an earlier format. */
struct rb_shape {
	unsigned targets, quorum;
};

struct rb_trailer {
	struct rb_label label;
	uint64_t epoch;	  /* of the writer whose records these are */
	uint64_t promise; /* the highest epoch that any opening has taken */
	uint64_t held;	  /* while it is being copied: the newest record that it answered for */
	struct rb_shape shape;
};

static inline bool rb_trailer_bears(const struct rb_trailer *trailer, uint32_t id)
{
	return trailer->label.format && trailer->label.id == id;
}

/* The trailer of a whole replica of this client's log. */
struct rb_trailer rb_trailer_of(const struct rb_client_config *config, uint32_t id, uint64_t epoch);

/* Fails unless the target can hold this client's log. Flushes are then no longer commits. */
int rb_trailer_prepare(struct rb_channel *channel, const struct rb_client_config *config);

/* Reads it through RB_TRAILER_HEAD_BYTES of the attached memory. */
int rb_trailer_read(struct rb_channel *channel, uint64_t local, struct rb_trailer *trailer);

/* Makes one word durable, such as that at RB_LABEL_AT. */
int rb_trailer_store(struct rb_channel *channel, unsigned at, uint64_t value);

/* Makes each word durable in turn, and the label last. Another log's label must be gone before. */
int rb_trailer_write(struct rb_channel *channel, const struct rb_trailer *trailer);

/* Makes the last so many tails durable. It is one, unless the label says that this is no log. */
int rb_trailer_store_tails(struct rb_channel *channel, uint64_t count, uint64_t tail);

#endif
