/* SPDX-License-Identifier: BSD-3-Clause */
#include "errand.h"

#include <sched.h>
#include <signal.h>

static void *work(void *context)
{
	struct rb_errand *errand = context;

	errand->run(errand->context);
	__atomic_store_n(&errand->is_done, true, __ATOMIC_RELEASE);
	return NULL;
}

/* On the maker's other CPUs, if it is allowed any: beside a maker that polls, the two take turns.
 */
static bool start_elsewhere(struct rb_errand *errand)
{
	pthread_attr_t attributes;
	cpu_set_t others;

	if (sched_getaffinity(0, sizeof(others), &others))
		return false;
	CPU_CLR(sched_getcpu(), &others);
	if (!CPU_COUNT(&others) || pthread_attr_init(&attributes))
		return false;
	bool started = pthread_attr_setaffinity_np(&attributes, sizeof(others), &others) == 0 &&
		       pthread_create(&errand->thread, &attributes, work, errand) == 0;

	pthread_attr_destroy(&attributes);
	return started;
}

void rb_errand_start(struct rb_errand *errand, void (*run)(void *context), void *context,
		     bool at_once)
{
	*errand = (struct rb_errand){.run = run, .context = context};
	if (!at_once) {
		sigset_t all, before;

		/* The program's signals are for the program's threads. */
		sigfillset(&all);
		pthread_sigmask(SIG_SETMASK, &all, &before);
		errand->has_thread = start_elsewhere(errand) ||
				     pthread_create(&errand->thread, NULL, work, errand) == 0;
		pthread_sigmask(SIG_SETMASK, &before, NULL);
	}
	if (!errand->has_thread)
		work(errand);
}

bool rb_errand_is_done(struct rb_errand *errand)
{
	return __atomic_load_n(&errand->is_done, __ATOMIC_ACQUIRE);
}

void rb_errand_finish(struct rb_errand *errand)
{
	__atomic_store_n(&errand->is_cancelled, true, __ATOMIC_RELAXED);
	if (errand->has_thread)
		pthread_join(errand->thread, NULL);
	errand->has_thread = false;
}

bool rb_errand_is_cancelled(void *errand)
{
	return __atomic_load_n(&((struct rb_errand *)errand)->is_cancelled, __ATOMIC_RELAXED);
}
