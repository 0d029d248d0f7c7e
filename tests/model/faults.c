/* SPDX-License-Identifier: BSD-3-Clause */
/* What happens to the hosts in the crash model of failover, and the check of each crash point. */
#include "failover.h"

/* Far more than any opening or catching up needs. */
#define STEPS_UNTIL_STUCK 5000000
#define LONGEST_FAULT_STEPS 6000

enum fault { STALL, MISSED_DIAL, DISCONNECT, POWER_CUT, LOST_MEMORY, FAULTS };

void check_what_is_durable(void)
{
	for (unsigned i = 0; i < sim.config.targets; i++) {
		if (!sim.targets[i].has_changed)
			continue;
		sim.targets[i].has_changed = false;
		total.crash_points++;
		run.ledger->inspect(i);
		run.ledger->check();
	}
}

void mend(unsigned target)
{
	sim.targets[target].is_stalled = sim.targets[target].is_dead = false;
	sim.targets[target].is_stopped = false;
	run.hosts[target].back_at = 0;
}

static unsigned healthy_targets(void)
{
	unsigned count = 0;

	for (unsigned i = 0; i < sim.config.targets; i++)
		count += !run.hosts[i].back_at && !run.hosts[i].is_refilling &&
			 run.hosts[i].state == RB_TARGET_LIVE;
	return count;
}

unsigned count_refilling(void)
{
	unsigned count = 0;

	for (unsigned i = 0; i < sim.config.targets; i++)
		count += run.hosts[i].is_refilling;
	return count;
}

/* A target that has lost its memory once more has lost its connection too. */
void note_whole(unsigned target)
{
	if (!sim_is_connected(target))
		return;
	total.refills += run.hosts[target].is_refilling;
	run.hosts[target].is_refilling = false;
}

/* At any time, on fewer targets than the quorum: each record that it has then survives on one. */
static void lose_memory(unsigned target)
{
	sim_cut_power(target);
	if (run.changes_quorum || count_refilling() + !run.hosts[target].is_refilling >= run.copies)
		return;
	run.hosts[target].is_refilling = true;
	if (run.ledger->fill_spare && !sim_random(3)) {
		run.ledger->fill_spare(target);
		total.spares++;
	} else {
		sim_erase(target);
	}
}

/* Most faults of a client that writes leave a quorum, so that targets get to return. */
static void plant_a_fault(void)
{
	unsigned target = sim_random(sim.config.targets);
	struct host *host = &run.hosts[target];
	bool is_spare = healthy_targets() > run.config.quorum || host->state != RB_TARGET_LIVE;
	enum fault fault = is_spare || !run.is_open || !sim_random(8) ? sim_random(FAULTS) : STALL;

	if (host->back_at)
		return;
	total.faults++;
	host->back_at = total.steps + 1 + sim_random(sim_random(3) ? LONGEST_FAULT_STEPS : 300);
	run.may_fail |= fault != STALL;
	sim.targets[target].misses_a_dial |= fault == MISSED_DIAL;
	if (fault == STALL || fault == MISSED_DIAL)
		sim.targets[target].is_stalled = true;
	else if (fault == DISCONNECT)
		sim_disconnect(target);
	else if (fault == POWER_CUT)
		sim_cut_power(target);
	else
		lose_memory(target);
}

void stall_all_but_one(void)
{
	run.absentee = sim_random(sim.config.targets);
	for (unsigned i = 0; i < sim.config.targets; i++) {
		if (i == run.absentee || run.hosts[i].back_at)
			continue;
		sim.targets[i].is_stalled = true;
		run.hosts[i].back_at = total.steps + LONGEST_FAULT_STEPS;
	}
}

void stop_servers(void)
{
	for (unsigned i = 0; i < sim.config.targets; i++) {
		sim.targets[i].is_stopped = true;
		run.hosts[i].back_at =
			RB_MAX(run.hosts[i].back_at, total.steps + LONGEST_FAULT_STEPS);
	}
}

void kill_client(void)
{
	unsigned cut_in_two = sim_random(3);

	run.has_died = run.may_fail = true;
	for (unsigned i = 0; i < sim.config.targets; i++) {
		if (sim_random(2) < cut_in_two)
			sim_cut_power(i);
		else
			sim_disconnect(i);
		sim.targets[i].is_stalled = false;
	}
}

void after_step(void)
{
	if (++total.steps > run.stuck_at)
		fail("the client is stuck");
	check_what_is_durable();
	if (run.has_died)
		return;
	for (unsigned i = 0; i < sim.config.targets; i++)
		if (run.hosts[i].back_at && total.steps >= run.hosts[i].back_at)
			mend(i);
	if (run.dies_at && total.steps >= run.dies_at)
		kill_client();
	else if (total.steps == run.fault_at || (run.fault_every && !sim_random(run.fault_every)))
		plant_a_fault();
	check_what_is_durable();
}

void prepare_hosts(bool some_are_away)
{
	run.has_died = run.may_fail = false;
	run.fault_every = 0;
	run.dies_at = run.fault_at = 0;
	run.stuck_at = total.steps + STEPS_UNTIL_STUCK;
	for (unsigned i = 0; i < sim.config.targets; i++) {
		mend(i);
		sim.targets[i].misses_a_dial = false;
		run.hosts[i].state = RB_TARGET_LIVE;
		if (!some_are_away)
			continue;
		if (!sim_random(12 * sim.config.targets))
			lose_memory(i);
		else if (i != run.absentee && sim_random(12))
			continue;
		sim.targets[i].is_dead = true;
		run.hosts[i].back_at = total.steps + 1 + sim_random(30000);
		run.may_fail = true;
	}
	if (some_are_away)
		run.absentee = sim_random(sim.config.targets + 1);
	check_what_is_durable();
}
