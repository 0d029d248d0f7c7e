/* SPDX-License-Identifier: BSD-3-Clause */
/* Runs one test, and prints its table or JSON. */
#include "mem.h"

#include <errno.h>
#include <string.h>

#ifdef MEM_HAS_PMDK
#include <libpmem.h>
#endif

/* Whether the CPU's caches survive a power cut. Only libpmem can tell. */
static json_t *has_eadr(void)
{
#ifdef MEM_HAS_PMDK
	return json_boolean(pmem_has_auto_flush() == 1);
#else
	return NULL;
#endif
}

/* With no row, prints the headings. */
static void print_line(json_t *columns, json_t *row)
{
	const char *name;
	json_t *sample;

	json_object_foreach (columns, name, sample) {
		json_t *cell = json_object_get(row, name);
		int width = json_is_string(sample) ? -20 : (int)strlen(name);

		if (!row || json_is_string(cell))
			printf("%*s  ", width, row ? json_string_value(cell) : name);
		else if (json_is_number(cell))
			printf("%*.*f  ", width, json_is_real(cell) ? 2 : 0,
			       json_number_value(cell));
		else
			printf("%*s  ", width, !cell ? "-" : json_is_true(cell) ? "yes" : "no");
	}
	json_t *skipped = json_object_get(row, "skipped");

	printf("%s%s\n", skipped ? "skipped: " : "", skipped ? json_string_value(skipped) : "");
}

static void print_memory(void)
{
	const char *node;
	json_t *share;

	printf("Memory: %s, NUMA node %d", machine.memory, machine.memory_node);
	if (machine.node != machine.memory_node)
		printf(", from the CPUs of node %d", machine.node);
	json_object_foreach (machine.page_share_by_node, node, share)
		printf("; %.0f%% of its pages are on node %s", 100 * json_real_value(share), node);
	if (machine.huge_page_share)
		printf("; %.0f%% is on huge pages", 100 * json_real_value(machine.huge_page_share));
	putchar('\n');
}

static void print_table(json_t *rows)
{
	json_t *columns = json_object(), *row;
	size_t i;

	json_array_foreach (rows, i, row)
		json_object_update_missing(columns, row);
	json_object_del(columns, "skipped");
	json_object_del(columns, "timeline");
	json_object_del(columns, "timeline_gb_s");
	print_memory();
	print_line(columns, NULL);
	json_array_foreach (rows, i, row)
		print_line(columns, row);
	json_decref(columns);
}

static void run_latency(const struct options *options, json_t *rows)
{
	if (options->loaded)
		run_loaded_latency(options, rows);
	else if (options->persist)
		run_persist_latency(options, rows);
	else
		run_idle_latency(options, rows);
}

int main(int argc, char **argv)
{
	static const struct {
		const char *name;
		void (*run)(const struct options *options, json_t *rows);
	} tests[] = {{"store", run_store},
		     {"stream", run_stream},
		     {"contend", run_contend},
		     {"latency", run_latency},
		     {"load", run_load}};

	program_invocation_short_name = "rpmabench"; /* errx() starts its messages with it */
	struct options options = parse_options(argc, argv);
	size_t test = 0, count = sizeof(tests) / sizeof(tests[0]);

	while (test < count && strcmp(options.test, tests[test].name) != 0)
		test++;
	if (test == count)
		errx(2, "name one of store, stream, contend and latency; see rpmabench mem --help");
	json_t *rows = json_array();

	machine_start(&options);
	if (options.pool && !pools_are_built)
		json_array_append_new(
			rows, json_pack("{ss}", "skipped", "rpmabench was built without PMDK"));
	else
		tests[test].run(&options, rows);
	if (!json_array_size(rows))
		errx(2,
		     "--method, --node, --stores, --copy or --traffic names nothing; run without it to see all");
	json_t *document =
		json_pack("{si ss ss ss sb si si so* so* sI so* sb so}", "format", 1, "test",
			  tests[test].name, "memory", machine.memory, "medium", machine.medium,
			  "is_plain_file", machine.is_plain_file, "numa_node", machine.memory_node,
			  "cpu_node", machine.node, "page_share_by_node",
			  machine.page_share_by_node, "huge_page_share", machine.huge_page_share,
			  "cache_bytes", (json_int_t)machine.cache_bytes, "eadr", has_eadr(),
			  "pool", options.pool, "results", rows);

	if (options.json) {
		json_dumpf(document, stdout, JSON_INDENT(1) | JSON_REAL_PRECISION(6));
		putchar('\n');
	} else {
		print_table(rows);
	}
	json_decref(document);
	return 0;
}
