/* SPDX-License-Identifier: BSD-3-Clause */
#include "ticker.h"

#include <signal.h>
#include <sys/syscall.h>
#include <unistd.h>

#ifndef sigev_notify_thread_id /* the name in timer_create(2), which older glibc lacks */
#define sigev_notify_thread_id _sigev_un._tid
#endif

static void do_nothing(int signal_number)
{
	(void)signal_number;
}

struct rb_ticker rb_ticker_start(int signal_number, int period_ms)
{
	struct sigaction interrupt = {.sa_handler = do_nothing}; /* without SA_RESTART */
	struct sigevent event = {.sigev_notify = SIGEV_THREAD_ID, .sigev_signo = signal_number};
	struct timespec period = {period_ms / 1000, period_ms % 1000 * 1000000L};
	struct rb_ticker ticker = {0};
	sigset_t signals;

	event.sigev_notify_thread_id = (pid_t)syscall(SYS_gettid);
	sigemptyset(&signals);
	if (sigaddset(&signals, signal_number) || sigaction(signal_number, &interrupt, NULL) ||
	    pthread_sigmask(SIG_UNBLOCK, &signals, NULL) ||
	    timer_create(CLOCK_MONOTONIC, &event, &ticker.timer))
		return ticker;
	ticker.runs = true;
	if (timer_settime(ticker.timer, 0, &(struct itimerspec){period, period}, NULL))
		rb_ticker_stop(&ticker);
	return ticker;
}

void rb_ticker_stop(struct rb_ticker *ticker)
{
	if (ticker->runs)
		timer_delete(ticker->timer);
	ticker->runs = false;
}
