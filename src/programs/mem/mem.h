/* SPDX-License-Identifier: BSD-3-Clause */
/* `rpmabench mem`: local memory benchmarks. This is a program, so unlike the core it prints. */
#ifndef RB_MEM_H
#define RB_MEM_H

#include "cpus.h"
#include "kernels.h"
#include "region/region.h"

#include <err.h>
#include <jansson.h>
#include <pthread.h>
#include <sched.h>
#include <stdatomic.h>

#define MAX_THREADS 1024
#define BLOCK_BYTES ((size_t)4096)
#define HUGE_BYTES ((size_t)2 << 20)

struct options {
	const char *test, *path, *method, *node, *stores, *copy, *traffic;
	uint64_t size_bytes, offset_bytes;
	uint64_t persist_bytes; /* 0 sweeps */
	double time_s;
	unsigned threads; /* 0 sweeps */
	int nvm_threads;  /* negative sweeps */
	int traffic_pct;  /* negative sweeps */
	int memory_node;  /* negative: the CPUs' own */
	bool overwrite, pool, json, loaded, persist;
	bool skips_if_short; /* too little memory is a skipped row, and no error */
};

/* options.c */
struct options parse_options(int argc, char **argv);
bool selected(const char *choice, const char *name);

/* Each appends rows. A row with "skipped" has its cause there, and no figures. */
void run_store(const struct options *options, json_t *rows);
void run_load(const struct options *options, json_t *rows);
void run_stream(const struct options *options, json_t *rows);
void run_contend(const struct options *options, json_t *rows);
void run_idle_latency(const struct options *options, json_t *rows);
void run_loaded_latency(const struct options *options, json_t *rows);
void run_persist_latency(const struct options *options, json_t *rows);

/* arena.c: the memory under test in equal pieces, which with --pool are objects in a pool. */
struct arena {
	char *pieces[MAX_THREADS];
	struct rb_region *region; /* NULL for a pool */
	void *pool;
};
extern const bool pools_are_built;
struct arena arena_new(const struct options *options, size_t piece_bytes, unsigned pieces);
void arena_finish(const struct options *options, struct arena *arena);

/* topology.c */
int node_of_cpu(int cpu);
/* The node of the device behind a path, or -1. */
int node_of_path(const char *path);
/* The one node that the process's memory is bound to, as by numactl --membind, or -1. */
int node_of_policy(void);
/* Of the nodes that have one of these CPUs, the nearest to a node. The first, if that is -1. */
int nearest_cpu_node(const cpu_set_t *cpus, int node);
/* An object of node numbers and shares, from a sample of the pages that were touched, or NULL. */
json_t *page_share_by_node(char *base, uint64_t bytes);
/* The share of a DRAM mapping's touched bytes that are on huge pages, or NULL. */
json_t *huge_page_share(const char *address);

/* machine.c */
struct machine {
	int node, other_node; /* of the CPUs; other_node is -1 if there is none */
	int memory_node;
	bool memory_is_bound; /* the user chose memory_node */
	unsigned cpu_count, other_cpu_count;
	unsigned core_count;
	/* One CPU of each core comes before any second hyper-thread. */
	int cpus[MAX_THREADS], other_cpus[MAX_THREADS];
	uint64_t cache_bytes;
	const char *memory;			      /* what --path turned out to be */
	const char *medium;			      /* that, as a suite names it */
	bool is_plain_file;			      /* so it is in the page cache */
	json_t *page_share_by_node, *huge_page_share; /* NULL where the kernel does not tell */
};
extern struct machine machine;

void machine_start(const struct options *options);
/* The memory under test; or with dram set, DRAM on the CPUs' node. */
struct rb_region *memory_new(const struct options *options, uint64_t bytes, bool dram);
/* Notes where the pages of the memory under test were, and unmaps it. */
void memory_finish(struct rb_region *region);
/* One of equal shares, in whole blocks. */
size_t share_bytes(uint64_t bytes, unsigned shares);
/* A size that the last cache cannot help with. */
uint64_t past_cache_bytes(void);
/* The next thread count of a sweep that starts from 0; 0 ends it. */
unsigned next_threads(const struct options *options, unsigned threads);
/* Adds a row; marks it skipped, and returns false, if there is a cause or are too few CPUs. */
bool add_row(json_t *rows, json_t *row, json_t *cause, unsigned threads, unsigned cpus);
double now_s(void);

struct worker {
	unsigned index, count;
	void *shared;
	pthread_barrier_t *barrier;
	void (*work)(const struct worker *worker);
	pthread_t id;
};
/* Runs work on threads, each pinned to its CPU, and waits for them. */
void run_team(unsigned threads, const int *cpus, void (*work)(const struct worker *), void *shared);

#endif
