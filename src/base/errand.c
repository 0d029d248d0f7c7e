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

/* A thread inherits its maker's CPUs. If the maker is pinned and polls, the two would take turns.
 */
static bool start_elsewhere(struct rb_errand *errand)
{
	pthread_attr_t attributes;
	cpu_set_t others;
	int own = sched_getcpu();

	CPU_ZERO(&others);
	for (int cpu = 0; cpu < CPU_SETSIZE; cpu++)
		if (cpu != own)
			CPU_SET(cpu, &others);
	if (pthread_attr_init(&attributes))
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
