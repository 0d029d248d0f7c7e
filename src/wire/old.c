/* SPDX-License-Identifier: BSD-3-Clause */
#include "old.h"

#include "bytes.h"

enum {
	FIELD_BYTES = 9, /* a protobuf tag and a fixed64 */
	REQUEST_FIELDS = 3,
	OLD_REQUEST_BYTES = REQUEST_FIELDS * FIELD_BYTES,
};

static uint8_t field_tag(size_t number)
{
	return (uint8_t)(number << 3 | 1);
}

static void put_field(uint8_t *out, size_t number, uint64_t value)
{
	out[0] = field_tag(number);
	rb_put(out + 1, value, 8);
}

size_t rb_descriptor_encode(uint8_t *out, const struct rb_descriptor *descriptor)
{
	rb_put(out, descriptor->address, 8);
	rb_put(out + 8, descriptor->size_bytes, 8);
	rb_put(out + 16, descriptor->key, 4);
	out[20] = descriptor->usage;
	return RB_DESCRIPTOR_BYTES;
}

void rb_descriptor_decode(const uint8_t *in, struct rb_descriptor *descriptor)
{
	descriptor->address = rb_get(in, 8);
	descriptor->size_bytes = rb_get(in + 8, 8);
	descriptor->key = (uint32_t)rb_get(in + 16, 4);
	descriptor->usage = in[20];
}

size_t rb_old_welcome_encode(uint8_t *out, const struct rb_welcome *welcome)
{
	memset(out, 0, RB_OLD_WELCOME_BYTES);
	rb_put(out, welcome->slots, 2);
	out[2] = welcome->direct_write_to_pmem;
	out[3] = (uint8_t)rb_descriptor_encode(out + 4, &welcome->region);
	return RB_OLD_WELCOME_BYTES;
}

bool rb_old_welcome_decode(const uint8_t *in, size_t bytes, struct rb_welcome *welcome)
{
	if (bytes < RB_OLD_WELCOME_BYTES || in[2] > 1 || in[3] != RB_DESCRIPTOR_BYTES)
		return false;
	welcome->slots = (unsigned)rb_get(in, 2);
	welcome->direct_write_to_pmem = in[2];
	rb_descriptor_decode(in + 4, &welcome->region);
	/* The old protocol has two methods, and only GPSPM has slots. Ours then names its own. */
	welcome->method = welcome->slots ? RB_GPSPM : RB_APM;
	return true;
}

size_t rb_old_request_encode(uint8_t *out, const struct rb_request *request)
{
	put_field(out, 1, request->count ? request->ranges->offset : 0);
	put_field(out + FIELD_BYTES, 2, request->count ? request->ranges->bytes : 0);
	put_field(out + OLD_REQUEST_BYTES - FIELD_BYTES, 3, request->context);
	return OLD_REQUEST_BYTES;
}

/* Protobuf lets fields come in any order. They usually come by number, so the search starts there.
 */
static inline bool get_field(const uint8_t *request, size_t number, uint64_t *value)
{
	for (size_t turn = 0; turn < REQUEST_FIELDS; turn++) {
		const uint8_t *field = request + (number - 1 + turn) % REQUEST_FIELDS * FIELD_BYTES;

		if (!RB_UNLIKELY(*field != field_tag(number))) {
			*value = rb_get(field + 1, 8);
			return true;
		}
	}
	return false;
}

bool rb_old_request_decode(const uint8_t *in, size_t bytes, struct rb_request *request)
{
	struct rb_range range;

	if (bytes != OLD_REQUEST_BYTES || !get_field(in, 1, &range.offset) ||
	    !get_field(in, 2, &range.bytes) || !get_field(in, 3, &request->context))
		return false;
	request->ranges[0] = range;
	request->count = range.offset || range.bytes;
	return true;
}

size_t rb_old_answer_encode(uint8_t *out, uint64_t context)
{
	put_field(out, 1, context);
	return RB_ANSWER_BYTES;
}

bool rb_old_answer_decode(const uint8_t *in, size_t bytes, uint64_t *context)
{
	if (bytes != RB_ANSWER_BYTES || in[0] != field_tag(1))
		return false;
	*context = rb_get(in + 1, 8);
	return true;
}

/* fio 3.33's server can overrun its heap while all its slots hold requests, so one stays free. */
unsigned rb_old_usable_slots(unsigned slots)
{
	return RB_MAX(slots, 2) - 1;
}
