/* SPDX-License-Identifier: BSD-3-Clause */
/* The protocol of fio's old librpma engines. Ours extends its welcome, and keeps its answer. */
#ifndef RB_OLD_H
#define RB_OLD_H

#include "wire.h"

#define RB_OLD_WELCOME_BYTES 28
#define RB_OLD_SLOT_BYTES 512

size_t rb_old_welcome_encode(uint8_t *out, const struct rb_welcome *welcome);
size_t rb_old_request_encode(uint8_t *out, const struct rb_request *request);
size_t rb_old_answer_encode(uint8_t *out, uint64_t context);

/* Each returns false for a malformed message. */
bool rb_old_welcome_decode(const uint8_t *in, size_t bytes, struct rb_welcome *welcome);
bool rb_old_request_decode(const uint8_t *in, size_t bytes, struct rb_request *request);
bool rb_old_answer_decode(const uint8_t *in, size_t bytes, uint64_t *context);

/* How many requests an old server with so many slots can safely be sent at once. */
unsigned rb_old_usable_slots(unsigned slots);

#endif
