/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * A joining member gets the backlog like any other, and what it missed is copied to it, piece by
 * piece, from a live one. A piece is read after the source has been given some I/O, and the joiner
 * is given no later one until the piece is on its way. So a piece never lands on top of a newer
 * write.
 */
#include "../wire/bytes.h"
#include "group.h"

/* The first store only commits, and so brings the tail up to date. The second makes it a log. */
#define LABEL_STORES 2

struct rb_member *rb_group_joiner(struct rb_group *group)
{
	struct rb_member **member = group->connected;

	while (*member && (*member)->state != RB_TARGET_JOINING)
		member++;
	return *member;
}

/* The live member that has come furthest. A group that has not failed has one. */
static struct rb_member *leader(struct rb_group *group)
{
	struct rb_member *best = *group->connected;

	for (struct rb_member **each = group->connected; *each; each++)
		if ((*each)->state == RB_TARGET_LIVE &&
		    (best->state != RB_TARGET_LIVE || (*each)->answered > best->answered))
			best = *each;
	return best;
}

static void note_missed_records(struct rb_member *member)
{
	struct rb_absence *absence = &member->absence;
	uint64_t lap_bytes = RB_LOG_SEGMENTS * member->log.segment_bytes;
	uint64_t start = absence->log_position % lap_bytes;
	uint64_t bytes = RB_MIN(rb_log_position(&member->log) - absence->log_position, lap_bytes);
	uint64_t before_wrap = RB_MIN(bytes, lap_bytes - start);

	rb_missed_add(&absence->missed, start, before_wrap);
	rb_missed_add(&absence->missed, 0, bytes - before_wrap);
}

void rb_group_begin_join(struct rb_member *member)
{
	struct rb_group *group = member->group;
	struct rb_absence *absence = &member->absence;
	const struct rb_member *source = leader(group);
	bool is_log = group->config.commit != RB_NO_LOG;

	member->answered = member->given = source->given;
	absence->must_answer = source->given;
	member->limit = RB_NO_LIMIT;
	absence->visit = rb_channel_server(member->channel)->visit;
	absence->labels_left = is_log ? LABEL_STORES : 0;
	if (is_log)
		rb_log_resume(&member->log, member->channel, &group->config,
			      rb_log_position(&source->log));
	if (!absence->has_kept_its_data)
		rb_missed_add(&absence->missed, 0, absence->missed.size_bytes);
	else if (is_log)
		note_missed_records(member);
	rb_group_set_state(member, RB_TARGET_JOINING);
}

/* It holds all that it has answered, and all before, so that counts now. */
static void go_live(struct rb_member *member)
{
	struct rb_group *group = member->group;

	for (uint64_t number = group->completed; number < member->answered; number++)
		rb_group_count_answer(group, rb_group_io_at(group, number));
	rb_group_set_state(member, RB_TARGET_LIVE);
	rb_notice(&group->config.endpoint, "the target %s has caught up; %u of %u are live",
		  member->address, group->count - group->away, group->count);
}

static bool start_piece(struct rb_group *group, struct rb_member *joiner, struct rb_range piece)
{
	struct rb_transfer *transfer = &group->transfer;
	struct rb_member *source = leader(group);
	struct rb_channel *channel = source->channel;
	uint64_t rate = group->config.catch_up_bytes_per_s, now_ns = rate ? rb_now_ns() : 0;

	if (now_ns < transfer->not_before_ns)
		return false;
	joiner->limit = RB_MAX(source->given, joiner->given);
	if (source->given < joiner->given || !rb_group_can_give(source, 0))
		return false;
	*transfer = (struct rb_transfer){
		.step = RB_SETTLING,
		.source = source,
		.joiner = joiner,
		.piece = piece,
		.not_before_ns = rate ? now_ns + piece.bytes * 1000000000 / rate : 0,
	};
	/* Such a method is right also where a read passes earlier writes, so wait for their answer.
	 */
	if (rb_method_of(group->config.endpoint.method)->takes_requests) {
		if (rb_channel_dirty(channel).count && rb_channel_flush(channel) == 0)
			rb_channel_submit(channel);
		transfer->flush = rb_channel_next_flush(channel) - 1;
	}
	return true;
}

static bool start_fetch(struct rb_group *group)
{
	struct rb_transfer *transfer = &group->transfer;

	if (!rb_channel_has_flushed(transfer->source->channel, transfer->flush) ||
	    !rb_group_start_fetch(transfer->source, rb_group_piece_local(group), transfer->piece))
		return false;
	transfer->step = RB_FETCHING;
	return true;
}

static void list_label(struct rb_group *group, struct rb_member *joiner)
{
	struct rb_label label =
		rb_trailer_of(&group->config, group->log.id, group->log.epoch).label;

	label.is_copying = joiner->absence.labels_left > 1;
	rb_put((uint8_t *)group->copies.base + rb_group_piece_local(group), rb_label_encode(label),
	       RB_WORD_BYTES);
	group->transfer = (struct rb_transfer){
		.step = RB_FETCHED,
		.joiner = joiner,
		.piece = {rb_trailer_offset(group->size_bytes), RB_WORD_BYTES},
		.is_label = true,
	};
}

static bool start_next(struct rb_group *group)
{
	struct rb_member *joiner = rb_group_joiner(group);

	if (!joiner)
		return false;
	/* No piece is on its way, so none need be held back, unless start_piece() says so. */
	for (struct rb_member **member = group->connected; *member; member++)
		(*member)->limit = RB_NO_LIMIT;
	/* The NIC of a member that was just lost may still use the piece's buffer. */
	for (unsigned i = 0; i < group->count; i++)
		if (group->members[i].absence.doing == RB_HANGING_UP)
			return false;
	struct rb_range piece = rb_missed_first(&joiner->absence.missed);

	if (piece.bytes)
		return start_piece(group, joiner, piece);
	if (joiner->answered < joiner->absence.must_answer)
		return false;
	if (joiner->absence.labels_left)
		list_label(group, joiner);
	else
		go_live(joiner);
	return true;
}

static bool end_fetch(struct rb_transfer *transfer)
{
	if (!rb_channel_has_fetched(transfer->source->channel))
		return false;
	transfer->step = transfer->joiner ? RB_FETCHED : RB_IDLE;
	/* Later writes may have partly overtaken the read. The joiner mends that as it gets them.
	 */
	if (transfer->joiner)
		transfer->joiner->absence.must_answer =
			RB_MAX(transfer->joiner->absence.must_answer, transfer->source->given);
	return true;
}

static bool start_store(struct rb_group *group)
{
	struct rb_transfer *transfer = &group->transfer;
	struct rb_channel *channel = transfer->joiner->channel;

	if (!rb_group_can_give(transfer->joiner, transfer->piece.bytes))
		return false;
	rb_channel_start_store(channel, rb_group_piece_local(group), transfer->piece.offset,
			       transfer->piece.bytes);
	transfer->flush = rb_channel_next_flush(channel) - 1;
	transfer->joiner->limit = RB_NO_LIMIT;
	transfer->step = RB_STORING;
	return true;
}

static bool end_store(struct rb_transfer *transfer)
{
	struct rb_absence *absence = &transfer->joiner->absence;

	if (!rb_channel_has_flushed(transfer->joiner->channel, transfer->flush))
		return false;
	if (transfer->is_label)
		absence->labels_left--;
	else
		rb_missed_remove(&absence->missed, transfer->piece);
	transfer->step = RB_IDLE;
	return true;
}

bool rb_group_tend_joining(struct rb_group *group)
{
	switch (group->transfer.step) {
	case RB_IDLE:
		return start_next(group);
	case RB_SETTLING:
		return start_fetch(group);
	case RB_FETCHING:
		return end_fetch(&group->transfer);
	case RB_FETCHED:
		return start_store(group);
	default:
		return end_store(&group->transfer);
	}
}
