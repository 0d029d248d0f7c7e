/* SPDX-License-Identifier: BSD-3-Clause */
/* CPUs, NUMA nodes, memory and pinned threads. */
#include "mem.h"

#include <numa.h>
#include <numaif.h>
#include <sched.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <time.h>
#include <unistd.h>

struct machine machine;

static const char *made_path;

double now_s(void)
{
	return RB_SECONDS(rb_now_us());
}

static void remove_made_file(void)
{
	unlink(made_path);
}

static void end_by_signal(int number)
{
	remove_made_file();
	signal(number, SIG_DFL);
	raise(number);
}

/* A signal that the caller ignores, as nohup does, stays ignored. */
static void remove_at_the_end(const char *path)
{
	static const int endings[] = {SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGPIPE, SIGBUS};

	made_path = path;
	atexit(remove_made_file);
	for (size_t i = 0; i < sizeof(endings) / sizeof(endings[0]); i++) {
		if (signal(endings[i], end_by_signal) == SIG_IGN)
			signal(endings[i], SIG_IGN);
	}
}

__attribute__((noreturn)) static void refuse_path(const char *path)
{
	char holds[RB_SIGNATURE_BYTES];
	struct rb_error error = {0};

	if (rb_find_signature(path, holds, &error) || !*holds)
		errx(2, "%s exists; add --overwrite if its data may be destroyed", path);
	errx(2, "%s holds %s; add --overwrite if that may be destroyed", path,
	     strcmp(holds, RB_LOG_SIGNATURE) == 0 ? "an application's log" : holds);
}

static void claim_path(const struct options *options)
{
	if (access(options->path, F_OK) == 0) {
		if (!options->overwrite)
			refuse_path(options->path);
		return;
	}
	/* Made now, to learn its device's node. */
	FILE *file = strncmp(options->path, "/dev/dax", 8) ? fopen(options->path, "wxe") : NULL;

	if (!file)
		errx(2, "cannot use %s: %s; check the path", options->path, strerror(errno));
	fclose(file);
	remove_at_the_end(options->path);
}

static void check_memory_node(int node)
{
	if (numa_available() < 0 || !numa_bitmask_isbitset(numa_all_nodes_ptr, (unsigned)node))
		errx(2,
		     "--memory-node: node %d has no memory that this process may use; list the "
		     "nodes with: numactl --hardware",
		     node);
}

static void share_out_cpus(const cpu_set_t *allowed)
{
	machine.other_node = -1;
	for (int cpu = 0; cpu < MAX_THREADS; cpu++) {
		if (!CPU_ISSET(cpu, allowed))
			continue;
		if (node_of_cpu(cpu) == machine.node) {
			machine.cpus[machine.cpu_count++] = cpu;
		} else if (machine.other_node < 0 || node_of_cpu(cpu) == machine.other_node) {
			machine.other_node = node_of_cpu(cpu);
			machine.other_cpus[machine.other_cpu_count++] = cpu;
		}
	}
}

static uint64_t find_cache_bytes(void)
{
	uint64_t local = last_caches_bytes(machine.cpus, machine.cpu_count);
	uint64_t remote = last_caches_bytes(machine.other_cpus, machine.other_cpu_count);
	long guess = sysconf(_SC_LEVEL3_CACHE_SIZE);

	if (local)
		return RB_MAX(local, remote);
	return guess > 0 ? (uint64_t)guess : 32U << 20;
}

void machine_start(const struct options *options)
{
	int node = options->memory_node;
	cpu_set_t allowed;

	if (options->path) {
		claim_path(options);
		node = node_of_path(options->path);
	} else if (node >= 0) {
		check_memory_node(node);
	} else {
		node = node_of_policy();
	}
	sched_getaffinity(0, sizeof(allowed), &allowed);
	machine.memory = "DRAM";
	machine.medium = "dram";
	machine.memory_is_bound = !options->path && node >= 0;
	machine.node = nearest_cpu_node(&allowed, node);
	machine.memory_node = node >= 0 ? node : machine.node;
	share_out_cpus(&allowed);
	machine.core_count = put_cores_first(machine.cpus, machine.cpu_count);
	put_cores_first(machine.other_cpus, machine.other_cpu_count);
	machine.cache_bytes = find_cache_bytes();
}

/* A suite asks for sizes that not every host has. */
__attribute__((noreturn)) static void quit_for_lack(const struct options *options,
						    const char *cause)
{
	if (!options->skips_if_short)
		errx(2, "%s", cause);
	json_t *document = json_pack("{si s[{ss}]}", "format", 1, "results", "skipped", cause);

	json_dumpf(document, stdout, 0);
	putchar('\n');
	exit(0);
}

static struct rb_region *map_region(const struct options *options,
				    const struct rb_region_config *config, bool *is_pmem)
{
	struct rb_error error = {0};
	struct rb_region *region = rb_region_map(config, is_pmem, &error);

	if (!region && (error.code == ENOMEM || error.code == ENOSPC))
		quit_for_lack(options, error.text);
	if (!region)
		errx(2, "%s", error.text);
	return region;
}

/* An allocation that cannot succeed would still fill the file system before it failed. */
static void check_free_space(const struct options *options, uint64_t bytes)
{
	struct stat file;
	struct statvfs system;
	char cause[96];

	if (stat(options->path, &file) || !S_ISREG(file.st_mode) || statvfs(options->path, &system))
		return;
	uint64_t room = system.f_bavail * system.f_frsize + (uint64_t)file.st_blocks * 512;

	/* One with no limit, such as ramfs, gives no size. */
	if (bytes <= room || !system.f_blocks)
		return;
	snprintf(cause, sizeof(cause),
		 "the file system has room for %.0f MiB of %.0f; lower --size", RB_MIB(room),
		 RB_MIB(bytes));
	quit_for_lack(options, cause);
}

static struct rb_region *map_path(const struct options *options, uint64_t bytes)
{
	struct rb_region_config config = {
		.path = options->path, .offset_bytes = options->offset_bytes, .size_bytes = bytes};
	bool is_pmem;

	check_free_space(options, bytes);
	struct rb_region *region = map_region(options, &config, &is_pmem);

	machine.is_plain_file = !is_pmem;
	if (is_pmem) {
		bool is_device = region->memory == RB_DEVICE_DAX;

		machine.memory = is_device ? "Device DAX" : "File System DAX";
		machine.medium = is_device ? "devdax" : "fsdax";
	} else {
		machine.memory = "a file, not PMem";
	}
	return region;
}

/* Reserved huge pages may all be on other nodes, so a chosen node gets transparent ones. */
static struct rb_region *map_dram(const struct options *options, uint64_t bytes, int node)
{
	struct rb_region_config config = {.size_bytes = bytes,
					  .huge_pages = !machine.memory_is_bound};
	bool is_pmem;

	if (machine.memory_is_bound && (long long)bytes > numa_node_size64(node, NULL)) {
		char cause[96];

		snprintf(cause, sizeof(cause),
			 "node %d has less than the %.0f MiB needed; lower --size", node,
			 RB_MIB(bytes));
		quit_for_lack(options, cause);
	}
	struct rb_region *region = map_region(options, &config, &is_pmem);

	if (machine.memory_is_bound)
		madvise(region->mapping, region->mapping_bytes, MADV_HUGEPAGE);
	/* Threads touch their own pages first; this keeps the pages here when the threads are not.
	 */
	if (machine.memory_is_bound || machine.other_node >= 0)
		numa_tonode_memory(region->mapping, region->mapping_bytes, node);
	return region;
}

struct rb_region *memory_new(const struct options *options, uint64_t bytes, bool dram)
{
	if (dram)
		return map_dram(options, bytes, machine.node);
	return options->path ? map_path(options, bytes)
			     : map_dram(options, bytes, machine.memory_node);
}

void memory_finish(struct rb_region *region)
{
	machine.page_share_by_node = page_share_by_node(region->base, region->size_bytes);
	if (region->memory == RB_DRAM)
		machine.huge_page_share = huge_page_share(region->base);
	rb_region_delete(region);
}

unsigned next_threads(const struct options *options, unsigned threads)
{
	if (options->threads)
		return threads ? 0 : options->threads;
	if (threads >= machine.cpu_count)
		return 0;
	/* All cores without their second hyper-threads are a step of their own. */
	return RB_MIN(threads ? 2 * threads : 1,
		      threads < machine.core_count ? machine.core_count : machine.cpu_count);
}

bool add_row(json_t *rows, json_t *row, json_t *cause, unsigned threads, unsigned cpus)
{
	if (!cause && threads > cpus)
		cause = json_sprintf("%u threads are over the node's CPU count, %u", threads, cpus);
	if (cause)
		json_object_set_new(row, "skipped", cause);
	json_array_append_new(rows, row);
	return !cause;
}

static void *start(void *argument)
{
	const struct worker *worker = argument;

	worker->work(worker);
	return NULL;
}

void run_team(unsigned threads, const int *cpus, void (*work)(const struct worker *), void *shared)
{
	static struct worker team[MAX_THREADS];
	pthread_barrier_t barrier;

	pthread_barrier_init(&barrier, NULL, threads);
	for (unsigned i = 0; i < threads; i++) {
		pthread_attr_t attributes;
		cpu_set_t cpu;

		CPU_ZERO(&cpu);
		CPU_SET(cpus[i], &cpu);
		pthread_attr_init(&attributes);
		pthread_attr_setaffinity_np(&attributes, sizeof(cpu), &cpu);
		team[i] = (struct worker){i, threads, shared, &barrier, .work = work};
		if (pthread_create(&team[i].id, &attributes, start, &team[i]))
			errx(1, "cannot start a thread on CPU %d; lower --threads", cpus[i]);
		pthread_attr_destroy(&attributes);
	}
	for (unsigned i = 0; i < threads; i++)
		pthread_join(team[i].id, NULL);
	pthread_barrier_destroy(&barrier);
}

size_t share_bytes(uint64_t bytes, unsigned shares)
{
	size_t share = bytes / shares / BLOCK_BYTES * BLOCK_BYTES;

	if (!share)
		errx(2, "the size leaves a thread less than 4 KiB; raise --size");
	return share;
}

uint64_t past_cache_bytes(void)
{
	return RB_MAX(4 * machine.cache_bytes, UINT64_C(128) << 20);
}
