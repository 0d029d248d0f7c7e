/* SPDX-License-Identifier: BSD-3-Clause */
/* A log on one target: where each record goes, and its tail. Failures are the channel's. */
#ifndef RB_LOG_H
#define RB_LOG_H

#include "../method/method.h"
#include "recover.h"
#include "stamp.h"

#define RB_FIRST_EPOCH 1

/* Offsets are the region's. */
struct rb_log {
	struct rb_channel *channel;
	const struct rb_persistency *method;
	enum rb_commit commit;
	uint64_t segment_bytes, tail_offset;
	uint64_t end, segment_end; /* of the newest record, and of its segment */
	uint64_t lap_start;	   /* the bytes of all earlier laps */
	uint64_t opening_flush;	   /* the one that covers this segment's first record */
};

/* Starts an empty log. From then on each flush of the channel is a commit, so *log must stay. */
int rb_log_start(struct rb_log *log, struct rb_channel *channel,
		 const struct rb_client_config *config, uint32_t id);

/* The same for a log that is there, and is durable up to this position. */
void rb_log_resume(struct rb_log *log, struct rb_channel *channel,
		   const struct rb_client_config *config, uint64_t position);

static inline uint64_t rb_log_position(const struct rb_log *log)
{
	return log->lap_start + log->end;
}

/* A position before which all is durable, if only the newest records of so many bytes are not. */
uint64_t rb_log_durable_position(const struct rb_log *log, uint64_t unanswered_bytes);

/* Queues a record that has its header. */
int rb_log_append(struct rb_log *log, uint64_t local, uint64_t bytes, void *context);

/* Whether that needs no wait for an earlier segment. */
bool rb_log_has_room(const struct rb_log *log, uint64_t bytes);

/* Whether one completion ends this append: the method allows it, and it needs no new segment. */
static inline bool rb_log_goes_alone(const struct rb_log *log, uint64_t bytes)
{
	return log->end + bytes <= log->segment_end && log->method->commit_alone;
}

/* If so, and on a quiet channel: appends and commits a record, and waits for that. */
int rb_log_append_alone(struct rb_log *log, uint64_t local, uint64_t bytes);

#endif
