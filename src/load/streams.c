/* SPDX-License-Identifier: BSD-3-Clause */
#include "streams.h"

#include "../base/base.h"

#include <stdlib.h>
#include <string.h>

#define MAX_WEIGHT 1000000

static bool skip(const char **text, const char *word)
{
	bool found = strncmp(*text, word, strlen(word)) == 0;

	*text += found ? strlen(word) : 0;
	return found;
}

static bool number(const char **text, uint64_t most, uint64_t *value)
{
	*value = strtoull(*text, (char **)text, 10);
	return *value && *value <= most;
}

static bool parse_stream(const char **text, struct rb_stream *stream)
{
	stream->sequential = skip(text, "seq/");
	if ((!stream->sequential && !skip(text, "rnd/")) ||
	    !number(text, RB_MAX_IO_BYTES, &stream->bytes))
		return false;
	stream->write = skip(text, "/w/");
	return (stream->write || skip(text, "/r/")) && number(text, MAX_WEIGHT, &stream->weight);
}

int rb_streams_parse(struct rb_streams *mix, const char *text, struct rb_error *error)
{
	*mix = (struct rb_streams){0};
	while (mix->count < RB_MAX_STREAMS && parse_stream(&text, &mix->streams[mix->count])) {
		mix->largest_bytes = RB_MAX(mix->largest_bytes, mix->streams[mix->count].bytes);
		mix->total_weight += mix->streams[mix->count++].weight;
		if (!*text)
			return 0;
		if (!skip(&text, ":"))
			break;
	}
	return RB_FAIL(error, EINVAL,
		       "streams is malformed at '%.20s'; write up to 64, as in "
		       "rnd/8192/r/65:seq/512/w/35",
		       text);
}

/* Aligned to the largest power of two in the I/O's size, as its own device would have it. */
static uint64_t random_offset(struct rb_streams *mix, uint64_t bytes)
{
	uint64_t unit = bytes & -bytes;

	return rb_mix64(mix->random++) % ((mix->region_bytes - bytes) / unit + 1) * unit;
}

void rb_streams_start(struct rb_streams *mix, uint64_t region_bytes, uint64_t seed)
{
	mix->region_bytes = region_bytes;
	mix->phase = mix->random = rb_mix64(seed);
	for (unsigned i = 0; i < mix->count; i++)
		mix->streams[i].next_offset = random_offset(mix, mix->streams[i].bytes);
}

/* Steps of the golden ratio spread evenly, so even a few hundred I/Os have the right shares. */
const struct rb_stream *rb_streams_next(struct rb_streams *mix, uint64_t *offset)
{
	struct rb_stream *stream = mix->streams;

	mix->phase += RB_GOLDEN_RATIO;
	for (uint64_t at = (mix->phase >> 32) * mix->total_weight >> 32; at >= stream->weight;
	     stream++)
		at -= stream->weight;
	if (!stream->sequential)
		stream->next_offset = random_offset(mix, stream->bytes);
	else if (stream->next_offset + stream->bytes > mix->region_bytes)
		stream->next_offset = 0;
	*offset = stream->next_offset;
	stream->next_offset += stream->bytes;
	return stream;
}
