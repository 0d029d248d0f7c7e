/* SPDX-License-Identifier: BSD-3-Clause */
/* The memory under test: a mapping, or objects in a libpmemobj pool. */
#include "mem.h"

#include <string.h>

#ifdef MEM_HAS_PMDK
#include <libpmemobj.h>

const bool pools_are_built = true;

/* Mapping also proves that the pool fits, and tells what memory it is. */
static void clear_pool_header(const struct options *options, size_t pool_bytes)
{
	struct rb_region *region = memory_new(options, pool_bytes, false);

	memset(region->base, 0, PMEMOBJ_MIN_POOL);
	region->flush(region->base, PMEMOBJ_MIN_POOL);
	region->drain();
	rb_region_delete(region);
}

/* A pool is made of zones of 16 GiB, and an object lies within one. */
static size_t pool_bytes_for(size_t piece_bytes, unsigned pieces)
{
	const size_t zone_bytes = (size_t)16 << 30, object_bytes = piece_bytes + ((size_t)1 << 20);
	size_t in_zone = PMEMOBJ_MAX_ALLOC_SIZE / object_bytes;

	if (!in_zone)
		errx(2, "a pool cannot hold an object of 16 GiB; lower --size, or raise --threads");
	size_t full_zones = (pieces - 1) / in_zone;

	return full_zones * zone_bytes + (pieces - full_zones * in_zone) * object_bytes +
	       2 * PMEMOBJ_MIN_POOL;
}

static struct arena open_pool(const struct options *options, size_t piece_bytes, unsigned pieces)
{
	/* libpmemobj takes an existing file only if it starts with zeros. */
	clear_pool_header(options, pool_bytes_for(piece_bytes, pieces));
	struct arena arena = {.pool = pmemobj_create(options->path, "rpmabench-mem", 0, 0600)};

	for (unsigned i = 0; i < pieces; i++) {
		PMEMoid object;

		if (!arena.pool ||
		    pmemobj_alloc(arena.pool, &object, piece_bytes + BLOCK_BYTES, 0, NULL, NULL))
			errx(1, "cannot make a pool in %s: %s", options->path, pmemobj_errormsg());
		char *start = pmemobj_direct(object);

		/* Within its page, a piece starts where it would in one mapping. */
		arena.pieces[i] = start + (i * piece_bytes - (uintptr_t)start) % BLOCK_BYTES;
	}
	return arena;
}

static void close_pool(const struct options *options, void *pool)
{
	pmemobj_close(pool);
	/* Left in place, our pool would later be taken for the user's data. */
	clear_pool_header(options, PMEMOBJ_MIN_POOL);
}
#else
const bool pools_are_built = false;
#endif

struct arena arena_new(const struct options *options, size_t piece_bytes, unsigned pieces)
{
#ifdef MEM_HAS_PMDK
	if (options->pool)
		return open_pool(options, piece_bytes, pieces);
#endif
	struct arena arena = {.region = memory_new(options, piece_bytes * pieces, false)};

	for (unsigned i = 0; i < pieces; i++)
		arena.pieces[i] = (char *)arena.region->base + i * piece_bytes;
	return arena;
}

void arena_finish(const struct options *options, struct arena *arena)
{
	(void)options;
#ifdef MEM_HAS_PMDK
	if (arena->pool)
		close_pool(options, arena->pool);
#endif
	if (arena->region)
		memory_finish(arena->region);
}
