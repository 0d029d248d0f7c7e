/* SPDX-License-Identifier: GPL-2.0-only */
/* memory_node=: puts a server's DRAM on one NUMA node, and checks that it stayed there. */
#include "glue.h"

#include <linux/mempolicy.h>
#include <sys/syscall.h>

#define MOST_NODES 1024
#define SAMPLED_PAGES 1024U

struct policy {
	int mode;
	unsigned long nodes[MOST_NODES / BITS_PER_LONG];
};

/* The kernel reads one bit fewer than it is told. */
static long set_policy(const struct policy *policy)
{
	return syscall(SYS_set_mempolicy, policy->mode, policy->nodes, MOST_NODES + 1UL);
}

/* The node is only preferred, since a binding to a node that is full would get fio killed. */
static int prefer(int node, struct policy *before, struct rb_error *error)
{
	struct policy preferred = {.mode = MPOL_PREFERRED};

	preferred.nodes[node / BITS_PER_LONG] = 1UL << node % BITS_PER_LONG;
	if (syscall(SYS_get_mempolicy, &before->mode, before->nodes, MOST_NODES + 1UL, NULL, 0UL) ||
	    set_policy(&preferred))
		return RB_FAIL(
			error, errno,
			"cannot take memory from node %d: %m; set memory_node to one that has "
			"memory, as numactl -H lists them",
			node);
	return 0;
}

struct rb_region *rb_engine_region_on_node(const struct rb_region_config *config, long long node,
					   struct rb_error *error)
{
	struct policy before;

	if (node == -1)
		return rb_region_new(config, error);
	if (config->path || node < 0 || node >= MOST_NODES) {
		rb_set_error(error, EINVAL,
			     "memory_node takes a node from 0 to %d, and needs filename=malloc",
			     MOST_NODES - 1);
		return NULL;
	}
	if (prefer((int)node, &before, error))
		return NULL;
	struct rb_region *region = rb_region_new(config, error);

	set_policy(&before);
	return region;
}

/* Registering pins the pages, and Linux first moves those of a movable zone to other memory. */
int rb_engine_check_node(struct thread_data *td, const struct rb_region *region, long long node)
{
	uint64_t all_pages = region->size_bytes / page_size;
	unsigned long count = RB_MIN(all_pages, SAMPLED_PAGES), elsewhere = 0;
	void *pages[SAMPLED_PAGES];
	int found[SAMPLED_PAGES], other = 0;

	if (node == -1)
		return 0;
	for (unsigned i = 0; i < count; i++)
		pages[i] = region->base + (all_pages - 1 - all_pages * i / count) * page_size;
	if (syscall(SYS_move_pages, 0, count, pages, NULL, found, 0))
		return rb_engine_refuse(td, "cannot see which node holds the region: %m; allow "
					    "move_pages(2), or remove memory_node");
	for (unsigned i = 0; i < count; i++) {
		if (found[i] == node)
			continue;
		elsewhere++;
		other = found[i];
	}
	if (elsewhere)
		return rb_engine_refuse(
			td,
			"%lu of %lu sampled pages are not on node %lld, but for example on node %d. "
			"Either the node is full, or registering moved them; lower size, or bring "
			"its memory online with: daxctl online-memory --no-movable",
			elsewhere, count, node, other);
	rb_engine_tell("@fact region_node %lld\n", node);
	rb_engine_say(td, "all %lu sampled pages of the region are on node %lld", count, node);
	return 0;
}
