/* SPDX-License-Identifier: BSD-3-Clause */
/* The command line. */
#include "mem.h"

#include <ctype.h>
#include <getopt.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

static const char help[] =
	"Usage: rpmabench mem store|stream|contend|latency [OPTION...]\n\n"
	"Measures this host's own memory, in ns or GB/s (10^9 bytes a second). It needs no RDMA.\n\n"
	"  store     sequential writes by each store method, from the local and the remote node\n"
	"  stream    STREAM's copy, scale, add and triad, on one node\n"
	"  contend   threads that copy with NVM, beside threads that copy DRAM to DRAM\n"
	"  latency   the time of one load and its tail, by the size of the working set\n\n"
	"  --path PATH       a Device DAX or a file (default: DRAM)\n"
	"  --overwrite       let an existing PATH be overwritten\n"
	"  --memory-node N   take DRAM from this NUMA node, such as CXL memory with no CPU\n"
	"  --size SIZE       all memory to use there (default: well past the last cache);\n"
	"                    latency: one working set, in place of a sweep\n"
	"  --threads N       one thread count, in place of a sweep;\n"
	"                    --loaded: the threads that make traffic (default: all other cores)\n"
	"  --time SECONDS    for each row (default: 0.4)\n"
	"  --method NAME     store, --persist: one method\n"
	"  --node WHERE      store: local or remote\n"
	"  --stores KIND     stream: ordinary or non-temporal\n"
	"  --pool            stream, contend: work in a libpmemobj pool at PATH\n"
	"  --copy KIND       contend: nvm-nvm, nvm-dram or dram-nvm\n"
	"  --nvm-threads N   contend: one split\n"
	"  --loaded          latency: beside other threads' traffic, by its bandwidth\n"
	"  --traffic KIND    --loaded: read or write\n"
	"  --traffic-pct N   --loaded: one share of their time in which those threads work\n"
	"  --persist         latency: the time to store and flush 64 B, 256 B and 4 KiB\n"
	"  --bytes SIZE      --persist: one size, a multiple of 64\n"
	"  --skip-if-short   with --json, too little memory gives a skipped row, not an error\n"
	"  --json            print JSON\n\n"
	"Example:\n  rpmabench mem store --path /mnt/pmem/scratch --method avx512-nt\n";

bool selected(const char *choice, const char *name)
{
	return !choice || strcasecmp(choice, name) == 0;
}

static double number(const char *text, const char *option, double least, double most, bool is_size)
{
	static const char units[] = "kmgt";
	char *end;
	double value = strtod(text, &end);
	const char *unit = is_size && *end ? strchr(units, tolower(*end)) : NULL;

	if (unit) {
		value *= (double)(UINT64_C(1) << (10 * (unit - units + 1)));
		end += tolower(end[1]) == 'i' ? 2 : 1;
	}
	if (is_size && tolower(*end) == 'b')
		end++;
	if (end == text || *end || !(value >= least && value <= most))
		errx(2, "--%s cannot be '%s'; give %s from %g to %g", option, text,
		     is_size ? "a size, such as 512M," : "a number", least, most);
	return value;
}

static uint64_t size_or_0(const char *text, const char *option, double least, double most)
{
	return text ? (uint64_t)number(text, option, least, most, true) : 0;
}

static int count_or(int otherwise, const char *text, const char *option, int least, int most)
{
	return text ? (int)number(text, option, least, most, false) : otherwise;
}

static void check_latency(const struct options *options)
{
	const struct {
		const char *name, *owner;
		bool is_misplaced;
	} others[] = {
		{"pool", "mem stream and contend", options->pool},
		{"node", "mem store", options->node != NULL},
		{"stores", "mem stream", options->stores != NULL},
		{"copy", "mem contend", options->copy != NULL},
		{"nvm-threads", "mem contend", options->nvm_threads >= 0},
		{"method", "mem store and latency --persist", options->method && !options->persist},
		{"threads", "the traffic of --loaded", options->threads && !options->loaded},
	};

	for (size_t i = 0; i < sizeof(others) / sizeof(others[0]); i++) {
		if (others[i].is_misplaced)
			errx(2,
			     "this kind of mem latency takes no --%s, which is for %s; remove it",
			     others[i].name, others[i].owner);
	}
}

static void check_together(const struct options *options)
{
	bool is_latency = strcmp(options->test, "latency") == 0;

	if (options->path && options->memory_node >= 0)
		errx(2, "--path is on its own node; give either it or --memory-node");
	if (options->pool && !options->path)
		errx(2, "--pool needs --path, to say where the pool goes");
	if (options->offset_bytes % BLOCK_BYTES)
		errx(2, "--offset must be a multiple of 4 KiB");
	if ((options->loaded && options->persist) ||
	    ((options->loaded || options->persist) && !is_latency))
		errx(2, "--loaded and --persist are kinds of mem latency; give it one of them");
	if ((options->traffic || options->traffic_pct >= 0) && !options->loaded)
		errx(2, "--traffic and --traffic-pct need mem latency --loaded");
	if (options->persist_bytes % 64 || (options->persist_bytes && !options->persist))
		errx(2, "--bytes needs mem latency --persist, and a multiple of 64");
	if (is_latency)
		check_latency(options);
}

struct options parse_options(int argc, char **argv)
{
	static const struct option known[] = {
		{"path", 1, NULL, 'p'},		 {"overwrite", 0, NULL, 'w'},
		{"size", 1, NULL, 's'},		 {"offset", 1, NULL, 'o'},
		{"threads", 1, NULL, 't'},	 {"time", 1, NULL, 'T'},
		{"method", 1, NULL, 'm'},	 {"node", 1, NULL, 'n'},
		{"stores", 1, NULL, 'S'},	 {"pool", 0, NULL, 'P'},
		{"nvm-threads", 1, NULL, 'N'},	 {"copy", 1, NULL, 'c'},
		{"json", 0, NULL, 'j'},		 {"help", 0, NULL, 'h'},
		{"memory-node", 1, NULL, 'M'},	 {"loaded", 0, NULL, 'l'},
		{"traffic", 1, NULL, 'r'},	 {"traffic-pct", 1, NULL, 'R'},
		{"persist", 0, NULL, 'e'},	 {"bytes", 1, NULL, 'b'},
		{"skip-if-short", 0, NULL, 'k'}, {NULL, 0, NULL, 0},
	};
	const char *given[UCHAR_MAX + 1] = {NULL}; /* by the letters above */

	for (int key; (key = getopt_long(argc, argv, "h", known, NULL)) != -1;) {
		if (key == '?')
			errx(2, "see rpmabench mem --help");
		if (key == 'h') {
			fputs(help, stdout);
			exit(0);
		}
		given[key] = optarg ? optarg : "";
	}
	struct options options = {
		.test = optind + 1 == argc ? argv[optind] : "",
		.path = given['p'],
		.method = given['m'],
		.node = given['n'],
		.stores = given['S'],
		.copy = given['c'],
		.traffic = given['r'],
		.size_bytes = size_or_0(given['s'], "size", 4096, 0x1p50),
		.offset_bytes = size_or_0(given['o'], "offset", 0, 0x1p50),
		.persist_bytes = size_or_0(given['b'], "bytes", 64, 0x1p20),
		.time_s = given['T'] ? number(given['T'], "time", 0.01, 86400, false) : 0.4,
		.threads = (unsigned)count_or(0, given['t'], "threads", 1, MAX_THREADS),
		.nvm_threads = count_or(-1, given['N'], "nvm-threads", 0, MAX_THREADS),
		.traffic_pct = count_or(-1, given['R'], "traffic-pct", 0, 100),
		.memory_node = count_or(-1, given['M'], "memory-node", 0, 1023),
		.overwrite = given['w'],
		.pool = given['P'],
		.json = given['j'],
		.loaded = given['l'],
		.persist = given['e'],
		.skips_if_short = given['k'],
	};

	check_together(&options);
	return options;
}
