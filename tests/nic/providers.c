/* SPDX-License-Identifier: BSD-3-Clause */
/* The settings, and what each provider of rdma-core limits or refuses. */
#include "nic.h"

#include <stdio.h>

/* Where generations of a card differ, an entry takes the tighter limit. */
static const struct nic_provider providers[] = {
	{"mlx5", 0x02c9, .send_operations = true, .thread_domains = true, .max_inline_bytes = 828,
	 .max_sge = 30, .max_work = 32768, .max_reads = NIC_MOST_READS},
	/* The E810, in its two modes. */
	{"irdma", 0x8086, .max_inline_bytes = 101, .max_sge = 13, .max_work = 4063},
	{"irdma-iwarp", 0x8086, .iwarp = true, .listener_resets = true, .max_inline_bytes = 101,
	 .max_sge = 13, .max_work = 4063},
	{"irdma-x722", 0x8086, .iwarp = true, .listener_resets = true, .max_inline_bytes = 48,
	 .max_sge = 3, .max_work = 895},
	{"bnxt_re", 0x14e4, .send_operations = true, .max_inline_bytes = 96, .max_sge = 6,
	 .max_work = 65407},
	/* With an rdma-core from before December 2024. */
	{"bnxt_re-old", 0x14e4, .max_inline_bytes = 96, .max_sge = 6, .max_work = 65407},
	/* It has create_qp_ex, but refuses send operations there. */
	{"qedr", 0x1077, .max_inline_bytes = 256, .max_sge = 4, .max_work = 32767},
	{"cxgb4", 0x1425, .iwarp = true, .drops_fence = true, .fails_key_0 = true,
	 .max_inline_bytes = 280, .max_sge = 4, .max_work = 8119},
};

struct nic_settings nic;

void nic_abort(const char *rule)
{
	fprintf(stderr, "nic: %s\n", rule);
	abort();
}

static uint64_t number(const char *name, uint64_t otherwise)
{
	const char *text = getenv(name);

	return text ? strtoull(text, NULL, 10) : otherwise;
}

__attribute__((constructor)) static void read_settings(void)
{
	const char *name = getenv("NIC_PROVIDER"), *clients = getenv("NIC_CLIENTS");

	nic = (struct nic_settings){
		.latency_ns = number("NIC_LATENCY_NS", 0),
		.stall_at_ns = number("NIC_STALL_AT_NS", 0),
		.warm_up_ns = number("NIC_WARM_UP_NS", 0),
		.noise_pct = number("NIC_NOISE_PCT", 0),
		.stall_ns = number("NIC_STALL_NS", 0),
		.stall_every_ns = number("NIC_STALL_EVERY_NS", NIC_NEVER),
		.mbit_per_s = number("NIC_MBIT_PER_S", 0),
		.clients = clients ? clients : "127.0.0.1",
		.idle_client = number("NIC_IDLE_CLIENT", 0),
		.clock_step_ns = number("NIC_CLOCK_STEP_NS", 0),
		.region_bytes = number("NIC_REGION_BYTES", 1 << 30),
		.requests = number("NIC_REQUESTS", 0),
		.request_bytes = number("NIC_REQUEST_BYTES", 4096),
		.in_hand = number("NIC_IN_HAND", 1),
		.failing_sync = number("NIC_FAILING_SYNC", 0),
		.eadr = number("NIC_EADR", 0),
		.odd_server = number("NIC_ODD_SERVER", 0),
		.odd_delay_ns = number("NIC_ODD_DELAY_NS", 0),
		.odd_life = number("NIC_ODD_LIFE", NIC_NEVER),
		.odd_away_ns = number("NIC_ODD_AWAY_NS", NIC_NEVER),
		.odd_hangs_up = number("NIC_ODD_HANGS_UP", 0),
		.old_server = number("NIC_OLD_SERVER", 0),
		.must_sleep = number("NIC_MUST_SLEEP", 0),
		.librpma_1_3 = number("NIC_LIBRPMA_1_3", 0),
		.report = number("NIC_REPORT", 0),
	};
	for (size_t i = 0; i < sizeof(providers) / sizeof(*providers); i++)
		if (strcmp(name ? name : "mlx5", providers[i].name) == 0)
			nic.provider = &providers[i];
	if (!nic.provider)
		nic_abort("NIC_PROVIDER names no provider");
	if (nic.stall_every_ns <= nic.stall_ns)
		nic_abort("NIC_STALL_EVERY_NS must be longer than NIC_STALL_NS");
	if (nic.mbit_per_s && !nic.latency_ns)
		nic_abort("NIC_MBIT_PER_S needs NIC_LATENCY_NS");
}
