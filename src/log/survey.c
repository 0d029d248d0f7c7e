/* SPDX-License-Identifier: BSD-3-Clause */
#include "survey.h"

#include "../base/checksum.h"

#include <stdlib.h>
#include <string.h>

static int read_trailer(const struct rb_survey *survey, struct rb_replica *replica)
{
	const struct rb_opening *opening = survey->opening;
	struct rb_channel *channel = replica->channel;

	if (rb_channel_size_bytes(channel) != survey->region_bytes)
		return RB_FAIL(
			opening->error, EINVAL,
			"a log can be opened only on ranges of one size; give the server on %s "
			"the same size as the others",
			rb_channel_endpoint(channel)->address);
	if (rb_trailer_prepare(channel, opening->config) ||
	    rb_method_require(channel, opening->config, RB_READ) ||
	    rb_channel_attach(channel, survey->piece) ||
	    rb_trailer_read(channel, 0, &replica->trailer))
		return -1;
	if (replica->trailer.label.format > RB_LOG_FORMAT)
		return rb_log_fail_format(replica->trailer.label.format, opening->error);
	return 0;
}

static unsigned count_bearers(const struct rb_survey *survey, uint32_t id)
{
	unsigned count = 0;

	for (unsigned i = 0; i < survey->count; i++)
		count += rb_trailer_bears(&survey->replicas[i].trailer, id);
	return count;
}

/* Any so many targets have one in common with any quorum, also one that a trailer names. */
static unsigned witnesses_needed(const struct rb_survey *survey)
{
	unsigned quorum = survey->opening->quorum;

	for (unsigned i = 0; i < survey->count; i++) {
		const struct rb_trailer *trailer = &survey->replicas[i].trailer;

		if (rb_trailer_bears(trailer, survey->id) && trailer->shape.quorum)
			quorum = RB_MIN(quorum, trailer->shape.quorum);
	}
	return survey->opening->targets - quorum + 1;
}

/*
 * Takes the log that most targets bear. Another, on a target that was away or is a used spare, is
 * known to be out of date only if the first has taken a target of its every quorum.
 */
static int choose_log(struct rb_survey *survey)
{
	const struct rb_opening *opening = survey->opening;
	unsigned most = 0;

	for (unsigned i = 0; i < survey->count; i++) {
		uint32_t id = survey->replicas[i].trailer.label.id;

		if (count_bearers(survey, id) > most) {
			most = count_bearers(survey, id);
			survey->id = id;
		}
	}
	for (unsigned i = 0; i < survey->count; i++) {
		const struct rb_label *label = &survey->replicas[i].trailer.label;

		if (!label->format || label->id == survey->id)
			continue;
		if (count_bearers(survey, label->id) == most || most < witnesses_needed(survey))
			return RB_FAIL(
				opening->error, EEXIST,
				"the targets hold different logs, and either could be the "
				"newer; bring all targets up, or erase the log that you do not want");
	}
	if (!most && opening->present < opening->targets)
		return RB_FAIL(opening->error, ENOENT,
			       "no target that answers holds a log, but a missing one might; bring "
			       "all targets up, or start a new log");
	return most != 0;
}

/* Counting replicas proves something only with the targets and the quorum of their writer. */
static int check_terms(const struct rb_opening *opening, const struct rb_replica *replica)
{
	static const char *const commits[] = {[RB_COMMIT_TAIL] = "tail",
					      [RB_COMMIT_ROTATING] = "rotating",
					      [RB_COMMIT_CHECKSUM] = "checksum"};
	enum rb_commit commit = replica->trailer.label.commit;
	struct rb_shape shape = replica->trailer.shape;

	if (commit != opening->config->commit)
		return RB_FAIL(opening->error, EINVAL,
			       "the log was written with another way to commit; open it "
			       "with commit=%s",
			       commits[commit]);
	if (!shape.targets)
		return 0;
	if (shape.targets != opening->targets && !opening->config->force_open)
		return RB_FAIL(
			opening->error, EINVAL,
			"the log on %s was written to %u targets, and serverip names %u; name "
			"them all, or set force_open=1 to go on from what these hold",
			rb_channel_endpoint(replica->channel)->address, shape.targets,
			opening->targets);
	if (shape.quorum != opening->quorum && opening->present < opening->targets)
		return RB_FAIL(opening->error, EINVAL,
			       "the log on %s was written with a quorum of %u; open it with that, "
			       "or bring all targets up to change it",
			       rb_channel_endpoint(replica->channel)->address, shape.quorum);
	return 0;
}

/* A later epoch wins over more records: those were never acknowledged, and have been replaced. */
static bool is_later(struct rb_cursor one, struct rb_cursor other)
{
	if (one.epoch != other.epoch)
		return one.epoch > other.epoch;
	return one.number > other.number;
}

static bool is_better(const struct rb_replica *one, const struct rb_replica *other)
{
	if (one->is_whole != other->is_whole)
		return one->is_whole;
	return is_later(one->end, other->end);
}

/* Replicas that are alike keep their order, so the last is the one that was read last. */
static int compare(const void *first, const void *second)
{
	const struct rb_replica *one = first, *other = second;
	int order = is_better(one, other) - is_better(other, one);

	return order ? order : (int)one->index - (int)other->index;
}

static void note_record(void *context, const struct rb_record *record)
{
	struct rb_replica *replica = context;
	uint32_t sum = rb_checksum(replica->end.id, record->sequence, record->data, record->bytes);

	if (!replica->first)
		replica->first = record->sequence;
	replica->digest = rb_mix64(replica->digest ^ sum);
}

/* Reads a replica that bears the chosen log into the spare image. */
static int read_replica(const struct rb_survey *survey, struct rb_replica *replica)
{
	struct rb_channel *channel = replica->channel;
	struct rb_error damage = {0};

	replica->end =
		(struct rb_cursor){survey->id, replica->trailer.epoch, replica->trailer.held, 0};
	if (replica->trailer.label.is_copying)
		return 0;
	for (uint64_t at = 0; at < survey->region_bytes; at += survey->piece.bytes) {
		uint64_t bytes = RB_MIN(survey->piece.bytes, survey->region_bytes - at);

		if (rb_channel_start_fetch(channel, 0, at, bytes) || rb_channel_settle(channel))
			return -1;
		memcpy(survey->spare + at, survey->piece.base, bytes);
	}
	replica->is_whole = !rb_log_read(survey->spare, survey->region_bytes, note_record, replica,
					 &replica->end, &damage);
	if (!replica->is_whole)
		replica->end.number = RB_UNKNOWN_RECORDS;
	return 0;
}

static int read_replicas(struct rb_survey *survey)
{
	const struct rb_replica *best = NULL;

	for (unsigned i = 0; i < survey->count; i++) {
		struct rb_replica *replica = &survey->replicas[i];

		if (!rb_trailer_bears(&replica->trailer, survey->id))
			continue;
		if (check_terms(survey->opening, replica) || read_replica(survey, replica))
			return -1;
		if (!best || !is_better(best, replica)) {
			uint8_t *image = survey->spare;

			survey->spare = survey->image;
			survey->image = image;
			best = replica;
		}
	}
	qsort(survey->replicas, survey->count, sizeof(*survey->replicas), compare);
	return 0;
}

/* With too few whole replicas, each of the others must be there to show that it knows no more. */
static int check_witnesses(const struct rb_survey *survey)
{
	const struct rb_opening *opening = survey->opening;
	const struct rb_replica *best = rb_survey_best(survey);
	unsigned needed = witnesses_needed(survey), whole = 0;

	for (unsigned i = 0; i < survey->count; i++)
		whole += survey->replicas[i].is_whole;
	if (whole >= needed)
		return 0;
	if (opening->present < opening->targets)
		return RB_FAIL(
			opening->error, EAGAIN,
			"%u of %u targets answer with a whole log, and with a quorum of %u it "
			"takes %u to be sure of every record; bring another target up",
			whole, opening->targets, opening->quorum, needed);
	if (!whole)
		return RB_FAIL(opening->error, EBADMSG,
			       "the log is damaged on every target; check that they make writes "
			       "durable, with rpmabench verify");
	for (const struct rb_replica *each = survey->replicas; each < best; each++)
		if (is_later(each->end, best->end) && !opening->config->force_open)
			return RB_FAIL(
				opening->error, EBADMSG,
				"the log on %s is damaged or half copied, and may have had records "
				"after %" PRIu64 " that no other has; set force_open=1 to go on "
				"without them",
				rb_channel_endpoint(each->channel)->address, best->end.number);
	return 0;
}

int rb_survey_take(struct rb_survey *survey)
{
	const struct rb_opening *opening = survey->opening;

	if (opening->config->force_open && opening->present < opening->targets)
		return RB_FAIL(
			opening->error, EAGAIN,
			"force_open needs all %u targets, and %u answer; bring the others up, "
			"or leave them out of serverip",
			opening->targets, opening->present);
	for (unsigned i = 0; i < survey->count; i++)
		if (read_trailer(survey, &survey->replicas[i]))
			return -1;
	int found = choose_log(survey);

	if (found <= 0)
		return found;
	return read_replicas(survey) || check_witnesses(survey) ? -1 : 1;
}
