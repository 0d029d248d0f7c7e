/* SPDX-License-Identifier: BSD-3-Clause */
/* The handshake and the GPSPM messages: pure encode, decode and validate. See docs/protocol.md. */
#ifndef RB_WIRE_H
#define RB_WIRE_H

#include "../base/base.h"

#define RB_WIRE_VERSION 1
#define RB_HELLO_BYTES 19
#define RB_WELCOME_BYTES 43
#define RB_DESCRIPTOR_BYTES 21
#define RB_ANSWER_BYTES 9
#define RB_REFUSAL_BYTES 6
#define RB_REQUEST_HEAD_BYTES 16
#define RB_TAIL_BYTES 16
#define RB_MAX_SLOTS 1024
#define RB_MAX_RANGES 1024
#define RB_MAX_SLOT_AREA_BYTES (1U << 20)
#define RB_MIN_REGION_BYTES 8 /* what a flush reads */

/* With an errno, as an answer's context: the medium has failed. */
#define RB_FAILURE_CONTEXT (UINT64_C(1) << 63)

/* What a descriptor allows. The values are librpma's. */
enum {
	RB_USAGE_READ = 0x01,
	RB_USAGE_WRITE = 0x08,
	RB_USAGE_FLUSH_VISIBLE = 0x10,
	RB_USAGE_FLUSH_PERSISTENT = 0x20,
	RB_USAGE_FLUSH = RB_USAGE_FLUSH_VISIBLE | RB_USAGE_FLUSH_PERSISTENT,
};

struct rb_range {
	uint64_t offset;
	uint64_t bytes;
};

struct rb_descriptor {
	uint64_t address;
	uint64_t size_bytes;
	uint32_t key;
	uint8_t usage;
};

/* In both, version 0 stands for a peer that speaks only the old protocol. */
struct rb_hello {
	unsigned version;
	enum rb_method method;
	unsigned slots;
	unsigned max_ranges;
	bool knows_busy;  /* the client understands a welcome that says "busy" */
	bool may_return;  /* it has a quorum, and dials again if it loses this server */
	bool spares_logs; /* it leaves in place of writing, if the welcome tells of a user's log */
	uint64_t token;
};

struct rb_welcome {
	unsigned version;
	enum rb_method method;
	unsigned slots;
	bool direct_write_to_pmem;
	bool native_flush;
	struct rb_descriptor region;
	bool busy; /* the server has a client, and nothing else here counts */
	bool takes_commits;
	bool holds_users_log; /* one that no benchmark has marked may overlap the region */
	bool has_eadr;	      /* what is visible there is durable */
	bool has_token;	      /* and it is the client's, or there would be no welcome */
	uint64_t visit;	      /* starts at random, and grows by 1 with each client; 0 if not told */
};

/* A word that ends a log. Its value is never 0. */
struct rb_tail {
	uint64_t offset;
	uint64_t value;
};

/* A request with no range is the client's goodbye. */
struct rb_request {
	uint64_t context;
	unsigned count;
	struct rb_range *ranges;
};

static inline bool rb_range_fits(uint64_t offset, uint64_t bytes, uint64_t size_bytes)
{
	uint64_t end = offset + bytes;

	return end > offset && end <= size_bytes; /* neither empty nor wrapped */
}

/* An immediate names an offset in units of 1 << this, so that 32 bits span the region. */
static inline unsigned rb_immediate_shift(uint64_t region_bytes)
{
	uint64_t high = (region_bytes - 1) >> 32;

	return high ? 64 - (unsigned)__builtin_clzll(high) : 0;
}

/* The size of a receive slot that holds any request of up to max_ranges. */
size_t rb_slot_bytes(unsigned max_ranges);

/* Encoders return the number of bytes written. */
size_t rb_descriptor_encode(uint8_t *out, const struct rb_descriptor *descriptor);
size_t rb_hello_encode(uint8_t *out, const struct rb_hello *hello);
size_t rb_welcome_encode(uint8_t *out, const struct rb_welcome *welcome);
size_t rb_request_encode(uint8_t *out, unsigned version, const struct rb_request *request);
size_t rb_commit_encode(uint8_t *out, const struct rb_request *request, struct rb_tail tail);
size_t rb_answer_encode(uint8_t *out, uint64_t context);

/* What a server sends with its rejection of a stranger. */
enum rb_refusal { RB_NO_REFUSAL, RB_HOST_NOT_ALLOWED, RB_OTHER_TOKEN };

size_t rb_refusal_encode(uint8_t *out, enum rb_refusal reason);
enum rb_refusal rb_refusal_decode(const uint8_t *in, size_t bytes);

/* What a hello says, unchecked. */
struct rb_hello rb_hello_peek(const uint8_t *in, size_t bytes);

/* Fails with EPROTO. */
__attribute__((cold)) int rb_malformed(struct rb_error *error, const char *what);

void rb_descriptor_decode(const uint8_t *in, struct rb_descriptor *descriptor);
int rb_hello_decode(const uint8_t *in, size_t bytes, struct rb_hello *hello,
		    struct rb_error *error);
int rb_welcome_decode(const uint8_t *in, size_t bytes, struct rb_welcome *welcome,
		      struct rb_error *error);
int rb_answer_decode(const uint8_t *in, size_t bytes, uint64_t *context, struct rb_error *error);

/* Succeeds only if every range lies in the region. request->ranges holds terms->max_ranges. */
int rb_request_decode(const uint8_t *in, size_t bytes, const struct rb_hello *terms,
		      uint64_t region_bytes, struct rb_request *request, struct rb_error *error);
/* A commit is a request with a tail after its ranges. The tail is an aligned word of the region. */
bool rb_is_commit(const uint8_t *in, size_t bytes, const struct rb_hello *terms);
int rb_commit_decode(const uint8_t *in, size_t bytes, const struct rb_hello *terms,
		     uint64_t region_bytes, struct rb_request *request, struct rb_tail *tail,
		     struct rb_error *error);
size_t rb_tail_encode(uint8_t *out, struct rb_tail tail);
int rb_tail_decode(const uint8_t *in, uint64_t region_bytes, struct rb_tail *tail,
		   struct rb_error *error);
/* As rb_request_decode(), for a write with an immediate. It leaves the context alone. */
int rb_immediate_decode(uint32_t immediate, uint64_t bytes, const struct rb_hello *terms,
			uint64_t region_bytes, struct rb_request *request, struct rb_error *error);

#endif
