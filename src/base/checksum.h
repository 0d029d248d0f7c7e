/* SPDX-License-Identifier: BSD-3-Clause */
/* A record's checksum. docs/logs.md defines it. */
#ifndef RB_CHECKSUM_H
#define RB_CHECKSUM_H

#include <stddef.h>
#include <stdint.h>

uint32_t rb_checksum(uint32_t log_id, uint64_t sequence, const uint8_t *data, size_t bytes);

/* The same value without the CPU's CRC instruction. */
uint32_t rb_checksum_portable(uint32_t log_id, uint64_t sequence, const uint8_t *data,
			      size_t bytes);

#endif
