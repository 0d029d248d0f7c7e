/* SPDX-License-Identifier: BSD-3-Clause */
/* APM: RDMA writes, then a flush that the target's NIC serves alone. */
#include "../channel/alone.h"
#include "method.h"

enum { COMMIT_STEPS = RB_MOST_WORK_FOR_A_WRITE - 1 };

static int check_server(struct rb_channel *channel, enum rb_commit commit)
{
	const struct rb_welcome *server = rb_channel_server(channel);

	if (!(server->region.usage & RB_USAGE_FLUSH))
		return RB_FAIL(
			rb_channel_error(channel), EACCES,
			"the server does not allow durable writes; run rpmabench's engine on "
			"the target");
	if (server->region.usage & RB_USAGE_FLUSH_PERSISTENT && !server->direct_write_to_pmem)
		return RB_FAIL(
			rb_channel_error(channel), ENOTSUP,
			"APM writes to this PMem would not be durable: the server has "
			"direct_write_to_pmem=0; turn DDIO off on the target and set it to 1, "
			"or use %s",
			commit == RB_NO_LOG ? "GPSPM" : "mode=sw");
	return 0;
}

static RB_FLAT int persist(struct rb_channel *channel)
{
	struct rb_request dirty = rb_channel_dirty(channel);

	for (unsigned i = 0; i < dirty.count; i++) {
		const struct rb_range *range = &dirty.ranges[i];
		uint64_t offset = rb_channel_flush_start(channel, range->offset);

		if (rb_channel_stage(channel, RB_OP_FLUSH, 0, offset,
				     range->offset + range->bytes - offset))
			return -1;
	}
	return 0;
}

/* A flush names all from where it reads. */
static inline struct rb_work flush_of(const struct rb_channel *channel, struct rb_work flush)
{
	uint64_t start = rb_channel_flush_start(channel, flush.remote);

	flush.bytes += flush.remote - start;
	flush.remote = start;
	return flush;
}

/*
 * Returns the number of steps. The fence holds the tail back until the first flush, a read, has
 * come back. With eADR neither is needed: writes become visible in order, and what is visible is
 * durable.
 */
static inline unsigned list_commit(struct rb_channel *channel, struct rb_range records,
				   struct rb_tail tail, struct rb_work work[COMMIT_STEPS])
{
	uint64_t word = rb_channel_keep_word(channel, tail.value);
	struct rb_work last = flush_of(
		channel, (struct rb_work){0, 0, tail.offset, RB_WORD_BYTES, RB_OP_FLUSH, 0});

	if (rb_channel_server(channel)->has_eadr) {
		work[0] = (struct rb_work){0, word, tail.offset, RB_WORD_BYTES, RB_OP_WORD, 0};
		work[1] = last;
		return 2;
	}
	work[0] = flush_of(channel,
			   (struct rb_work){0, 0, records.offset, records.bytes, RB_OP_FLUSH, 0});
	work[1] = (struct rb_work){0, word, tail.offset, RB_WORD_BYTES, RB_OP_FENCED_WORD, 0};
	work[2] = last;
	return COMMIT_STEPS;
}

static RB_FLAT int commit(struct rb_channel *channel, struct rb_tail tail)
{
	struct rb_work work[COMMIT_STEPS];
	unsigned count = list_commit(channel, *rb_channel_dirty(channel).ranges, tail, work);

	for (const struct rb_work *step = work; step < work + count; step++)
		if (rb_channel_stage(channel, step->op, step->local, step->remote, step->bytes))
			return -1;
	return 0;
}

static RB_FLAT int commit_alone(struct rb_channel *channel, uint64_t local, struct rb_range record,
				struct rb_tail tail)
{
	struct rb_work work[1 + COMMIT_STEPS];

	if (rb_channel_can_commit_alone(channel))
		return rb_channel_commit_alone(channel, local, record, tail);
	unsigned count = list_commit(channel, record, tail, work + 1);

	work[0] = (struct rb_work){0, local, record.offset, record.bytes, RB_OP_WRITE, 0};
	work[count].id = RB_ALONE_ID;
	return rb_channel_post_alone(channel, work, 1 + count);
}

const struct rb_persistency rb_apm = {
	.name = "APM",
	.check_server = check_server,
	.persist = persist,
	.commit = commit,
	.commit_alone = commit_alone,
};
