/* SPDX-License-Identifier: BSD-3-Clause */
#include "wire.h"

#include "bytes.h"
#include "old.h"

enum {
	HEADER_BYTES = RB_REQUEST_HEAD_BYTES,
	RANGE_BYTES = 16,
	SHORTEST_HELLO_BYTES = 10,
	HELLO_KNOWS_BUSY = 1,
	HELLO_MAY_RETURN = 2,
	HELLO_SPARES_LOGS = 4,
	WELCOME_NATIVE_FLUSH = 1,
	WELCOME_BUSY = 2,
	WELCOME_TAKES_COMMITS = 4,
	WELCOME_HOLDS_USERS_LOG = 8,
	WELCOME_HAS_TOKEN = 16,
	WELCOME_HAS_EADR = 32,
	SHORTEST_WELCOME_BYTES = 35, /* with the extension */
};

static const uint8_t magic[4] = {'R', 'P', 'M', 'B'};

static bool is_extension(const uint8_t *in, size_t bytes, size_t fewest_bytes)
{
	return bytes >= fewest_bytes && memcmp(in, magic, sizeof(magic)) == 0;
}

int rb_malformed(struct rb_error *error, const char *what)
{
	return RB_FAIL(error, EPROTO,
		       "the peer sent a malformed %s; check that the address and port lead to a "
		       "librpma engine",
		       what);
}

size_t rb_slot_bytes(unsigned max_ranges)
{
	return RB_MAX((size_t)RB_OLD_SLOT_BYTES, HEADER_BYTES + (size_t)RANGE_BYTES * max_ranges);
}

size_t rb_hello_encode(uint8_t *out, const struct rb_hello *hello)
{
	memcpy(out, magic, sizeof(magic));
	out[4] = (uint8_t)hello->version;
	out[5] = (uint8_t)hello->method;
	rb_put(out + 6, hello->slots, 2);
	rb_put(out + 8, hello->max_ranges, 2);
	out[10] = (hello->knows_busy ? HELLO_KNOWS_BUSY : 0) |
		  (hello->may_return ? HELLO_MAY_RETURN : 0) |
		  (hello->spares_logs ? HELLO_SPARES_LOGS : 0);
	rb_put(out + 11, hello->token, 8);
	return RB_HELLO_BYTES;
}

struct rb_hello rb_hello_peek(const uint8_t *in, size_t bytes)
{
	if (!is_extension(in, bytes, SHORTEST_HELLO_BYTES))
		return (struct rb_hello){.max_ranges = 1};
	uint8_t flags = bytes > SHORTEST_HELLO_BYTES ? in[10] : 0;

	return (struct rb_hello){
		.version = RB_MIN(in[4], RB_WIRE_VERSION),
		.method = in[5],
		.slots = (unsigned)rb_get(in + 6, 2),
		.max_ranges = (unsigned)rb_get(in + 8, 2),
		.knows_busy = flags & HELLO_KNOWS_BUSY,
		.may_return = flags & HELLO_MAY_RETURN,
		.spares_logs = flags & HELLO_SPARES_LOGS,
		.token = bytes < RB_HELLO_BYTES ? 0 : rb_get(in + 11, 8),
	};
}

int rb_hello_decode(const uint8_t *in, size_t bytes, struct rb_hello *hello, struct rb_error *error)
{
	*hello = rb_hello_peek(in, bytes);
	if (!is_extension(in, bytes, SHORTEST_HELLO_BYTES))
		return 0;
	if (!hello->version || !hello->slots || hello->slots > RB_MAX_SLOTS || !hello->max_ranges ||
	    hello->max_ranges > RB_MAX_RANGES ||
	    hello->slots * rb_slot_bytes(hello->max_ranges) > RB_MAX_SLOT_AREA_BYTES)
		return rb_malformed(error, "hello");
	return 0;
}

size_t rb_refusal_encode(uint8_t *out, enum rb_refusal reason)
{
	memcpy(out, magic, sizeof(magic));
	out[4] = RB_WIRE_VERSION;
	out[5] = (uint8_t)reason;
	return RB_REFUSAL_BYTES;
}

enum rb_refusal rb_refusal_decode(const uint8_t *in, size_t bytes)
{
	return is_extension(in, bytes, RB_REFUSAL_BYTES) ? in[5] : RB_NO_REFUSAL;
}

size_t rb_welcome_encode(uint8_t *out, const struct rb_welcome *welcome)
{
	rb_old_welcome_encode(out, welcome);
	if (!welcome->version)
		return RB_OLD_WELCOME_BYTES;
	memcpy(out + RB_OLD_WELCOME_BYTES, magic, sizeof(magic));
	out[32] = (uint8_t)welcome->version;
	out[33] = (uint8_t)welcome->method;
	out[34] = (welcome->native_flush ? WELCOME_NATIVE_FLUSH : 0) |
		  (welcome->busy ? WELCOME_BUSY : 0) |
		  (welcome->takes_commits ? WELCOME_TAKES_COMMITS : 0) |
		  (welcome->holds_users_log ? WELCOME_HOLDS_USERS_LOG : 0) |
		  (welcome->has_token ? WELCOME_HAS_TOKEN : 0) |
		  (welcome->has_eadr ? WELCOME_HAS_EADR : 0);
	rb_put(out + SHORTEST_WELCOME_BYTES, welcome->visit, 8);
	return RB_WELCOME_BYTES;
}

int rb_welcome_decode(const uint8_t *in, size_t bytes, struct rb_welcome *welcome,
		      struct rb_error *error)
{
	*welcome = (struct rb_welcome){0};
	if (!rb_old_welcome_decode(in, bytes, welcome))
		return rb_malformed(error, "welcome");
	if (welcome->region.size_bytes < RB_MIN_REGION_BYTES ||
	    !rb_range_fits(welcome->region.address, welcome->region.size_bytes, UINT64_MAX))
		return rb_malformed(error, "region descriptor");
	if (bytes < SHORTEST_WELCOME_BYTES ||
	    memcmp(in + RB_OLD_WELCOME_BYTES, magic, sizeof(magic)) != 0)
		return 0;
	welcome->version = in[32];
	welcome->method = in[33];
	welcome->native_flush = in[34] & WELCOME_NATIVE_FLUSH;
	welcome->busy = in[34] & WELCOME_BUSY;
	welcome->takes_commits = in[34] & WELCOME_TAKES_COMMITS;
	welcome->holds_users_log = in[34] & WELCOME_HOLDS_USERS_LOG;
	welcome->has_token = in[34] & WELCOME_HAS_TOKEN;
	welcome->has_eadr = in[34] & WELCOME_HAS_EADR;
	welcome->visit = bytes < RB_WELCOME_BYTES ? 0 : rb_get(in + SHORTEST_WELCOME_BYTES, 8);
	if (!welcome->version || welcome->version > RB_WIRE_VERSION)
		return rb_malformed(error, "welcome");
	return 0;
}

size_t rb_request_encode(uint8_t *out, unsigned version, const struct rb_request *request)
{
	if (!version)
		return rb_old_request_encode(out, request);
	uint8_t *next = out + HEADER_BYTES;

	rb_put(out, request->context, 8);
	rb_put(out + 8, request->count, 8);
	for (unsigned i = 0; i < request->count; i++, next += RANGE_BYTES) {
		rb_put(next, request->ranges[i].offset, 8);
		rb_put(next + 8, request->ranges[i].bytes, 8);
	}
	return (size_t)(next - out);
}

size_t rb_tail_encode(uint8_t *out, struct rb_tail tail)
{
	rb_put(out, tail.offset, 8);
	rb_put(out + 8, tail.value, 8);
	return RB_TAIL_BYTES;
}

int rb_tail_decode(const uint8_t *in, uint64_t region_bytes, struct rb_tail *tail,
		   struct rb_error *error)
{
	*tail = (struct rb_tail){rb_get(in, 8), rb_get(in + 8, 8)};
	if (!tail->value || tail->offset % 8 || !rb_range_fits(tail->offset, 8, region_bytes))
		return rb_malformed(error, "commit");
	return 0;
}

size_t rb_commit_encode(uint8_t *out, const struct rb_request *request, struct rb_tail tail)
{
	size_t bytes = rb_request_encode(out, RB_WIRE_VERSION, request);

	return bytes + rb_tail_encode(out + bytes, tail);
}

static bool decode_list(const uint8_t *in, size_t bytes, unsigned max_ranges,
			struct rb_request *request)
{
	if (bytes < HEADER_BYTES)
		return false;
	uint64_t count = rb_get(in + 8, 8);

	if (count > max_ranges || bytes != HEADER_BYTES + count * RANGE_BYTES)
		return false;
	request->context = rb_get(in, 8);
	request->count = (unsigned)count;
	in += HEADER_BYTES;
	for (unsigned i = 0; i < count; i++, in += RANGE_BYTES)
		request->ranges[i] = (struct rb_range){rb_get(in, 8), rb_get(in + 8, 8)};
	return true;
}

static int check_ranges(const struct rb_request *request, uint64_t region_bytes,
			struct rb_error *error)
{
	for (unsigned i = 0; i < request->count; i++) {
		const struct rb_range *range = &request->ranges[i];

		if (!rb_range_fits(range->offset, range->bytes, region_bytes))
			return RB_FAIL(error, ERANGE,
				       "the client asked to flush %" PRIu64 " bytes at %" PRIu64
				       ", outside the region of %" PRIu64
				       " bytes; check its size and offset",
				       range->bytes, range->offset, region_bytes);
	}
	return 0;
}

int rb_request_decode(const uint8_t *in, size_t bytes, const struct rb_hello *terms,
		      uint64_t region_bytes, struct rb_request *request, struct rb_error *error)
{
	if (!(terms->version ? decode_list(in, bytes, terms->max_ranges, request)
			     : rb_old_request_decode(in, bytes, request)))
		return rb_malformed(error, "flush request");
	return check_ranges(request, region_bytes, error);
}

bool rb_is_commit(const uint8_t *in, size_t bytes, const struct rb_hello *terms)
{
	return terms->version && bytes > HEADER_BYTES + RB_TAIL_BYTES &&
	       (bytes - HEADER_BYTES - RB_TAIL_BYTES) / RANGE_BYTES == rb_get(in + 8, 8);
}

int rb_commit_decode(const uint8_t *in, size_t bytes, const struct rb_hello *terms,
		     uint64_t region_bytes, struct rb_request *request, struct rb_tail *tail,
		     struct rb_error *error)
{
	size_t request_bytes = bytes - RB_TAIL_BYTES;

	if (rb_tail_decode(in + request_bytes, region_bytes, tail, error))
		return -1;
	return rb_request_decode(in, request_bytes, terms, region_bytes, request, error);
}

int rb_immediate_decode(uint32_t immediate, uint64_t bytes, const struct rb_hello *terms,
			uint64_t region_bytes, struct rb_request *request, struct rb_error *error)
{
	if (!terms->version)
		return rb_malformed(error, "flush request");
	request->count = 1;
	request->ranges[0] =
		(struct rb_range){(uint64_t)immediate << rb_immediate_shift(region_bytes), bytes};
	return check_ranges(request, region_bytes, error);
}

size_t rb_answer_encode(uint8_t *out, uint64_t context)
{
	return rb_old_answer_encode(out, context);
}

int rb_answer_decode(const uint8_t *in, size_t bytes, uint64_t *context, struct rb_error *error)
{
	return rb_old_answer_decode(in, bytes, context) ? 0 : rb_malformed(error, "flush response");
}
