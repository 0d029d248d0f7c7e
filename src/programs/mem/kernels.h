/* SPDX-License-Identifier: BSD-3-Clause */
/* The instructions under test. */
#ifndef RB_KERNELS_H
#define RB_KERNELS_H

#include <jansson.h>
#include <stdbool.h>
#include <stddef.h>

/* Nothing after it starts until all loads, stores and flushes before it have completed. */
static inline void wait_for_memory(void)
{
#if defined(__x86_64__)
	__asm__ volatile("mfence; lfence" ::: "memory");
#elif defined(__aarch64__)
	__asm__ volatile("dsb sy; isb" ::: "memory");
#else
	__sync_synchronize();
#endif
}

/* The same for loads alone, which costs less. */
static inline void wait_for_load(void)
{
#if defined(__x86_64__)
	__asm__ volatile("lfence" ::: "memory");
#else
	wait_for_memory();
#endif
}

struct store_method {
	const char *name;
	const char *needs[2]; /* CPU features */
	bool durable;
	/* Works on whole, aligned pages. NULL where the architecture or the build lacks it. */
	void (*fill)(char *to, int value, size_t bytes);
};

/* Ends with an entry that has no name. */
extern const struct store_method store_methods[];

/* Each stores whole, aligned lines, and returns when they have reached the memory controller. */
extern const struct store_method persist_methods[];

/* The first of these store methods that can run here, or else memset. NULL ends the names. */
const struct store_method *first_usable(const char *const *names);

/* A new string that says what the CPU or the build lacks for a method, or NULL. */
json_t *why_unusable(const struct store_method *method);

enum { COPY, SCALE, ADD, TRIAD, KERNELS };

/* to = x, scale * y, x + y, or x + scale * y. Works on whole, aligned pages. */
typedef void stream_kernel(double *to, const double *x, const double *y, double scale,
			   size_t count);

/* The widest that the CPU has; NULL if it has no such stores. */
stream_kernel *const *stream_kernels(bool non_temporal);

#endif
