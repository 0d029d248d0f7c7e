/* SPDX-License-Identifier: BSD-3-Clause */
/* The first half of an opening. It reads and judges the replicas, and changes none. */
#ifndef RB_SURVEY_H
#define RB_SURVEY_H

#include "open.h"
#include "trailer.h"

struct rb_replica {
	struct rb_channel *channel;
	unsigned index; /* among the opening's channels */
	struct rb_trailer trailer;
	bool is_whole;	      /* it holds the chosen log, and that recovers */
	struct rb_cursor end; /* if it is not whole, the most that it can have answered for */
	uint64_t first;	      /* the number of its oldest record */
	uint64_t digest;      /* of all its records */
};

struct rb_survey {
	const struct rb_opening *opening;
	struct rb_replica replicas[RB_MAX_TARGETS]; /* in the end, from the worst to the best */
	unsigned count;
	uint64_t region_bytes;
	struct rb_buffers piece; /* attached to every channel */
	uint8_t *image, *spare;	 /* of the best replica, and of the one that is being read */
	uint32_t id;
};

static inline const struct rb_replica *rb_survey_best(const struct rb_survey *survey)
{
	return &survey->replicas[survey->count - 1];
}

/*
 * Takes a survey with its channels and its memory. Returns 1 if the best replica has every record
 * that may have been acknowledged, and 0 if all targets are there and none has a log.
 */
int rb_survey_take(struct rb_survey *survey);

#endif
