/* SPDX-License-Identifier: BSD-3-Clause */
#include "stamp.h"

#include "../base/checksum.h"
#include "format.h"

#include <endian.h>
#include <string.h>
#include <sys/random.h>

int rb_new_log_id(uint32_t *id, struct rb_error *error)
{
	if (getrandom(id, sizeof(*id), 0) < 0)
		return RB_FAIL(error, errno, "cannot get a random id for the log: %m");
	return 0;
}

RB_OUT_OF_LINE int rb_stamp_refuse(const struct rb_stamp *stamp, uint64_t bytes,
				   struct rb_error *error)
{
	if (!stamp->largest_bytes)
		return RB_FAIL(error, EINVAL, "an append came before the log was started");
	return RB_FAIL(error, EINVAL,
		       "a record of %" PRIu64 " bytes does not fit: this log takes %d to %" PRIu64
		       ", under an eighth of the server's size; change the block size, or raise "
		       "that size",
		       bytes, RB_RECORD_HEADER_BYTES, stamp->largest_bytes);
}

void rb_stamp_record(struct rb_stamp *stamp, void *record, uint64_t bytes)
{
	uint64_t sequence = ++stamp->records;
	uint32_t check = stamp->id;

	if (stamp->commit == RB_COMMIT_CHECKSUM)
		check = rb_checksum(stamp->id, sequence, (uint8_t *)record + RB_RECORD_HEADER_BYTES,
				    bytes - RB_RECORD_HEADER_BYTES);
	struct rb_record_header header = {htole64(sequence), htole32((uint32_t)bytes),
					  htole32(check)};

	memcpy(record, &header, sizeof(header));
}
