/* SPDX-License-Identifier: BSD-3-Clause */
/* The memory under test: a mapping, or one object in a libpmemobj pool. */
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

static struct arena open_pool(const struct options *options, size_t bytes)
{
	PMEMoid object;

	/* libpmemobj takes an existing file only if it starts with zeros. */
	clear_pool_header(options, bytes + bytes / 16 + 2 * PMEMOBJ_MIN_POOL);
	PMEMobjpool *pool = pmemobj_create(options->path, "rpmabench-stream", 0, 0600);

	if (!pool || pmemobj_alloc(pool, &object, bytes + BLOCK_BYTES, 0, NULL, NULL))
		quit(1, "cannot make a pool in %s: %s", options->path, pmemobj_errormsg());
	char *start = pmemobj_direct(object);

	return (struct arena){.base = start + -(uintptr_t)start % BLOCK_BYTES, .pool = pool};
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

struct arena arena_new(const struct options *options, size_t bytes)
{
#ifdef MEM_HAS_PMDK
	if (options->pool)
		return open_pool(options, bytes);
#endif
	struct rb_region *region = memory_new(options, bytes, false);

	return (struct arena){.base = region->base, .region = region};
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
