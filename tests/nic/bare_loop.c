/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * bare_verbs|bare_librpma read|write COUNT: prints the nanoseconds that each I/O takes. It uses
 * nothing of the product's, and runs only on the simulated NIC.
 */
#include "bare_loop.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

static uint64_t now_ns(void)
{
	struct timespec now;

	clock_gettime(CLOCK_MONOTONIC, &now);
	return (uint64_t)now.tv_sec * 1000000000 + (uint64_t)now.tv_nsec;
}

int main(int argc, char **argv)
{
	size_t count = argc == 3 ? strtoul(argv[2], NULL, 10) : 0;

	if (!count || !getenv("NIC_LATENCY_NS"))
		errx(2,
		     "preload the simulated NIC, set NIC_LATENCY_NS, and give: read|write COUNT");
	bool writes = strcmp(argv[1], "write") == 0;
	uint64_t *latencies_ns = calloc(count, sizeof(*latencies_ns));

	if (!latencies_ns)
		err(1, "cannot keep %zu latencies", count);
	bare_connect();
	for (size_t i = 0; i < count; i++) {
		uint64_t start_ns = now_ns();

		bare_io(writes);
		latencies_ns[i] = now_ns() - start_ns;
	}
	for (size_t i = 0; i < count; i++)
		printf("%" PRIu64 "\n", latencies_ns[i]);
	free(latencies_ns);
	return 0;
}
