/* SPDX-License-Identifier: BSD-3-Clause */
#include "fence.h"

/* Marks an id as the number of a piece of work here. A lone I/O's short cut does not pass here. */
#define NUMBERED (UINT64_C(1) << 63)

/* Work passes the counters from left to right. No send queue is longer than the ring. */
struct rb_fence {
	uint64_t taken, posted, done;
	uint64_t reads_end; /* the count of posted work after the newest read */
	struct rb_work ring[RB_MAX_WORK];
	struct rb_work batch[RB_MAX_WORK];
};

static int release(struct rb_link *link)
{
	struct rb_fence *fence = link->fence;
	unsigned count = 0;

	while (fence->posted != fence->taken) {
		struct rb_work work = fence->ring[fence->posted % RB_MAX_WORK];
		bool is_read = work.op == RB_OP_READ || work.op == RB_OP_FLUSH;

		if (work.op == RB_OP_FENCED_WORD) {
			if (fence->done < fence->reads_end)
				break;
			work.op = RB_OP_WORD;
		}
		if (work.id || is_read)
			work.id = NUMBERED | fence->posted;
		fence->posted++;
		if (is_read)
			fence->reads_end = fence->posted;
		fence->batch[count++] = work;
	}
	return count ? link->transport->post(link, fence->batch, count) : 0;
}

static int post(struct rb_link *link, const struct rb_work *work, unsigned count)
{
	struct rb_fence *fence = link->fence;

	for (unsigned i = 0; i < count; i++)
		fence->ring[fence->taken++ % RB_MAX_WORK] = work[i];
	return release(link);
}

/* The caller gets its own ids back, and no completion that it did not ask for. */
static int poll_and_release(struct rb_link *link, struct rb_completion *completions)
{
	struct rb_fence *fence = link->fence;
	int count = link->transport->poll(link, completions), kept = 0;
	bool has_failed = false;

	for (int i = 0; i < count; i++) {
		struct rb_completion completion = completions[i];

		has_failed |= completion.failure != 0;
		if (!has_failed && completion.id & NUMBERED) {
			uint64_t number = completion.id & ~NUMBERED;

			fence->done = number + 1;
			completion.id = fence->ring[number % RB_MAX_WORK].id;
			if (!completion.id)
				continue;
		}
		completions[kept++] = completion;
	}
	return count < 0 || (!has_failed && release(link)) ? -1 : kept;
}

int rb_link_add_fence(struct rb_link *link)
{
	link->fence = rb_allocate(sizeof(*link->fence), link->error);
	if (!link->fence)
		return -1;
	link->post = post;
	link->poll = poll_and_release;
	return 0;
}
