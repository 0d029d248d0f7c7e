/* SPDX-License-Identifier: BSD-3-Clause */
/* Slow work that is done in a thread of its own, so that the I/O path need not wait for it. */
#ifndef RB_ERRAND_H
#define RB_ERRAND_H

#include <pthread.h>
#include <stdbool.h>

struct rb_errand {
	void (*run)(void *context);
	void *context;
	pthread_t thread;
	bool has_thread, is_done, is_cancelled;
};

/* With at_once, or if no thread can be made, the work is done before this returns. */
void rb_errand_start(struct rb_errand *errand, void (*run)(void *context), void *context,
		     bool at_once);

/* Never waits. */
bool rb_errand_is_done(struct rb_errand *errand);

/* Asks the work to end, and waits for that. What it wrote may be read only after this. */
void rb_errand_finish(struct rb_errand *errand);

/* For the work to ask. It has the form of an endpoint's stop(), with the errand as the context. */
bool rb_errand_is_cancelled(void *errand);

#endif
