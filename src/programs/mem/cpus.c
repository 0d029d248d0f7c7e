/* SPDX-License-Identifier: BSD-3-Clause */
#include "cpus.h"

#include <limits.h>
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define USUAL_LINE_BYTES 64

static long cpu_attribute(int cpu, const char *name)
{
	const char *root = getenv("RPMABENCH_SYSROOT"); /* tests make up a /sys there */
	char path[PATH_MAX];

	snprintf(path, sizeof(path), "%s/sys/devices/system/cpu/cpu%d/%s", root ? root : "", cpu,
		 name);
	return rb_read_number(path, "", -1);
}

static long cache_attribute(int cpu, int index, const char *name)
{
	char path[64];

	snprintf(path, sizeof(path), "cache/index%d/%s", index, name);
	return cpu_attribute(cpu, path);
}

static int last_cache_index(int cpu)
{
	int last = 0;

	for (int index = 1; cache_attribute(cpu, index, "level") > 0; index++)
		if (cache_attribute(cpu, index, "level") > cache_attribute(cpu, last, "level"))
			last = index;
	return last;
}

uint64_t last_caches_bytes(const int *cpus, unsigned count)
{
	uint64_t bytes = 0;
	cpu_set_t counted; /* a cache goes by the first CPU that shares it */

	CPU_ZERO(&counted);
	for (unsigned i = 0; i < count; i++) {
		int index = last_cache_index(cpus[i]);
		long first = cache_attribute(cpus[i], index, "shared_cpu_list");
		long kib = cache_attribute(cpus[i], index, "size");

		if (first < 0 || kib < 0)
			return 0;
		if (!CPU_ISSET(first, &counted))
			bytes += (uint64_t)kib << 10;
		CPU_SET(first, &counted);
	}
	return bytes;
}

size_t cache_line_bytes(int cpu)
{
	long bytes = cache_attribute(cpu, 0, "coherency_line_size");

	return bytes > USUAL_LINE_BYTES ? (size_t)bytes : USUAL_LINE_BYTES;
}

/* A core goes by the first of its hyper-threads. */
int core_of_cpu(int cpu)
{
	long first = cpu_attribute(cpu, "topology/thread_siblings_list");

	return first < 0 || first >= CPU_SETSIZE ? cpu : (int)first;
}

unsigned put_cores_first(int *cpus, unsigned count)
{
	unsigned placed = 0, cores = 0;

	/* Each round takes one more hyper-thread of each core. */
	while (placed < count) {
		cpu_set_t taken;

		CPU_ZERO(&taken);
		for (unsigned i = placed; i < count; i++) {
			int cpu = cpus[i], core = core_of_cpu(cpu);

			if (CPU_ISSET(core, &taken))
				continue;
			CPU_SET(core, &taken);
			memmove(&cpus[placed + 1], &cpus[placed], (i - placed) * sizeof(*cpus));
			cpus[placed++] = cpu;
		}
		if (!cores)
			cores = placed;
	}
	return cores;
}
