/* SPDX-License-Identifier: BSD-3-Clause */
/* The list of methods, and a channel that is set up for one. */
#include "method.h"

#define FEWEST_RANGES 31 /* what the smallest slot holds anyway */
#define PARTS_IN_FLIGHT 8

const struct rb_persistency *rb_method_of(enum rb_method method)
{
	static const struct rb_persistency *const methods[] = {
		[RB_APM] = &rb_apm, [RB_GPSPM] = &rb_gpspm};

	return (size_t)method < sizeof(methods) / sizeof(void *) ? methods[method] : NULL;
}

static struct rb_channel_plan make_plan(const struct rb_persistency *method,
					const struct rb_client_config *config, bool needs_fence,
					bool may_lag)
{
	bool is_log = config->commit != RB_NO_LOG;
	bool split = config->split_bytes && method->splits_writes && !is_log;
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
		.split_bytes = split ? config->split_bytes : UINT64_MAX,
		.flushes = flushes,
		.work = work,
		.ranges = ranges,
		.dirty_limit = is_log ? ranges - 1 : ranges,
		.persist = method->persist,
		.take_answer = method->take_answer,
		.old_server_takes_goodbye = method->takes_requests,
		.may_return = may_lag && config->quorum && config->flush != RB_FLUSH_NONE,
		.spares_logs = config->is_benchmark && !config->overwrite,
	};
}

static int fail_other_method(struct rb_channel *channel, const struct rb_persistency *ours,
			     bool is_log)
{
	const struct rb_persistency *theirs = rb_method_of(channel->server.method);
	const struct rb_endpoint *endpoint = &channel->endpoint;

	if (is_log)
		return RB_FAIL(
			&channel->error, EPROTO,
			"the server on %s port %u runs mode=%s, and this client mode=%s; give "
			"both the same mode",
			endpoint->address, endpoint->port, theirs->mode, ours->mode);
	return RB_FAIL(&channel->error, EPROTO,
		       "the server on %s port %u runs %s, and this client %s; use "
		       "ioengine=%s_client here, or ioengine=%s_server there",
		       endpoint->address, endpoint->port, theirs->name, ours->name, theirs->engine,
		       ours->engine);
}

int rb_method_connect(struct rb_channel *channel, const struct rb_client_config *config,
		      bool may_lag)
{
	const struct rb_endpoint *endpoint = &config->endpoint;
	const struct rb_persistency *method = rb_method_of(endpoint->method);

	if (!method)
		return RB_FAIL(&channel->error, EINVAL, "the endpoint needs a method");
	bool needs_fence = method->flushes_by_nic && rb_has_tail(config->commit);
	struct rb_channel_plan plan = make_plan(method, config, needs_fence, may_lag);

	if (rb_channel_open(channel, endpoint, needs_fence) || rb_channel_connect(channel, &plan))
		return -1;
	if (channel->server.method != endpoint->method)
		return fail_other_method(channel, method, config->commit != RB_NO_LOG);
	if (method->start(channel))
		return -1;
	if (method->takes_requests && !channel->server.version && !may_lag &&
	    channel->slots < config->depth)
		rb_notice(endpoint,
			  "the server is an old engine, and safely takes only %u of iodepth=%u "
			  "random writes at once; raise the server's iodepth to %u",
			  channel->slots, config->depth, config->depth + 1);
	return 0;
}

int rb_method_require(struct rb_channel *channel, const struct rb_client_config *config,
		      enum rb_io io)
{
	if (!(channel->server.region.usage & (io == RB_READ ? RB_USAGE_READ : RB_USAGE_WRITE)))
		return RB_FAIL(&channel->error, EACCES,
			       "the server does not allow %s; run rpmabench's engine on the target",
			       io == RB_READ ? "reads" : "durable writes");
	if (io == RB_WRITE && channel->server.holds_users_log && channel->plan.spares_logs)
		return RB_FAIL(&channel->error, EEXIST,
			       "the range on %s port %u holds a log that is not marked as a "
			       "benchmark's; name other memory, or give the client overwrite=1",
			       channel->endpoint.address, channel->endpoint.port);
	if (io == RB_READ || config->flush == RB_FLUSH_NONE)
		return 0;
	return rb_method_of(config->endpoint.method)->check_server(channel, config->commit);
}

bool rb_method_writes_by_nic(const struct rb_client_config *config)
{
	return rb_method_of(config->endpoint.method)->flushes_by_nic &&
	       config->commit == RB_NO_LOG &&
	       (config->flush == RB_FLUSH_BATCH || config->flush == RB_FLUSH_EACH);
}
