/* SPDX-License-Identifier: BSD-3-Clause */
/* The simulated clock of a job's thread. fio reads it with clocksource=clock_gettime. */
#include "nic.h"

#include <dlfcn.h>
#include <poll.h>
#include <sys/param.h>
#include <time.h>

#define NS_PER_S UINT64_C(1000000000)
#define MOST_DESCRIPTORS 4096

_Thread_local unsigned nic_poll_calls;
static _Thread_local uint64_t simulated_ns; /* 0 in a thread that keeps real time */
/* One thread may make a connection, and another use it. */
static struct nic_cq *_Atomic queues[MOST_DESCRIPTORS];

uint64_t nic_now_ns(void)
{
	struct timespec now;

	clock_gettime(CLOCK_MONOTONIC, &now);
	return (uint64_t)now.tv_sec * NS_PER_S + (uint64_t)now.tv_nsec;
}

void nic_adopt_thread(void)
{
	nic_poll_calls = 0;
	if (nic.clock_step_ns)
		simulated_ns = nic_now_ns();
}

void nic_set_queue_of(int fd, struct nic_cq *cq)
{
	if (fd >= MOST_DESCRIPTORS)
		nic_abort("too many descriptors are open");
	queues[fd] = cq;
}

int clock_gettime(clockid_t clock, struct timespec *now)
{
	static int (*real)(clockid_t, struct timespec *);

	if (simulated_ns && clock == CLOCK_MONOTONIC) {
		simulated_ns += nic.clock_step_ns;
		now->tv_sec = (time_t)(simulated_ns / NS_PER_S);
		now->tv_nsec = (long)(simulated_ns % NS_PER_S);
		return 0;
	}
	if (!real)
		real = dlsym(RTLD_NEXT, "clock_gettime");
	return real(clock, now);
}

static bool is_channel(int fd)
{
	return fd >= 0 && fd < MOST_DESCRIPTORS && queues[fd];
}

/* When a completion channel has something to say. */
static uint64_t due_time(int fd)
{
	const struct nic_cq *cq = queues[fd];

	return cq->polled == cq->made ? NIC_NEVER : cq->ring[cq->polled % NIC_RING].due_ns;
}

/* A sleep on completion channels lasts until the next completion, another event, or its limit. */
static int sleep_simulated(struct pollfd *fds, nfds_t count, int timeout_ms)
{
	uint64_t end_ns = simulated_ns + (uint64_t)timeout_ms * 1000000;
	int ready = 0;

	ppoll(fds, count, &(struct timespec){0, 0}, NULL);
	for (nfds_t i = 0; i < count; i++) {
		uint64_t due_ns = is_channel(fds[i].fd) ? due_time(fds[i].fd)
				  : fds[i].revents	? 0
							: NIC_NEVER;

		end_ns = MIN(end_ns, due_ns);
	}
	simulated_ns = MAX(simulated_ns, end_ns);
	for (nfds_t i = 0; i < count; i++) {
		if (is_channel(fds[i].fd))
			fds[i].revents = due_time(fds[i].fd) <= simulated_ns ? POLLIN : 0;
		ready += fds[i].revents != 0;
	}
	return ready;
}

/* Under another name in C, as glibc 2.36 declares that poll() does not read its descriptors. */
int nic_poll(struct pollfd *fds, nfds_t count, int timeout_ms) __asm__("poll");

int nic_poll(struct pollfd *fds, nfds_t count, int timeout_ms)
{
	struct timespec limit = {timeout_ms / 1000, timeout_ms % 1000 * 1000000L};

	nic_poll_calls++;
	if (simulated_ns && count && is_channel(fds->fd))
		return sleep_simulated(fds, count, timeout_ms);
	return ppoll(fds, count, timeout_ms < 0 ? NULL : &limit, NULL);
}
