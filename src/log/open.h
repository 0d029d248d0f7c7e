/* SPDX-License-Identifier: BSD-3-Clause */
/* Opening a log: recovering it from its replicas, and making them agree. docs/logs.md has the
 * steps. */
#ifndef RB_OPEN_H
#define RB_OPEN_H

#include "log.h"

struct rb_opening {
	const struct rb_client_config *config;
	struct rb_channel *channels[RB_MAX_TARGETS]; /* of those that are there: a quorum or more */
	unsigned present, targets, quorum;
	rb_record_visitor *visit; /* may be NULL */
	void *context;
	struct rb_error *error;
};

/*
 * Returns 1 with the log's end, for rb_log_resume(), or 0 if all targets are there and none has a
 * log. No I/O may be in flight. A cut at any step loses no record that was acknowledged or visited.
 */
int rb_log_open(const struct rb_opening *opening, struct rb_cursor *end);

#endif
