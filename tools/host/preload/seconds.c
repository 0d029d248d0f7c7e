/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * Preloaded into fio, it prints how the latency histogram of all jobs grew in each second:
 *
 *   @sample second START_MS LENGTH_MS FIRST_SLOT COUNT...
 *
 * fio's own write_hist_log knows only completion latency, and makes each I/O read the clock again.
 * This is a thread that wakes once a second and only reads, so an I/O costs nothing more, whatever
 * its engine. fio counts nothing during the ramp, so the time starts with the first sample,
 * and the line "@measuring" tells of that.
 */
#include <pthread.h>
#include <signal.h>

#include "early_end.h"
#include "fio_compat.h"

enum {
	/* Four of fio's bins make a slot, which leaves 16 for each doubling of the latency. */
	BINS_IN_SLOT = 4,
	START_POLL_US = 10000,
	NUMBER_CHARS = 21,
};
_Static_assert(FIO_IO_U_PLAT_NR / BINS_IN_SLOT == LATENCY_SLOTS, "see settling.h");
_Static_assert(FIO_IO_U_PLAT_BITS == 6, "results/seconds.py turns slots of this width into times");

static struct {
	/* Held while fio's jobs are read. Once fio exits, it is held for good. */
	pthread_mutex_t lock;
	bool started;
	uint64_t start_ms;
	/* Up to this time, these counts are printed. */
	uint64_t printed_ms;
	uint64_t printed[LATENCY_SLOTS];
} watch = {.lock = PTHREAD_MUTEX_INITIALIZER};

struct snapshot {
	struct latencies all;
	bool is_running;
	/* Of the longest job. fio knows it when the job has ended. */
	uint64_t runtime_ms;
};

static void add_job(struct snapshot *now, const struct thread_data *td)
{
	int latency = td->o.lat_percentiles ? FIO_LAT : FIO_CLAT;

	now->is_running |= td->runstate >= TD_RAMP && td->runstate < TD_FINISHING;
	for (int direction = DDIR_READ; direction <= DDIR_WRITE; direction++) {
		const uint64_t *bins = td->ts.io_u_plat[latency][direction];

		now->runtime_ms = max(now->runtime_ms, td->ts.runtime[direction]);
		for (unsigned bin = 0; bin < FIO_IO_U_PLAT_NR; bin++) {
			uint64_t count = __atomic_load_n(&bins[bin], __ATOMIC_RELAXED);

			now->all.counts[bin / BINS_IN_SLOT] += count;
		}
	}
}

static struct snapshot take_snapshot(void)
{
	struct snapshot now = {0};
	struct thread_data *td;

	RB_FOR_EACH_JOB (td, i)
		add_job(&now, td);
	return now;
}

static uint64_t clock_ms(void)
{
	struct timespec now;

	clock_gettime(CLOCK_MONOTONIC, &now);
	return now.tv_sec * 1000 + now.tv_nsec / 1000000;
}

/* Prints what is new. While a job runs, a second with nothing new is a stall, and is printed too.
 */
static void print_span(void)
{
	static char line[(LATENCY_SLOTS + 4) * NUMBER_CHARS];
	struct snapshot now = take_snapshot();
	uint64_t end_ms = clock_ms() - watch.start_ms;
	unsigned first = 0, end = LATENCY_SLOTS;
	int length;

	while (first < end && now.all.counts[first] <= watch.printed[first])
		first++;
	while (end > first && now.all.counts[end - 1] <= watch.printed[end - 1])
		end--;
	if (!now.is_running && first == end)
		return;
	if (!now.is_running && now.runtime_ms > watch.printed_ms)
		end_ms = min(end_ms, now.runtime_ms);
	length = sprintf(line, "@sample second %" PRIu64 " %" PRIu64 " %u", watch.printed_ms,
			 end_ms - watch.printed_ms, first < end ? first : 0);
	for (unsigned slot = first; slot < end; slot++) {
		uint64_t count = max(now.all.counts[slot], watch.printed[slot]);

		length += sprintf(line + length, " %" PRIu64, count - watch.printed[slot]);
		watch.printed[slot] = count;
	}
	line[length++] = '\n';
	/* Not stdio, whose lock a job that fio forks meanwhile would inherit. */
	if (write(STDERR_FILENO, line, length) == length)
		watch.printed_ms = end_ms;
}

static void finish(void)
{
	pthread_mutex_lock(&watch.lock);
	if (watch.started)
		print_span();
}

static bool has_sample(void)
{
	struct thread_data *td;

	RB_FOR_EACH_JOB (td, i)
		for (int direction = DDIR_READ; direction <= DDIR_WRITE; direction++)
			if (td->ts.lat_stat[direction].samples ||
			    td->ts.clat_stat[direction].samples)
				return true;
	return false;
}

static void await_first_sample(void)
{
	for (bool started = false; !started;) {
		usleep(START_POLL_US);
		pthread_mutex_lock(&watch.lock);
		started = watch.started = has_sample();
		watch.start_ms = clock_ms();
		if (!started)
			early_end_ramping(watch.start_ms);
		pthread_mutex_unlock(&watch.lock);
	}
}

static void follow_measurement(void)
{
	for (uint64_t second_ms = watch.start_ms + 1000;;) {
		pthread_mutex_lock(&watch.lock);
		uint64_t now_ms = clock_ms();
		struct snapshot now = take_snapshot();

		if (now_ms >= second_ms) {
			print_span();
			second_ms = now_ms + 1000 - (now_ms - watch.start_ms) % 1000;
		}
		uint64_t due_ms = min(second_ms, early_end_measuring(now_ms, &now.all));
		struct timespec due = {(time_t)(due_ms / 1000), (long)(due_ms % 1000) * 1000000};

		pthread_mutex_unlock(&watch.lock);
		clock_nanosleep(CLOCK_MONOTONIC, TIMER_ABSTIME, &due, NULL);
	}
}

static void *watch_jobs(void *unused)
{
	/* fio frees its jobs in an exit handler, and a handler that is added later runs sooner. */
	while (!__atomic_load_n(&thread_number, __ATOMIC_ACQUIRE))
		usleep(START_POLL_US);
	atexit(finish);
	await_first_sample();
	dprintf(STDERR_FILENO, "@measuring\n");
	follow_measurement();
	return unused;
}

static void fio_init start_watching(void)
{
	sigset_t all, before;
	pthread_t thread;

	if (!&thread_number || !rb_plugin_fits())
		return;
	/* Signals stay with fio's own threads. */
	sigfillset(&all);
	pthread_sigmask(SIG_SETMASK, &all, &before);
	pthread_create(&thread, NULL, watch_jobs, NULL);
	pthread_sigmask(SIG_SETMASK, &before, NULL);
}
