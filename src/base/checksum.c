/* SPDX-License-Identifier: BSD-3-Clause */
/* CRC-32C in four interleaved lanes, since a single chain would wait for each step's result. */
#include "checksum.h"

#include <endian.h>
#include <pthread.h>
#include <string.h>
#include <sys/auxv.h>

#define CASTAGNOLI 0x82f63b78U

enum { LANES = 4, WORD_BYTES = 8, ROW_BYTES = LANES * WORD_BYTES, BLOCK_BYTES = 32 * ROW_BYTES };

typedef uint64_t crc_step(uint64_t crc, uint64_t word);

static inline uint64_t word_at(const uint8_t *data, size_t bytes)
{
	uint64_t word = 0;

	memcpy(&word, data, bytes);
	return le64toh(word);
}

static inline __attribute__((always_inline)) void add_rows(crc_step *step, uint64_t *lanes,
							   const uint8_t *data, size_t bytes)
{
#pragma GCC unroll 128
	for (size_t word = 0; word < bytes / WORD_BYTES; word++)
		lanes[word % LANES] =
			step(lanes[word % LANES], word_at(data + word * WORD_BYTES, WORD_BYTES));
}

static inline __attribute__((always_inline)) uint32_t
sum(crc_step *step, uint32_t log_id, uint64_t sequence, const uint8_t *data, size_t bytes)
{
	uint64_t lanes[LANES] = {step(log_id, sequence), bytes};

	for (; bytes >= BLOCK_BYTES; data += BLOCK_BYTES, bytes -= BLOCK_BYTES)
		add_rows(step, lanes, data, BLOCK_BYTES);
#pragma GCC unroll 8
	for (size_t part = BLOCK_BYTES / 2; part >= WORD_BYTES; part /= 2) {
		if (bytes & part) {
			add_rows(step, lanes, data, part);
			data += part;
		}
	}
	if (bytes % WORD_BYTES)
		lanes[0] = step(lanes[0], word_at(data, bytes % WORD_BYTES));
	return (uint32_t)step(step(step(step(0, lanes[0]), lanes[1]), lanes[2]), lanes[3]);
}

static uint64_t step_by_bits(uint64_t crc, uint64_t word)
{
	crc ^= word;
	for (int bit = 0; bit < 64; bit++)
		crc = crc & 1 ? crc >> 1 ^ CASTAGNOLI : crc >> 1;
	return crc;
}

/* A step is linear, so it is the XOR of the steps of its eight bytes. */
static uint32_t step_of_byte[WORD_BYTES][UINT8_MAX + 1];

static void fill_tables(void)
{
	for (unsigned place = 0; place < WORD_BYTES; place++)
		for (uint64_t byte = 0; byte <= UINT8_MAX; byte++)
			step_of_byte[place][byte] = (uint32_t)step_by_bits(0, byte << 8 * place);
}

static uint64_t step_by_tables(uint64_t crc, uint64_t word)
{
	uint32_t result = 0;

	for (unsigned place = 0; place < WORD_BYTES; place++)
		result ^= step_of_byte[place][(uint8_t)((crc ^ word) >> 8 * place)];
	return result;
}

__attribute__((noinline)) uint32_t rb_checksum_portable(uint32_t log_id, uint64_t sequence,
							const uint8_t *data, size_t bytes)
{
	static pthread_once_t once = PTHREAD_ONCE_INIT;

	pthread_once(&once, fill_tables);
	return sum(step_by_tables, log_id, sequence, data, bytes);
}

#if defined(__x86_64__)
#define WITH_CRC __attribute__((target("sse4.2")))
#define CPU_HAS_CRC __builtin_cpu_supports("sse4.2")

WITH_CRC static inline uint64_t step_by_cpu(uint64_t crc, uint64_t word)
{
	return __builtin_ia32_crc32di(crc, word);
}
#elif defined(__aarch64__)
#define WITH_CRC
#define CPU_HAS_CRC (getauxval(AT_HWCAP) & HWCAP_CRC32)

/* Not the intrinsic, which each compiler and version switches on in its own way. */
static inline uint64_t step_by_cpu(uint64_t crc, uint64_t word)
{
	__asm__(".arch_extension crc\n\tcrc32cx %w0, %w0, %x1" : "+r"(crc) : "r"(word));
	return crc;
}
#endif

#ifdef WITH_CRC
WITH_CRC static uint32_t sum_by_cpu(uint32_t log_id, uint64_t sequence, const uint8_t *data,
				    size_t bytes)
{
	return sum(step_by_cpu, log_id, sequence, data, bytes);
}
#endif

uint32_t rb_checksum(uint32_t log_id, uint64_t sequence, const uint8_t *data, size_t bytes)
{
#ifdef WITH_CRC
	if (CPU_HAS_CRC)
		return sum_by_cpu(log_id, sequence, data, bytes);
#endif
	return rb_checksum_portable(log_id, sequence, data, bytes);
}
