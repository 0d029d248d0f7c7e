/* SPDX-License-Identifier: BSD-3-Clause */
/* DRAM, Device DAX and File System DAX memory. */
#include "region.h"

#include "../wire/label.h"

#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/sysmacros.h>
#include <unistd.h>

#ifdef RB_HAVE_LIBPMEM
#include <libpmem.h>
#endif

#define PAGE_BYTES UINT64_C(4096)
#define HUGE_PAGE_BYTES (UINT64_C(2) << 20)
#define THOROUGH_PAST_RANGE_BYTES (UINT64_C(64) << 20)

#ifndef RB_HAVE_LIBPMEM
/* Such a build serves only volatile memory, where there is nothing to flush. */
static void pmem_flush(const void *address, size_t bytes)
{
	(void)address, (void)bytes;
}

static void pmem_drain(void)
{
	__atomic_thread_fence(__ATOMIC_SEQ_CST);
}

/* Persistent memory is behind an NVDIMM bus, also on CXL. Any other Device DAX is volatile. */
static bool may_be_persistent(const char *path)
{
	char link[64], device[PATH_MAX];
	struct stat status;

	if (stat(path, &status) || !S_ISCHR(status.st_mode))
		return true;
	snprintf(link, sizeof(link), "/sys/dev/char/%u:%u", major(status.st_rdev),
		 minor(status.st_rdev));
	return !realpath(link, device) || strstr(device, "/ndbus");
}
#endif

/* The number after a prefix at the start of a line, or 0. */
static uint64_t read_number(const char *path, const char *prefix)
{
	FILE *file = fopen(path, "re");
	uint64_t value = 0;
	char line[128];

	if (!file)
		return 0;
	while (!value && fgets(line, sizeof(line), file))
		if (strncmp(line, prefix, strlen(prefix)) == 0)
			value = strtoull(line + strlen(prefix), NULL, 10);
	fclose(file);
	return value;
}

static uint64_t device_attribute(dev_t device, const char *name)
{
	char path[96];

	snprintf(path, sizeof(path), "/sys/dev/char/%u:%u/%s", major(device), minor(device), name);
	return read_number(path, "");
}

/* Older kernels keep it with the device's region, not with the device. */
static uint64_t device_alignment(dev_t device)
{
	static const char *const places[] = {"align", "device/align", "../align",
					     "../dax_region/align", "device/dax_region/align"};
	uint64_t bytes = 0;

	for (size_t i = 0; !bytes && i < sizeof(places) / sizeof(*places); i++)
		bytes = device_attribute(device, places[i]);
	return bytes ? bytes : HUGE_PAGE_BYTES;
}

struct rb_dax_shape rb_dax_shape(dev_t device)
{
	return (struct rb_dax_shape){device_attribute(device, "size"), device_alignment(device)};
}

int rb_check_free_memory(uint64_t bytes, struct rb_error *error)
{
	uint64_t free_bytes = read_number("/proc/meminfo", "MemAvailable:") * 1024;

	if (free_bytes && bytes > free_bytes)
		return RB_FAIL(error, ENOMEM,
			       "cannot take %.0f MiB of DRAM: %.0f MiB is free; lower the size",
			       RB_MIB(bytes), RB_MIB(free_bytes));
	return 0;
}

/* Maps whole units around the range that the configuration names. */
static bool map(struct rb_region *region, const struct rb_region_config *config, int fd, int flags,
		uint64_t unit)
{
	uint64_t lead = fd < 0 ? 0 : config->offset_bytes % unit;
	size_t bytes = rb_round_up(lead + config->size_bytes, unit);
	void *mapping = mmap(NULL, bytes, PROT_READ | PROT_WRITE, flags, fd,
			     fd < 0 ? 0 : (off_t)(config->offset_bytes - lead));

	if (mapping == MAP_FAILED)
		return false;
	region->mapping = mapping;
	region->mapping_bytes = bytes;
	region->base = (char *)mapping + lead;
	return true;
}

static int map_dram(struct rb_region *region, const struct rb_region_config *config,
		    struct rb_error *error)
{
	int flags = MAP_PRIVATE | MAP_ANONYMOUS;

	if (config->huge_pages && map(region, config, -1, flags | MAP_HUGETLB, HUGE_PAGE_BYTES))
		return 0;
	if (rb_check_free_memory(config->size_bytes, error))
		return -1;
	if (!map(region, config, -1, flags, PAGE_BYTES))
		return RB_FAIL(error, errno, "cannot map %.0f MiB of DRAM: %m; lower the size",
			       RB_MIB(config->size_bytes));
	if (config->huge_pages)
		madvise(region->mapping, region->mapping_bytes, MADV_HUGEPAGE);
	return 0;
}

static int map_device(struct rb_region *region, const struct rb_region_config *config, int fd,
		      dev_t device, struct rb_error *error)
{
	struct rb_dax_shape shape = rb_dax_shape(device);
	uint64_t size_bytes = shape.size_bytes;
	uint64_t end = config->offset_bytes + config->size_bytes;

	if (!size_bytes)
		return RB_FAIL(error, ENODEV,
			       "%s is not a Device DAX; list those with: ndctl list -m devdax",
			       config->path);
	if (end > size_bytes)
		return RB_FAIL(error, ENOSPC,
			       "%s is too small: it has %.0f MiB, and this job's range ends at "
			       "%.0f MiB; lower size or numjobs",
			       config->path, RB_MIB(size_bytes), RB_MIB(end));
	region->memory = RB_DEVICE_DAX;
	if (!map(region, config, fd, MAP_SHARED, shape.unit_bytes))
		return RB_FAIL(error, errno, "cannot map %s: %m; see dmesg", config->path);
	return 0;
}

/* With MAP_SYNC, a page's metadata is durable before the page can be written. */
static int map_file(struct rb_region *region, const struct rb_region_config *config, int fd,
		    bool *is_pmem, struct rb_error *error)
{
	uint64_t unit = (uint64_t)sysconf(_SC_PAGESIZE);

	region->memory = RB_FS_DAX;
	if (!map(region, config, fd, MAP_SHARED_VALIDATE | MAP_SYNC, unit)) {
		if (!is_pmem || !map(region, config, fd, MAP_SHARED, unit))
			return RB_FAIL(
				error, errno,
				"%s is not on a DAX file system (%m); mount one with -o dax, "
				"or use filename=malloc for DRAM",
				config->path);
		*is_pmem = false;
	}
	errno = posix_fallocate(fd, (off_t)config->offset_bytes, (off_t)config->size_bytes);
	/* Only this range: syncing another job's would write-protect pages that it has prefetched.
	 */
	if (errno || msync(region->mapping, region->mapping_bytes, MS_SYNC))
		return RB_FAIL(error, errno,
			       "cannot give %s %.0f MiB: %m; lower size or numjobs, or free space",
			       config->path, RB_MIB(config->size_bytes));
	return 0;
}

/* A new file's name must survive a power cut too. */
static void sync_folder_of(const char *path)
{
	const char *slash = strrchr(path, '/');
	char *folder = slash ? strndup(path, (size_t)(slash - path) + 1) : strdup(".");
	int fd = folder ? open(folder, O_RDONLY | O_DIRECTORY | O_CLOEXEC) : -1;

	if (fd >= 0) {
		fsync(fd);
		close(fd);
	}
	free(folder);
}

static int map_path(struct rb_region *region, const struct rb_region_config *config, bool *is_pmem,
		    struct rb_error *error)
{
	const char *path = config->path;
	bool in_dev = strncmp(path, "/dev/", 5) == 0 && !strchr(path + 5, '/');
	int fd = in_dev ? -1 : open(path, O_RDWR | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
	bool created = fd >= 0;
	struct stat status;
	int result;

	if (in_dev || (!created && errno == EEXIST))
		fd = open(path, O_RDWR | O_CLOEXEC);
	if (fd < 0)
		return RB_FAIL(error, errno, "cannot open %s: %m; %s", path,
			       errno == EACCES ? "give this user write access to it"
			       : in_dev	       ? "list the devices with: ndctl list -m devdax"
					       : "check that its file system is mounted");
	if (fstat(fd, &status) || !(S_ISCHR(status.st_mode) || S_ISREG(status.st_mode)))
		result = RB_FAIL(error, ENODEV,
				 "%s is neither a Device DAX nor a file; for /dev/pmemN, mount it "
				 "with -o dax and name a file there",
				 path);
	else if (S_ISCHR(status.st_mode))
		result = map_device(region, config, fd, status.st_rdev, error);
	else
		result = map_file(region, config, fd, is_pmem, error);
	close(fd);
	if (created && result)
		unlink(path);
	else if (created)
		sync_folder_of(path);
	return result;
}

struct rb_region *rb_region_map(const struct rb_region_config *config, bool *is_pmem,
				struct rb_error *error)
{
	const uint64_t limit = UINT64_C(1) << 50;

	if (config->size_bytes < PAGE_BYTES || config->size_bytes > limit ||
	    config->offset_bytes > limit) {
		rb_set_error(error, EINVAL,
			     "a region cannot have %" PRIu64 " bytes; set size from 4 KiB to 1 PiB",
			     config->size_bytes);
		return NULL;
	}
	struct rb_region *region = rb_allocate(sizeof(*region), error);

	if (!region)
		return NULL;
	if (is_pmem)
		*is_pmem = config->path;
	region->size_bytes = config->size_bytes;
	/* DRAM too, so that GPSPM does the same work on any memory. */
	region->flush = pmem_flush;
	region->drain = pmem_drain;
	if (config->path ? map_path(region, config, is_pmem, error)
			 : map_dram(region, config, error)) {
		rb_region_delete(region);
		return NULL;
	}
	return region;
}

/* Whatever else the path is, mapping it fails, with better words. */
static bool may_hold_data(const char *path)
{
	struct stat status;

	if (!path || stat(path, &status) || faccessat(AT_FDCWD, path, R_OK | W_OK, AT_EACCESS))
		return false;
	return S_ISREG(status.st_mode) ||
	       (S_ISCHR(status.st_mode) && rb_dax_shape(status.st_rdev).size_bytes);
}

/* A trailer does not say where its log starts, so any that ends after the range's start counts. */
static int look_for_log(struct rb_region *region, const struct rb_region_config *config,
			struct rb_error *error)
{
	uint64_t start = config->offset_bytes, trailer = RB_NO_TRAILER;
	int fd = open(config->path, O_RDONLY | O_CLOEXEC);

	if (fd < 0 || rb_find_log(fd, start - RB_MIN(start, RB_TRAILER_BYTES - 1),
				  config->size_bytes + THOROUGH_PAST_RANGE_BYTES, &trailer))
		rb_set_error(error, errno, "cannot see whether %s holds a log: %m; see dmesg",
			     config->path);
	if (fd >= 0)
		close(fd);
	if (trailer != RB_NO_TRAILER && trailer != start + rb_trailer_offset(config->size_bytes))
		region->other_log_end = trailer + RB_TRAILER_BYTES;
	return error->code ? -1 : 0;
}

struct rb_region *rb_region_new(const struct rb_region_config *config, struct rb_error *error)
{
	rb_clear_error(error);
#ifndef RB_HAVE_LIBPMEM
	if (config->path && may_be_persistent(config->path)) {
		rb_set_error(error, ENOTSUP,
			     "this build has no libpmem, so it cannot make writes to %s durable; "
			     "install libpmem and build again, or use filename=malloc",
			     config->path);
		return NULL;
	}
#endif
	if (!config->overwrite && may_hold_data(config->path) &&
	    rb_refuse_signature(config->path, error))
		return NULL;
	struct rb_region *region = rb_region_map(config, NULL, error);

	if (region && config->path && look_for_log(region, config, error)) {
		rb_region_delete(region);
		return NULL;
	}
	/* A write that changes nothing: PMem may hold data that is about to be read back. */
	for (uint64_t at = 0; region && at < region->size_bytes; at += PAGE_BYTES)
		__atomic_fetch_add((volatile char *)region->base + at, 0, __ATOMIC_RELAXED);
	return region;
}

void rb_region_delete(struct rb_region *region)
{
	if (region && region->mapping)
		munmap(region->mapping, region->mapping_bytes);
	free(region);
}
