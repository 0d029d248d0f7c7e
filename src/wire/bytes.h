/* SPDX-License-Identifier: BSD-3-Clause */
/* Little-endian numbers of up to 8 bytes, at any address. */
#ifndef RB_BYTES_H
#define RB_BYTES_H

#include <endian.h>
#include <stdint.h>
#include <string.h>

static inline void rb_put(uint8_t *out, uint64_t value, size_t bytes)
{
	value = htole64(value);
	memcpy(out, &value, bytes);
}

static inline uint64_t rb_get(const uint8_t *in, size_t bytes)
{
	uint64_t value = 0;

	memcpy(&value, in, bytes);
	return le64toh(value);
}

#endif
