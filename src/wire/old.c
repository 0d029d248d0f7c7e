/* SPDX-License-Identifier: BSD-3-Clause */
#include "old.h"

#include "bytes.h"

enum {
	FIELD_BYTES = 9, /* a protobuf tag and a fixed64 */
	OLD_REQUEST_BYTES = 3 * FIELD_BYTES,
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
	/* An old server names no method, but only its GPSPM form has slots. */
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

/* Protobuf lets fields come in any order. */
bool rb_old_request_decode(const uint8_t *in, size_t bytes, struct rb_request *request)
{
	uint64_t values[4] = {0};
	unsigned seen = 0;

	if (bytes != OLD_REQUEST_BYTES)
		return false;
	for (const uint8_t *field = in; field < in + bytes; field += FIELD_BYTES) {
		uint8_t tag = *field;
		size_t number = tag >> 3;

		if (number > 3 || tag != field_tag(number))
			return false;
		values[number] = rb_get(field + 1, 8);
		seen |= 1U << number;
	}
	request->ranges[0] = (struct rb_range){values[1], values[2]};
	request->count = values[1] || values[2];
	request->context = values[3];
	return seen == 0xe;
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
