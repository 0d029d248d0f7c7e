/* SPDX-License-Identifier: BSD-3-Clause */
/* The list of methods, and a channel that is set up for one. */
#include "method.h"

#define FEWEST_RANGES 31 /* what the smallest slot holds anyway */
#define PARTS_IN_FLIGHT 8

#define DECLARE(name, word, number, mode) extern const struct rb_persistency rb_##word;
#define ENTRY(name, word, number, mode) [number] = {&rb_##word, #word, #mode},

RB_METHODS(DECLARE)

static const struct {
	const struct rb_persistency *table;
	const char *word, *mode;
} methods[] = {RB_METHODS(ENTRY)};

const struct rb_persistency *rb_method_of(enum rb_method method)
{
	return (size_t)method < sizeof(methods) / sizeof(*methods) ? methods[method].table : NULL;
}

struct rb_method_names rb_method_names(enum rb_method method)
{
	const struct rb_persistency *table = rb_method_of(method);

	if (!table)
		return (struct rb_method_names){"a method that this version lacks", "METHOD",
						"MODE"};
	return (struct rb_method_names){table->name, methods[method].word, methods[method].mode};
}

static bool spares_logs(const struct rb_client_config *config)
{
	return config->is_benchmark && !config->overwrite;
}

bool rb_method_uses_cpu(enum rb_method method)
{
	return rb_method_of(method) && rb_method_of(method)->takes_requests;
}

/* UINT64_MAX if no write is split. */
static uint64_t split_bytes_of(const struct rb_persistency *method,
			       const struct rb_client_config *config)
{
	if (method->part_bytes)
		return method->part_bytes;
	if (!config->split_bytes || !method->splits_writes || config->commit != RB_NO_LOG ||
	    config->flush == RB_FLUSH_NONE)
		return UINT64_MAX;
	return config->split_bytes;
}

static struct rb_channel_plan make_plan(const struct rb_persistency *method,
					const struct rb_client_config *config, bool needs_fence,
					bool may_lag)
{
	bool is_log = config->commit != RB_NO_LOG;
	uint64_t split_bytes = split_bytes_of(method, config);
	bool split = split_bytes != UINT64_MAX;
	unsigned batch = config->batch ? RB_MIN(config->batch, config->depth) : config->depth;
	unsigned flushes = RB_MIN(config->depth * (split ? PARTS_IN_FLIGHT : 1), RB_MAX_SLOTS);
	unsigned work = flushes * (needs_fence ? RB_MOST_WORK_FOR_A_WRITE : 2);

	/* A target that is behind takes all that it missed, in few and large batches. */
	if (may_lag) {
		flushes = config->flush == RB_FLUSH_EACH || split
				  ? RB_MAX_SLOTS
				  : RB_MIN(flushes + RB_SPARE_FLUSHES, RB_MAX_SLOTS);
		batch = RB_MAX(batch, RB_MAX_DEPTH / flushes);
		work = RB_MAX(work, 2 * RB_MAX_DEPTH);
	}
	/* A log's records adjoin, so it has few ranges. Its tail takes the room of one. */
	unsigned ranges = is_log ? FEWEST_RANGES : RB_MAX(batch, FEWEST_RANGES);

	return (struct rb_channel_plan){
		.flush = config->flush,
		.split_bytes = split_bytes,
		.flushes = flushes,
		.work = work,
		.ranges = ranges,
		.dirty_limit = is_log ? ranges - 1 : ranges,
		.data_bytes = rb_method_data_bytes(method),
		.stage_write = method->stage_write,
		.persist = method->persist,
		.flush_reads_elsewhere = config->flush_reads_elsewhere,
		.takes_answers = method->takes_requests,
		.may_return = may_lag && config->quorum && config->flush != RB_FLUSH_NONE,
		.spares_logs = spares_logs(config),
	};
}

static int fail_other_method(struct rb_channel *channel, bool is_log)
{
	const struct rb_endpoint *endpoint = rb_channel_endpoint(channel);
	struct rb_method_names ours = rb_method_names(endpoint->method);
	struct rb_method_names theirs = rb_method_names(rb_channel_server(channel)->method);

	if (is_log)
		return RB_FAIL(
			rb_channel_error(channel), EPROTO,
			"the server on %s port %u runs mode=%s, and this client mode=%s; give "
			"both the same mode",
			endpoint->address, endpoint->port, theirs.mode, ours.mode);
	return RB_FAIL(rb_channel_error(channel), EPROTO,
		       "the server on %s port %u runs %s, and this client %s; use "
		       "ioengine=librpma_%s_client here, or ioengine=librpma_%s_server there",
		       endpoint->address, endpoint->port, theirs.name, ours.name, theirs.word,
		       ours.word);
}

int rb_method_connect(struct rb_channel *channel, const struct rb_client_config *config,
		      bool may_lag)
{
	const struct rb_endpoint *endpoint = &config->endpoint;
	const struct rb_persistency *method = rb_method_of(endpoint->method);
	const struct rb_welcome *server = rb_channel_server(channel);

	if (!method)
		return RB_FAIL(rb_channel_error(channel), EINVAL, "the endpoint needs a method");
	if (method->stage_write && config->flush != RB_FLUSH_BATCH &&
	    config->flush != RB_FLUSH_EACH)
		return RB_FAIL(
			rb_channel_error(channel), EINVAL,
			"%s makes each write durable as it arrives; use flush=batch or flush=each",
			method->name);
	struct rb_endpoint own = *endpoint;

	/* A native flush reads nothing, and would have to cover all from the region's start. */
	own.native_flush &= !config->flush_reads_elsewhere;
	bool needs_fence = !method->takes_requests && rb_has_tail(config->commit);
	struct rb_channel_plan plan = make_plan(method, config, needs_fence, may_lag);

	if (rb_channel_open(channel, &own, needs_fence) || rb_channel_connect(channel, &plan))
		return -1;
	if (server->method != endpoint->method)
		return fail_other_method(channel, config->commit != RB_NO_LOG);
	if (!rb_channel_slots(channel))
		return rb_malformed(rb_channel_error(channel), "welcome");
	if (method->takes_requests && !server->version && !may_lag &&
	    rb_channel_slots(channel) < config->depth)
		rb_notice(endpoint,
			  "the server is an old engine, and safely takes only %u of iodepth=%u "
			  "random writes at once; raise the server's iodepth to %u",
			  rb_channel_slots(channel), config->depth, config->depth + 1);
	return 0;
}

int rb_check_takes_commits(struct rb_channel *channel, enum rb_commit commit)
{
	const struct rb_endpoint *endpoint = rb_channel_endpoint(channel);

	if (rb_has_tail(commit) && !rb_channel_server(channel)->takes_commits)
		return RB_FAIL(
			rb_channel_error(channel), ENOTSUP,
			"the server on %s port %u cannot store a log's tail; run this "
			"version's librpma_aof_server there with an offset that is a multiple "
			"of 8, or use commit=checksum",
			endpoint->address, endpoint->port);
	return 0;
}

int rb_method_require(struct rb_channel *channel, const struct rb_client_config *config,
		      enum rb_io io)
{
	const struct rb_endpoint *endpoint = rb_channel_endpoint(channel);
	const struct rb_welcome *server = rb_channel_server(channel);
	const struct rb_persistency *method = rb_method_of(endpoint->method);
	unsigned to_write = method->stage_write ? 0 : RB_USAGE_WRITE;
	unsigned needed = io == RB_READ ? RB_USAGE_READ : to_write;

	if (needed & ~server->region.usage)
		return RB_FAIL(rb_channel_error(channel), EACCES,
			       "the server does not allow %s; run rpmabench's engine on the target",
			       io == RB_READ ? "reads" : "durable writes");
	if (io == RB_WRITE && server->holds_users_log && spares_logs(config))
		return RB_FAIL(rb_channel_error(channel), EEXIST,
			       "the range on %s port %u holds a log that is not marked as a "
			       "benchmark's; name other memory, or give the client overwrite=1",
			       endpoint->address, endpoint->port);
	if (io == RB_READ || config->flush == RB_FLUSH_NONE)
		return 0;
	return method->check_server(channel, config->commit);
}

bool rb_method_writes_by_nic(const struct rb_client_config *config)
{
	return !rb_method_uses_cpu(config->endpoint.method) && config->commit == RB_NO_LOG &&
	       (config->flush == RB_FLUSH_BATCH || config->flush == RB_FLUSH_EACH);
}
