# SPDX-License-Identifier: BSD-3-Clause
# shellcheck shell=bash
# Runs one side of a point, in a folder of its own. These keys can be given:
#
#   side          its name; one of each name runs on a host at a time
#   node          the NUMA node for its threads and buffers
#   count_cpus    gives the job the variable "cpus"
#   barrier       says that it is ready, and starts when the controller says "@go"
#   allow         for a server with no such option: the only addresses that RDMA CM lets in
#   token         for our engines: the number by which a run's client and server know each other
#   seconds       for fio: prints a histogram of its latencies for each second
#   early_end     with seconds: ends the ramp and the job when they may; see preload/early_end.h
#
# The files job-*.sh name the other keys.

source "$RPMABENCH_HOME/tools/host/job-files.sh"
source "$RPMABENCH_HOME/tools/host/job-listeners.sh"
source "$RPMABENCH_HOME/tools/host/job-memory.sh"
source "$RPMABENCH_HOME/tools/host/job-samples.sh"

JOB_FOLDER=''
# The words before the job's own command.
WRAPPER=()

# on_beat LINE: the controller applies a point's fault with "@signal NAME".
on_beat() {
	if [[ $1 =~ ^@signal\ (KILL|STOP|CONT)$ ]]; then
		kill "-${BASH_REMATCH[1]}" -- "-$CHILD" 2>/dev/null
	else
		sample_cpu
	fi
}

# When the heartbeat ends, the job has five seconds to end in good order.
watch_job() {
	local try
	await_listeners
	follow_heartbeat on_beat
	kill -TERM "$CHILD" 2>/dev/null
	kill -CONT -- "-$CHILD" 2>/dev/null
	for ((try = 0; try < 25; try++)); do sleep 0.2; done
	kill_child
	disconnect_memory
}

end_job() {
	end_watcher
	kill_child
	disconnect_memory
	if [[ -n $CHILD ]]; then wait "$CHILD" 2>/dev/null; fi
	withdraw_memory
	rm -rf "$JOB_FOLDER"
}

pin_to_node() {
	if [[ -n ${given[node]:-} ]]; then
		WRAPPER=(numactl "--cpunodebind=${given[node]}" "--membind=${given[node]}")
	fi
	if [[ -n ${given[count_cpus]:-} ]]; then
		cpus=$("${WRAPPER[@]}" nproc)
		export cpus
	fi
}

# The loader finds these by name, in LD_LIBRARY_PATH. It would only warn of one that is missing.
preload_libraries() {
	local libraries=''
	if [[ -n ${given[allow]:-} ]]; then
		[[ -e $RPMABENCH_LIB/rpmabench-allow.so ]] ||
			die "this installation lacks rpmabench-allow.so; run rpmabench deploy again"
		libraries+=rpmabench-allow.so:
		export RPMABENCH_ALLOW=${given[allow]}
	fi
	# doctor tells of a build that lacks it.
	if [[ -n ${given[seconds]:-} && -e $RPMABENCH_LIB/rpmabench-seconds.so ]]; then
		libraries+=rpmabench-seconds.so:
		export RPMABENCH_EARLY_END=${given[early_end]:-}
	fi
	if [[ -n $libraries ]]; then WRAPPER+=(env "LD_PRELOAD=$libraries${LD_PRELOAD:-}"); fi
}

run_job() {
	local status=0
	lock "${given[side]}-job"
	JOB_FOLDER=$(mktemp -d)
	at_exit end_job
	cd "$JOB_FOLDER" || exit
	receive_files
	prepare_memory
	ulimit -l "$(ulimit -H -l)"
	ulimit -n "$(ulimit -H -n)"
	pin_to_node
	preload_libraries
	sample_before
	if [[ -n ${given[barrier]:-} ]]; then await_go; fi
	RPMABENCH_MARKS=1 RPMABENCH_TOKEN=${given[token]:-} setsid "${WRAPPER[@]}" "$@" </dev/null &
	CHILD=$!
	start_watcher watch_job
	wait "$CHILD" || status=$?
	sample_after
	if [[ -n ${given[send_logs]:-} ]]; then
		end_watcher
		send_logs
	fi
	return "$status"
}
