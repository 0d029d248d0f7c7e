/* SPDX-License-Identifier: BSD-3-Clause */
/* What a Device DAX or a file holds that is not ours: a pool, what libblkid knows, a log. */
#include "region.h"

#include <blkid.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

/* libblkid looks as far as LUKS's spare header at 4 MiB, and for RAID in the last 1.5 MiB. */
#define HEAD_BYTES (UINT64_C(5) << 20)
#define TAIL_BYTES (UINT64_C(2) << 20)

#define THOROUGH_BYTES (UINT64_C(1) << 30) /* in the search for a log */
#define BLOCK_BYTES 4096
#define POOL_LAYOUT_AT 4096 /* libpmemobj keeps the name of a pool's layout after its header */
#define OUR_LAYOUTS "rpmabench"
#define SHORT_MAGIC_BYTES 4
#define FEWEST_ZERO_WORDS 16

static bool has_text(int fd, off_t offset, const char *text)
{
	char found[16];
	size_t bytes = strlen(text);

	return pread(fd, found, bytes, offset) == (ssize_t)bytes && memcmp(found, text, bytes) == 0;
}

static const char *find_pool(int fd)
{
	static const struct {
		const char *signature, *name;
	} pools[] = {
		{"PMEMOBJ", "pmemobj"}, {"PMEMBLK", "pmemblk"},		{"PMEMLOG", "pmemlog"},
		{"PMEMCTO", "pmemcto"}, {"PMEMPOOLSET", "pmempoolset"},
	};

	if (has_text(fd, 0, "PMEMOBJ") && has_text(fd, POOL_LAYOUT_AT, OUR_LAYOUTS))
		return NULL;
	for (size_t i = 0; i < sizeof(pools) / sizeof(*pools); i++)
		if (has_text(fd, 0, pools[i].signature))
			return pools[i].name;
	return NULL;
}

/*
 * A benchmark leaves random bytes, which now and then spell a short magic number. Around a real one
 * there are unused fields, which are zero.
 */
static bool is_chance(blkid_probe probe, int fd, const char *magic_key, const char *offset_key)
{
	uint64_t block[BLOCK_BYTES / sizeof(uint64_t)] = {0};
	const char *offset;
	size_t magic_bytes, zero_words = 0;

	if (blkid_probe_lookup_value(probe, magic_key, NULL, &magic_bytes) ||
	    magic_bytes > SHORT_MAGIC_BYTES ||
	    blkid_probe_lookup_value(probe, offset_key, &offset, NULL) ||
	    pread(fd, block, BLOCK_BYTES, strtoll(offset, NULL, 10) / BLOCK_BYTES * BLOCK_BYTES) <
		    0)
		return false;
	for (size_t i = 0; i < sizeof(block) / sizeof(*block); i++)
		zero_words += !block[i];
	return zero_words < FEWEST_ZERO_WORDS;
}

/* Returns 0 for a signature, 1 for none, and less than 0 on failure, as libblkid does. */
static int next_signature(blkid_probe probe, int fd, const char **name)
{
	int result;

	while ((result = blkid_do_probe(probe)) == 0) {
		if (blkid_probe_lookup_value(probe, "TYPE", name, NULL) == 0 &&
		    !is_chance(probe, fd, "SBMAGIC", "SBMAGIC_OFFSET"))
			break;
		if (blkid_probe_lookup_value(probe, "PTTYPE", name, NULL) == 0 &&
		    !is_chance(probe, fd, "PTMAGIC", "PTMAGIC_OFFSET"))
			break;
	}
	return result;
}

static int examine(int fd, char name[RB_SIGNATURE_BYTES])
{
	const char *found = find_pool(fd);

	if (found) {
		snprintf(name, RB_SIGNATURE_BYTES, "%s", found);
		return 0;
	}
	blkid_probe probe = blkid_new_probe();
	int result = -1;

	if (probe && blkid_probe_set_device(probe, fd, 0, 0) == 0) {
		blkid_probe_set_superblocks_flags(probe, BLKID_SUBLKS_TYPE | BLKID_SUBLKS_MAGIC |
								 BLKID_SUBLKS_BADCSUM);
		blkid_probe_enable_partitions(probe, true);
		blkid_probe_set_partitions_flags(probe, BLKID_PARTS_MAGIC | BLKID_PARTS_FORCE_GPT);
		result = next_signature(probe, fd, &found);
	}
	if (result == 0)
		snprintf(name, RB_SIGNATURE_BYTES, "%s", found);
	blkid_free_probe(probe);
	return result < 0 ? -1 : 0;
}

/* A Device DAX cannot be read, only mapped, and only in whole units of its alignment. */
static int copy_range(int device, uint64_t unit, uint64_t offset, uint64_t bytes, int copy)
{
	uint64_t lead = offset % unit, mapped_bytes = rb_round_up(lead + bytes, unit);
	char *mapping =
		mmap(NULL, mapped_bytes, PROT_READ, MAP_SHARED, device, (off_t)(offset - lead));

	if (mapping == MAP_FAILED)
		return -1;
	ssize_t copied = pwrite(copy, mapping + lead, bytes, (off_t)offset);

	munmap(mapping, mapped_bytes);
	return copied == (ssize_t)bytes ? 0 : -1;
}

int rb_examine_mapped(int device, uint64_t size_bytes, uint64_t unit, char name[RB_SIGNATURE_BYTES])
{
	uint64_t tail_bytes = RB_MIN(TAIL_BYTES, size_bytes);
	int copy = memfd_create("signatures", MFD_CLOEXEC);
	bool failed = copy < 0 || ftruncate(copy, (off_t)size_bytes) ||
		      copy_range(device, unit, 0, RB_MIN(HEAD_BYTES, size_bytes), copy) ||
		      copy_range(device, unit, size_bytes - tail_bytes, tail_bytes, copy) ||
		      examine(copy, name);

	if (copy >= 0)
		close(copy);
	return failed ? -1 : 0;
}

static int examine_any(int fd, char name[RB_SIGNATURE_BYTES])
{
	struct stat status;

	if (fstat(fd, &status))
		return -1;
	if (!S_ISCHR(status.st_mode))
		return S_ISREG(status.st_mode) && !status.st_size ? 0 : examine(fd, name);
	struct rb_dax_shape shape = rb_dax_shape(status.st_rdev);

	errno = ENODEV;
	return shape.size_bytes ? rb_examine_mapped(fd, shape.size_bytes, shape.unit_bytes, name)
				: -1;
}

static int name_log(int fd, char name[RB_SIGNATURE_BYTES])
{
	uint64_t trailer;

	if (rb_find_log(fd, 0, THOROUGH_BYTES, &trailer))
		return -1;
	if (trailer != RB_NO_TRAILER)
		snprintf(name, RB_SIGNATURE_BYTES, RB_LOG_SIGNATURE);
	return 0;
}

static int find(const char *path, bool logs_too, char name[RB_SIGNATURE_BYTES],
		struct rb_error *error)
{
	int fd = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);

	*name = '\0';
	rb_clear_error(error);
	if (fd < 0 || examine_any(fd, name) || (logs_too && !*name && name_log(fd, name)))
		rb_set_error(
			error, errno,
			"cannot see what %s holds: %m; check that it is a Device DAX or a file, "
			"and that this user may read it",
			path);
	if (fd >= 0)
		close(fd);
	return error->code ? -1 : 0;
}

int rb_find_signature(const char *path, char name[RB_SIGNATURE_BYTES], struct rb_error *error)
{
	return find(path, true, name, error);
}

int rb_refuse_signature(const char *path, struct rb_error *error)
{
	char name[RB_SIGNATURE_BYTES];

	if (find(path, false, name, error))
		return -1;
	if (*name)
		return RB_FAIL(error, EEXIST,
			       "%s holds data that is not ours (%s), which a client could read and "
			       "overwrite; name other memory, or set overwrite=1",
			       path, name);
	return 0;
}
