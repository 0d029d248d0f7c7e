/* SPDX-License-Identifier: BSD-3-Clause */
/* What the two workloads of rpmabench-verify share. */
#ifndef VERIFY_H
#define VERIFY_H

#include "options.h"

#include <string.h>

#define RECORD_BYTES UINT64_C(8192) /* more than a packet, so that a record can tear */
#define DEPTH 16
#define MAX_PLACES 65536

/* What the writer was told. It is mapped from the file that log= names, and so outlives it. */
struct ledger {
	uint64_t run;
	uint64_t acknowledged, issued;
	/* Plain writes: a place holds version "acknowledged", or the next if that was issued. */
	struct place {
		uint32_t acknowledged, issued;
	} places[MAX_PLACES];
};

/* The start of a target's region, as it was read back. */
struct image {
	uint8_t *data;
	uint64_t bytes;
};

struct findings {
	uint64_t checked, lost, torn, cut_short;
};

struct trial {
	struct rb_client *client;
	struct ledger *ledger;
	unsigned targets, quorum;
	struct image images[RB_MAX_TARGETS];
	uint8_t (*buffers)[RECORD_BYTES]; /* DEPTH of them */
};

struct workload {
	/* Prepares the region, and returns how many acknowledgements must come before the cut. */
	uint64_t (*start)(struct trial *trial);
	/* Queues a record from a free buffer, with that as its context. Returns false for none. */
	bool (*issue)(struct trial *trial, unsigned buffer);
	/* NULL if records complete in order, so that the ledger's count says which did. */
	void (*acknowledge)(struct trial *trial, unsigned buffer);
	struct findings (*check)(const struct trial *trial);
};

extern const struct workload plain_writes, appends;

/* Every byte follows from the run and the name. */
static inline void make_record(const struct ledger *ledger, uint8_t *out, uint64_t name)
{
	uint64_t seed = rb_mix64(ledger->run ^ name);

	for (size_t at = 0; at < RECORD_BYTES; at += 8) {
		uint64_t word = rb_mix64(seed + at);

		memcpy(out + at, &word, 8);
	}
}

#endif
