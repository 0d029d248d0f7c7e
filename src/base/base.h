/* SPDX-License-Identifier: BSD-3-Clause */
/* Errors, notices and time, for all of the core. */
#ifndef RB_BASE_H
#define RB_BASE_H

#include "../rpmabench.h"

#include <errno.h>
#include <inttypes.h>

#define RB_MIN(a, b) ((a) < (b) ? (a) : (b))
#define RB_MAX(a, b) ((a) > (b) ? (a) : (b))
#define RB_UNLIKELY(condition) __builtin_expect(!!(condition), 0)
#define RB_ASSUME(condition) ((condition) ? (void)0 : __builtin_unreachable())
#define RB_OUT_OF_LINE __attribute__((noinline))
#define RB_FLAT __attribute__((flatten)) /* inlines what it calls */
#define RB_HOT __attribute__((hot))	 /* kept together, wherever the rest of the code lies */
#define RB_MIB(bytes) ((double)(bytes) / (1 << 20))
#define RB_SECONDS(us) ((double)(us) / 1e6)

/* Each public call that takes an error begins with this, so that the caller may use it again. */
static inline void rb_clear_error(struct rb_error *error)
{
	error->code = 0;
	error->text[0] = '\0';
}

/* Keeps the first failure, which is the cause of any later one. */
__attribute__((cold, format(printf, 3, 4))) void rb_set_error(struct rb_error *error, int code,
							      const char *format, ...);

/* A macro, so that the compiler and the analyser see the result. */
#define RB_FAIL(...) (rb_set_error(__VA_ARGS__), -1)

__attribute__((format(printf, 2, 3))) void rb_notice(const struct rb_endpoint *endpoint,
						     const char *format, ...);

/* Fails with ECANCELED if the caller's stop() says so. */
int rb_check_stop(const struct rb_endpoint *endpoint, struct rb_error *error);

/* Zeroed memory, or NULL with the error set. */
void *rb_allocate(size_t bytes, struct rb_error *error);

#define RB_CACHE_LINE_BYTES 64
#define RB_WORD_BYTES 8 /* what a power cut cannot tear, if aligned */

/* The same, starting on a page. */
void *rb_allocate_aligned(size_t bytes, struct rb_error *error);

/* A copy to free(), or NULL with the error set. */
char *rb_copy_text(const char *text, struct rb_error *error);

/* Cuts the next item, less its blanks, off a list such as "A, B". After the last, *rest is NULL. */
char *rb_next_item(char **rest);

/* The number after a prefix, in the first line of a file that starts with that prefix. */
int64_t rb_read_number(const char *path, const char *prefix, int64_t otherwise);

static inline uint64_t rb_round_up(uint64_t value, uint64_t unit)
{
	return (value + unit - 1) / unit * unit;
}

#define RB_GOLDEN_RATIO UINT64_C(0x9e3779b97f4a7c15)

/* SplitMix64: a well-spread random number for each input. */
static inline uint64_t rb_mix64(uint64_t value)
{
	value = (value + 1) * RB_GOLDEN_RATIO;
	value = (value ^ value >> 30) * UINT64_C(0xbf58476d1ce4e5b9);
	value = (value ^ value >> 27) * UINT64_C(0x94d049bb133111eb);
	return value ^ value >> 31;
}

uint64_t rb_now_ns(void);
uint64_t rb_now_us(void);

/* Whether a limit has passed since start_us. A limit of 0 never does. */
bool rb_expired(uint64_t start_us, uint64_t limit_us);

#endif
