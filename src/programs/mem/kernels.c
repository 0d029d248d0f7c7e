/* SPDX-License-Identifier: BSD-3-Clause */
#include "kernels.h"

#include <string.h>

static void store_memset(char *to, int value, size_t bytes)
{
	memset(to, value, bytes);
}

#ifdef MEM_HAS_PMDK
#include <libpmem.h>

#define LIBPMEM(function) function

static void store_pmem_memset_nodrain(char *to, int value, size_t bytes)
{
	pmem_memset_nodrain(to, value, bytes);
	pmem_drain();
}

static void store_pmem_memset_nt(char *to, int value, size_t bytes)
{
	pmem_memset(to, value, bytes, PMEM_F_MEM_NONTEMPORAL);
}

static void persist_pmem_persist(char *to, int value, size_t bytes)
{
	memset(to, value, bytes);
	pmem_persist(to, bytes);
	wait_for_memory();
}
#else
#define LIBPMEM(function) NULL
#endif

/* The empty asm keeps the compiler from turning a loop into a call of memset or memcpy. */
#define KEEP_LOOP() __asm__ volatile("" ::: "memory")

/* From 1 KiB on, a Zen 2 core loses a sixth of its bandwidth. */
#define PREFETCH_BYTES 512

/* NOLINTBEGIN(bugprone-macro-parentheses): the arguments are attributes and types */
#define KERNEL(name, attribute, vector, store, fence, value) \
	attribute static void name(double *to, const double *x, const double *y, double scale, \
				   size_t count) \
	{ \
		const vector *xs = (const vector *)x, *ys = (const vector *)y; \
		(void)scale; \
		_Pragma("GCC unroll 4") for (size_t i = 0; i < count * 8 / sizeof(vector); i++) \
		{ \
			__builtin_prefetch((const char *)&xs[i] + PREFETCH_BYTES); \
			__builtin_prefetch((const char *)&ys[i] + PREFETCH_BYTES); \
			store(to + i * (sizeof(vector) / 8), value); \
			KEEP_LOOP(); \
		} \
		fence; \
	}

/* NOLINTEND(bugprone-macro-parentheses) */

#define KERNEL_SET(set, ...) \
	KERNEL(set##_copy, __VA_ARGS__, xs[i]) \
	KERNEL(set##_scale, __VA_ARGS__, scale *ys[i]) \
	KERNEL(set##_add, __VA_ARGS__, xs[i] + ys[i]) \
	KERNEL(set##_triad, __VA_ARGS__, xs[i] + scale * ys[i]) \
	static stream_kernel *const set[KERNELS] = {set##_copy, set##_scale, set##_add, \
						    set##_triad};

#ifdef __x86_64__
#include <cpuid.h>
#include <x86intrin.h> /* GCC 8 has _mm_clwb and _mm_clflushopt only here */

#define X86(function) function
#define TARGET(features) __attribute__((target(features)))
#define NO_FLUSH(line) (void)(line)

#define MEMSET_THEN(name, features, flush) \
	TARGET(features) static void store_##name(char *to, int value, size_t bytes) \
	{ \
		for (char *page = to; page < to + bytes; page += 4096) { \
			memset(page, value, 4096); \
			KEEP_LOOP(); \
			for (char *line = page; line < page + 4096; line += 64) \
				flush(line); \
		} \
		_mm_sfence(); \
	}

#define VECTOR_STORES(name, features, vector, broadcast, store, flush) \
	TARGET(features) static void store_##name(char *to, int value, size_t bytes) \
	{ \
		const vector filler = broadcast((char)value); \
		_Pragma("GCC unroll 4") for (char *line = to; line < to + bytes; line += 64) \
		{ \
			_Pragma("GCC unroll 4") for (size_t at = 0; at < 64; at += sizeof(filler)) \
				store((void *)(line + at), filler); \
			KEEP_LOOP(); \
			flush(line); \
		} \
		_mm_sfence(); \
	}

#define WIDTH(name, features, vector, prefix, bits) \
	VECTOR_STORES(name, features, vector##i, prefix##_set1_epi8, prefix##_store_si##bits, \
		      NO_FLUSH) \
	VECTOR_STORES(name##_clwb, features ",clwb", vector##i, prefix##_set1_epi8, \
		      prefix##_store_si##bits, _mm_clwb) \
	VECTOR_STORES(name##_nt, features, vector##i, prefix##_set1_epi8, \
		      prefix##_stream_si##bits, NO_FLUSH) \
	KERNEL_SET(name##_ordinary, TARGET(features), vector##d, prefix##_store_pd, (void)0) \
	KERNEL_SET(name##_streaming, TARGET(features), vector##d, prefix##_stream_pd, _mm_sfence())

MEMSET_THEN(memset_clwb, "clwb", _mm_clwb)
MEMSET_THEN(memset_clflushopt, "clflushopt", _mm_clflushopt)
MEMSET_THEN(memset_clflush, "sse2", _mm_clflush)
WIDTH(avx512, "avx512f", __m512, _mm512, 512)
WIDTH(avx2, "avx2", __m256, _mm256, 256)
WIDTH(sse2, "sse2", __m128, _mm, 128)

#define PERSIST(name, features, store, flush) \
	TARGET(features) static void persist_##name(char *to, int value, size_t bytes) \
	{ \
		const __m128i filler = _mm_set1_epi8((char)value); \
		for (char *line = to; line < to + bytes; line += 64) { \
			_Pragma("GCC unroll 4") for (size_t at = 0; at < 64; at += sizeof(filler)) \
				store((void *)(line + at), filler); \
			KEEP_LOOP(); \
			flush(line); \
		} \
		wait_for_memory(); \
	}

PERSIST(clwb, "clwb", _mm_store_si128, _mm_clwb)
PERSIST(clflushopt, "clflushopt", _mm_store_si128, _mm_clflushopt)
PERSIST(clflush, "sse2", _mm_store_si128, _mm_clflush)
PERSIST(non_temporal, "sse2", _mm_stream_si128, NO_FLUSH)

static bool has(const char *feature)
{
	unsigned eax = 0, ebx = 0, ecx = 0, edx = 0;

	if (strcmp(feature, "avx512f") == 0)
		return __builtin_cpu_supports("avx512f");
	if (strcmp(feature, "avx2") == 0)
		return __builtin_cpu_supports("avx2");
	__get_cpuid_count(7, 0, &eax, &ebx, &ecx, &edx);
	return ebx & (strcmp(feature, "clwb") == 0 ? bit_CLWB : bit_CLFLUSHOPT);
}

stream_kernel *const *stream_kernels(bool non_temporal)
{
	if (has("avx512f"))
		return non_temporal ? avx512_streaming : avx512_ordinary;
	if (has("avx2"))
		return non_temporal ? avx2_streaming : avx2_ordinary;
	return non_temporal ? sse2_streaming : sse2_ordinary;
}
#else
#define X86(function) NULL
#define PLAIN_STORE(to, value) (*(pair *)(to) = (value))

typedef double pair __attribute__((vector_size(16), may_alias));
KERNEL_SET(portable, , pair, PLAIN_STORE, (void)0)

static bool has(const char *feature)
{
	(void)feature;
	return false;
}

stream_kernel *const *stream_kernels(bool non_temporal)
{
	return non_temporal ? NULL : portable;
}
#endif

const struct store_method store_methods[] = {
	{"memset", {NULL}, false, store_memset},
	{"memset-clwb", {"clwb"}, true, X86(store_memset_clwb)},
	{"memset-clflushopt", {"clflushopt"}, true, X86(store_memset_clflushopt)},
	{"memset-clflush", {NULL}, true, X86(store_memset_clflush)},
	{"avx512", {"avx512f"}, false, X86(store_avx512)},
	{"avx512-clwb", {"avx512f", "clwb"}, true, X86(store_avx512_clwb)},
	{"avx512-nt", {"avx512f"}, true, X86(store_avx512_nt)},
	{"avx2", {"avx2"}, false, X86(store_avx2)},
	{"avx2-clwb", {"avx2", "clwb"}, true, X86(store_avx2_clwb)},
	{"avx2-nt", {"avx2"}, true, X86(store_avx2_nt)},
	{"sse2", {NULL}, false, X86(store_sse2)},
	{"sse2-clwb", {"clwb"}, true, X86(store_sse2_clwb)},
	{"sse2-nt", {NULL}, true, X86(store_sse2_nt)},
	{"pmem_memset_nodrain", {NULL}, true, LIBPMEM(store_pmem_memset_nodrain)},
	{"pmem_memset-nt", {NULL}, true, LIBPMEM(store_pmem_memset_nt)},
	{NULL, {NULL}, false, NULL},
};

const struct store_method persist_methods[] = {
	{"clwb", {"clwb"}, true, X86(persist_clwb)},
	{"clflushopt", {"clflushopt"}, true, X86(persist_clflushopt)},
	{"clflush", {NULL}, true, X86(persist_clflush)},
	{"non-temporal", {NULL}, true, X86(persist_non_temporal)},
	{"pmem_persist", {NULL}, true, LIBPMEM(persist_pmem_persist)},
	{NULL, {NULL}, false, NULL},
};

json_t *why_unusable(const struct store_method *method)
{
	if (!method->fill && strncmp(method->name, "pmem_", 5) == 0)
		return json_string("rpmabench was built without PMDK");
	if (!method->fill)
		return json_string("the CPU lacks x86 instructions");
	for (size_t i = 0; i < 2 && method->needs[i]; i++)
		if (!has(method->needs[i]))
			return json_sprintf("the CPU lacks %s", method->needs[i]);
	return NULL;
}

const struct store_method *first_usable(const char *const *names)
{
	for (; *names; names++) {
		const struct store_method *method = store_methods;

		while (strcmp(method->name, *names) != 0)
			method++;
		json_t *cause = why_unusable(method);

		if (!cause)
			return method;
		json_decref(cause);
	}
	return store_methods;
}
