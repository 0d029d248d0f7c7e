/* SPDX-License-Identifier: BSD-3-Clause */
/* What the kernel tells of NUMA nodes and pages. */
#include "mem.h"

#include <numa.h>
#include <numaif.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/sysmacros.h>

#define SAMPLED_PAGES 4096

int node_of_cpu(int cpu)
{
	return numa_available() < 0 ? 0 : RB_MAX(numa_node_of_cpu(cpu), 0);
}

int node_of_path(const char *path)
{
	struct stat status;
	char name[96];

	if (stat(path, &status))
		return -1;
	bool device = S_ISCHR(status.st_mode);
	dev_t number = device ? status.st_rdev : status.st_dev;

	snprintf(name, sizeof(name), "/sys/dev/%s/%u:%u/%snuma_node", device ? "char" : "block",
		 major(number), minor(number), device ? "" : "device/");
	return (int)rb_read_number(name, "", -1);
}

int node_of_policy(void)
{
	int mode, node = -1;

	if (numa_available() < 0)
		return -1;
	struct bitmask *nodes = numa_allocate_nodemask();

	if (get_mempolicy(&mode, nodes->maskp, nodes->size + 1, NULL, 0) == 0 &&
	    (mode == MPOL_BIND || mode == MPOL_PREFERRED) && numa_bitmask_weight(nodes) == 1)
		for (node = 0; !numa_bitmask_isbitset(nodes, (unsigned)node);)
			node++;
	numa_free_nodemask(nodes);
	return node;
}

int nearest_cpu_node(const cpu_set_t *cpus, int node)
{
	int nearest = -1;

	for (int cpu = 0; cpu < MAX_THREADS; cpu++) {
		if (!CPU_ISSET(cpu, cpus))
			continue;
		int own = node_of_cpu(cpu);

		if (node < 0 || own == node)
			return own;
		if (nearest < 0 || numa_distance(own, node) < numa_distance(nearest, node))
			nearest = own;
	}
	return nearest;
}

json_t *page_share_by_node(char *base, uint64_t bytes)
{
	static void *pages[SAMPLED_PAGES];
	static int nodes[SAMPLED_PAGES];
	uint64_t total = bytes / BLOCK_BYTES, count = RB_MIN(total, SAMPLED_PAGES), placed = 0;

	for (uint64_t i = 0; i < count; i++)
		pages[i] = base + total * i / count * BLOCK_BYTES;
	/* With no destinations this only asks. A page that is untouched or on DAX has no node. */
	if (move_pages(0, count, pages, NULL, nodes, 0))
		return NULL;
	for (uint64_t i = 0; i < count; i++)
		placed += nodes[i] >= 0;
	if (!placed)
		return NULL;
	json_t *shares = json_object();

	for (int node = 0; node <= numa_max_node(); node++) {
		uint64_t here = 0;
		char name[16];

		for (uint64_t i = 0; i < count; i++)
			here += nodes[i] == node;
		snprintf(name, sizeof(name), "%d", node);
		if (here)
			json_object_set_new(shares, name, json_real((double)here / (double)placed));
	}
	return shares;
}

/* The number after a name such as "Rss:", if the line starts with that name. */
static double kib_of(const char *line, const char *name)
{
	return strncmp(line, name, strlen(name)) == 0 ? strtod(line + strlen(name), NULL) : 0;
}

json_t *huge_page_share(const char *address)
{
	FILE *file = fopen("/proc/self/smaps", "re");
	double resident = 0, transparent = 0, reserved = 0;
	bool inside = false;
	char line[512];

	while (file && fgets(line, sizeof(line), file)) {
		char *rest;
		uintptr_t start = strtoull(line, &rest, 16);

		if (*rest == '-') {
			inside = start <= (uintptr_t)address &&
				 (uintptr_t)address < strtoull(rest + 1, NULL, 16);
		} else if (inside) {
			resident += kib_of(line, "Rss:");
			transparent += kib_of(line, "AnonHugePages:");
			reserved += kib_of(line, "Private_Hugetlb:");
		}
	}
	if (file)
		fclose(file);
	if (resident + reserved == 0)
		return NULL;
	return json_real((transparent + reserved) / (resident + reserved));
}
