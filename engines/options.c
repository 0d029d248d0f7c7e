/* SPDX-License-Identifier: GPL-2.0-only */
/* The options of the librpma engines. docs/engines.md describes each. */
#include "glue.h"

/*
 * A job learns its size by connecting, which must happen in the job's own process. So it needs
 * create_serialize=0, and this is the only call that comes early enough to choose it.
 */
static int serverip_given(void *data, const char *value)
{
	struct thread_options *o = &((struct rb_options *)data)->td->o;

	(void)value;
	if (!fio_option_is_set(o, create_serialize))
		o->create_serialize = 0;
	return 0;
}

#define OPTION(option, member, kind, text) \
	.name = (option), .lname = (option), .type = (kind), .help = (text), \
	.off1 = offsetof(struct rb_options, member), .category = FIO_OPT_C_ENGINE, \
	.group = RB_OPTION_GROUP

#define MODE(method, word, number, mode) {.ival = #mode, .oval = (number), .help = "By " #method},

struct fio_option rb_option_table[] = {
	{
		OPTION("serverip", serverip, FIO_OPT_STR_STORE,
		       "The target's address on the RDMA link; a client replicates to a list, A,B,C"),
		.cb = serverip_given,
	},
	{
		OPTION("port", port, FIO_OPT_INT, "Base port; job N uses port + N - 1"),
		.def = "7204",
	},
	{
		OPTION("allow", allow, FIO_OPT_STR_STORE,
		       "Server: the only hosts that may connect, as in A,B,C; unset, any may"),
	},
	{
		OPTION("token", token, FIO_OPT_STR_VAL,
		       "A number that a client and its server must share; 0 is none"),
		.def = "0",
	},
	{
		OPTION("transport", transport, FIO_OPT_STR_STORE,
		       "librpma or verbs; by default librpma, where it can do the job"),
	},
	{
		OPTION("tos", tos, FIO_OPT_STR_VAL,
		       "IP type of service, 0 to 255; -1 leaves the system's"),
		.def = "-1",
	},
	{
		OPTION("direct_write_to_pmem", direct_write_to_pmem, FIO_OPT_BOOL,
		       "Server: RDMA writes reach PMem without stopping in a volatile cache"),
		.def = "0",
	},
	{
		OPTION("eadr", eadr, FIO_OPT_BOOL,
		       "Server: declares that the CPU's caches survive a power cut; 0 asks the hardware"),
		.def = "0",
	},
	{
		OPTION("flush_reads", flush_reads_elsewhere, FIO_OPT_STR,
		       "APM client: what a flush reads"),
		.def = "written",
		.posval = {{.ival = "written",
			    .oval = false,
			    .help = "The start of what it makes durable"},
			   {.ival = "elsewhere",
			    .oval = true,
			    .help = "The first word of the server's range"}},
	},
	{
		OPTION("busy_wait_polling", polling, FIO_OPT_STR,
		       "GPSPM server: how to wait for requests"),
		.def = "1",
		.posval = {{.ival = "0", .oval = RB_POLL_SLEEP, .help = "Sleep"},
			   {.ival = "1", .oval = RB_POLL_SPIN, .help = "Spin"},
			   {.ival = "adaptive",
			    .oval = RB_POLL_ADAPTIVE,
			    .help = "Spin for spin_us, then sleep"}},
	},
	{
		OPTION("spin_us", spin_us, FIO_OPT_INT,
		       "Client and adaptive server: microseconds to poll before sleeping"),
		.def = "2000",
	},
	{
		OPTION("flush", flush, FIO_OPT_STR, "Client: when writes become durable"),
		.def = "batch",
		.posval = {{.ival = "batch",
			    .oval = RB_FLUSH_BATCH,
			    .help = "Before they complete, by one flush for each batch"},
			   {.ival = "each",
			    .oval = RB_FLUSH_EACH,
			    .help = "Before they complete, by one flush for each write"},
			   {.ival = "fsync", .oval = RB_FLUSH_FSYNC, .help = "At the next fsync"},
			   {.ival = "none", .oval = RB_FLUSH_NONE, .help = "Never for certain"}},
	},
	{
		OPTION("mode", mode, FIO_OPT_STR,
		       "Log, both ends: what makes an append durable, as hw for the NIC, or sw or send for the CPU"),
		.def = "sw",
		.posval = {RB_METHODS(MODE)},
	},
	{
		OPTION("commit", commit, FIO_OPT_STR, "Log client: how recovery finds the end"),
		.posval = {{.ival = "tail",
			    .oval = RB_COMMIT_TAIL,
			    .help = "One tail word (default)"},
			   {.ival = "rotating",
			    .oval = RB_COMMIT_ROTATING,
			    .help = "16 tail words, written in turn"},
			   {.ival = "checksum",
			    .oval = RB_COMMIT_CHECKSUM,
			    .help = "A number and a checksum in each record"}},
	},
	{
		OPTION("quorum", quorum, FIO_OPT_INT,
		       "Client: how many of serverip's targets must answer a write; 0 is all"),
		.def = "0",
	},
	{
		OPTION("backlog", backlog, FIO_OPT_INT,
		       "Client: how many I/Os a target may lag before it is set aside; 0 is 8192"),
		.def = "0",
		.maxval = 8192,
	},
	{
		OPTION("catch_up_rate", catch_up_bytes_per_s, FIO_OPT_STR_VAL,
		       "Client: most bytes a second to copy to a target that returns; 0 is no bound"),
		.def = "0",
	},
	{
		OPTION("continue_log", continue_log, FIO_OPT_BOOL,
		       "Log client: recover the log that the targets hold, and append to it"),
		.def = "0",
	},
	{
		OPTION("force_open", force_open, FIO_OPT_BOOL,
		       "Log client: continue from what these targets hold, even if that loses records"),
		.def = "0",
	},
	{
		OPTION("clients", clients, FIO_OPT_INT,
		       "Server: 1 ends with its client; 0 serves one after another"),
		.def = "1",
	},
	{
		OPTION("split", split_bytes, FIO_OPT_STR_VAL,
		       "GPSPM client: persist longer writes in parts of this size; 0 is off"),
		.def = "0",
	},
	{
		OPTION("native_flush", native_flush, FIO_OPT_BOOL,
		       "APM client on verbs: use RDMA FLUSH where both ends have it"),
		.def = "1",
	},
	{
		OPTION("huge_pages", huge_pages, FIO_OPT_BOOL,
		       "Server: put a DRAM region on huge pages where the system has them"),
		.def = "0",
	},
	{
		OPTION("memory_node", memory_node, FIO_OPT_STR_VAL,
		       "Server: the NUMA node that must hold a DRAM region; -1 is any"),
		.def = "-1",
	},
	{
		OPTION("connect_timeout", connect_timeout_us, FIO_OPT_STR_VAL_TIME,
		       "How long to wait for the other end; 0 is forever, -1 is 30s for a client "
		       "and 1h for a server"),
		.def = "-1",
		.is_seconds = 1,
		.is_time = 1,
	},
	{
		OPTION("peer_timeout", peer_timeout_us, FIO_OPT_STR_VAL_TIME,
		       "How long the other end may be silent; 0 is forever"),
		.def = "30",
		.is_seconds = 1,
		.is_time = 1,
	},
	{
		OPTION("counters", counters, FIO_OPT_BOOL,
		       "Client: print the wire latency, work requests, doorbells and flushes at the end"),
		.def = "0",
	},
	{
		OPTION("arrival_rate", arrival_rate, FIO_OPT_STR_STORE,
		       "Client: I/Os a second to offer, as in 200k; lat then runs from each one's scheduled time"),
	},
	{
		OPTION("arrival", arrival, FIO_OPT_STR, "Client: how arrival_rate spaces its I/Os"),
		.def = "uniform",
		.posval = {{.ival = "uniform", .oval = RB_UNIFORM, .help = "Evenly"},
			   {.ival = "poisson",
			    .oval = RB_POISSON,
			    .help = "Independently, at random"}},
	},
	{
		OPTION("streams", streams, FIO_OPT_STR_STORE,
		       "Client: weighted streams, as in rnd/8192/r/65:seq/512/w/35"),
	},
	{
		OPTION("streams_engine", streams_engine, FIO_OPT_STR_STORE,
		       "rpmabench_streams: the engine that does the I/O"),
	},
	{.name = NULL},
};
