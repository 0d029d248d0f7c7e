/* SPDX-License-Identifier: BSD-3-Clause */
/* DRAM, Device DAX and File System DAX memory. */
#include "region.h"

#include "../base/disk.h"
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

#ifdef RB_HAVE_LIBPMEM
#define HAS_LIBPMEM true

static void copy_past_cache(void *to, const void *from, size_t bytes)
{
	pmem_memcpy(to, from, bytes, PMEM_F_MEM_NONTEMPORAL | PMEM_F_MEM_NODRAIN);
}
#else
#define HAS_LIBPMEM false
#define copy_past_cache NULL

/* Such a build serves only volatile memory and disks, where there is nothing to flush. */
static void pmem_flush(const void *address, size_t bytes)
{
	(void)address, (void)bytes;
}

static void pmem_drain(void)
{
	__atomic_thread_fence(__ATOMIC_SEQ_CST);
}
#endif

/* The folder in sysfs of a device, or of the one that holds a file. Empty if there is none. */
static void find_in_sysfs(const struct stat *status, char folder[PATH_MAX])
{
	dev_t device = S_ISCHR(status->st_mode) ? status->st_rdev : status->st_dev;
	char link[64];

	snprintf(link, sizeof(link), "/sys/dev/%s/%u:%u",
		 S_ISCHR(status->st_mode) ? "char" : "block", major(device), minor(device));
	if (!realpath(link, folder))
		*folder = '\0';
}

/* Persistent memory is behind an NVDIMM bus, also on CXL. Any other Device DAX is volatile. */
static int check_can_persist(const char *path, const struct stat *status, struct rb_error *error)
{
	char folder[PATH_MAX];

	find_in_sysfs(status, folder);
	if (HAS_LIBPMEM || (S_ISCHR(status->st_mode) && *folder && !strstr(folder, "/ndbus")))
		return 0;
	return RB_FAIL(error, ENOTSUP,
		       "this build has no libpmem, so it cannot make writes to %s durable; "
		       "install libpmem and build again, or use filename=malloc",
		       path);
}

/* The NVDIMM region that tells is one of the folders above the device's. */
static bool has_eadr(const struct stat *status)
{
	char folder[PATH_MAX], name[PATH_MAX + 32], domain[16] = "";

	find_in_sysfs(status, folder);
	for (char *slash; !*domain && (slash = strrchr(folder, '/')); *slash = '\0') {
		snprintf(name, sizeof(name), "%s/persistence_domain", folder);
		FILE *file = fopen(name, "re");

		if (file && !fgets(domain, sizeof(domain), file))
			*domain = '\0';
		if (file)
			fclose(file);
	}
	return strcmp(domain, "cpu_cache\n") == 0;
}

static uint64_t device_attribute(dev_t device, const char *name)
{
	char path[96];

	snprintf(path, sizeof(path), "/sys/dev/char/%u:%u/%s", major(device), minor(device), name);
	return rb_read_number(path, "", 0);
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
	uint64_t free_bytes = rb_read_number("/proc/meminfo", "MemAvailable:", 0) * 1024;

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

int rb_check_fits(const char *path, uint64_t size_bytes, uint64_t end, struct rb_error *error)
{
	if (end <= size_bytes)
		return 0;
	return RB_FAIL(error, ENOSPC,
		       "%s is too small: it has %.0f MiB, and this job's range ends at %.0f MiB; "
		       "lower size or numjobs",
		       path, RB_MIB(size_bytes), RB_MIB(end));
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
	if (rb_check_fits(config->path, size_bytes, end, error))
		return -1;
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
				"use filename=malloc for DRAM, or serve it as a disk by GPSPM, send or mode=sw",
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

static bool is_on_dax(int fd)
{
	void *page = mmap(NULL, PAGE_BYTES, PROT_READ | PROT_WRITE, MAP_SHARED_VALIDATE | MAP_SYNC,
			  fd, 0);

	return page != MAP_FAILED && munmap(page, PAGE_BYTES) == 0;
}

static int map_open(struct rb_region *region, const struct rb_region_config *config, int fd,
		    bool *is_pmem, struct rb_error *error)
{
	struct stat status = {0};

	fstat(fd, &status);
	bool is_file = S_ISREG(status.st_mode);

	if (config->may_be_disk && (is_file ? !is_on_dax(fd) : S_ISBLK(status.st_mode)))
		return map_dram(region, config, error)
			       ? -1
			       : rb_region_load_disk(region, config, fd, !is_file, error);
	if (!is_file && !S_ISCHR(status.st_mode))
		return RB_FAIL(
			error, ENODEV,
			"%s is neither a Device DAX nor a file; for /dev/pmemN, mount it with -o dax "
			"and name a file there; a disk takes GPSPM, send or mode=sw",
			config->path);
	if (!is_pmem && check_can_persist(config->path, &status, error))
		return -1;
	region->eadr = has_eadr(&status) ? RB_EADR_READ : RB_NO_EADR;
	return is_file ? map_file(region, config, fd, is_pmem, error)
		       : map_device(region, config, fd, status.st_rdev, error);
}

static int map_path(struct rb_region *region, const struct rb_region_config *config, bool *is_pmem,
		    struct rb_error *error)
{
	const char *path = config->path;
	bool in_dev = strncmp(path, "/dev/", 5) == 0 && !strchr(path + 5, '/');
	int fd = in_dev ? -1 : open(path, O_RDWR | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
	bool created = fd >= 0;

	if (in_dev || (!created && errno == EEXIST))
		fd = open(path, O_RDWR | O_CLOEXEC);
	if (fd < 0)
		return RB_FAIL(error, errno, "cannot open %s: %m; %s", path,
			       errno == EACCES ? "give this user write access to it"
			       : in_dev	       ? "list the devices with: ndctl list -m devdax"
					       : "check that its file system is mounted");
	int result = map_open(region, config, fd, is_pmem, error);

	if (!region->medium)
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
	if (region->medium)
		return region;
	region->copy = copy_past_cache;
	if (config->declares_eadr && !region->eadr)
		region->eadr = RB_EADR_DECLARED;
	return region;
}

/* Whatever else the path is, mapping it fails, with better words. */
static bool may_hold_data(const struct rb_region_config *config)
{
	const char *path = config->path;
	struct stat status;

	if (!path || stat(path, &status) || faccessat(AT_FDCWD, path, R_OK | W_OK, AT_EACCESS))
		return false;
	return S_ISREG(status.st_mode) || (S_ISBLK(status.st_mode) && config->may_be_disk) ||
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
	if (!config->overwrite && may_hold_data(config) && rb_refuse_signature(config->path, error))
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
	if (!region)
		return;
	rb_disk_detach(region);
	if (region->mapping)
		munmap(region->mapping, region->mapping_bytes);
	free(region);
}
