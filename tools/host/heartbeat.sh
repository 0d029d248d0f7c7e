# SPDX-License-Identifier: BSD-3-Clause
# shellcheck shell=bash
# Work on a host lasts as long as the controller's heartbeat on stdin, and no longer.

LOCKS=${RPMABENCH_LOCKS:-/tmp}
# A run that has just died may still be clearing up.
LOCK_PATIENCE_S=${RPMABENCH_LOCK_PATIENCE_S:-8}
# The controller sends a line twice a second. This much silence means that it is gone.
SILENCE_LIMIT_S=${RPMABENCH_SILENCE_LIMIT_S:-30}
# shellcheck disable=SC2034 # hold.sh and job.sh use it
REGION_FILE=rpmabench.region
# The command that this process runs, in a process group of its own, and the one that watches it.
CHILD='' WATCHER=''

# mark KIND [WORD...]: a line for the controller, among the command's own on stderr.
mark() {
	echo "@$*" >&2
}

# lock NAME: takes a lock that all users share, on the descriptor LOCK.
lock() {
	local file=$LOCKS/rpmabench-$1.lock
	[[ -e $file ]] || (umask 022 && set -C && : >"$file") 2>/dev/null || true
	exec {LOCK}<"$file"
	flock -w "$LOCK_PATIENCE_S" "$LOCK" || die "another run is using $HOSTNAME; wait for it to end, or stop it"
}

# follow_heartbeat COMMAND: runs the command with each beat's line, and returns when they end.
follow_heartbeat() {
	local status=0 line=''
	while ((status == 0)); do
		"$1" "$line"
		read -r -t "$SILENCE_LIMIT_S" line || status=$?
	done
	if ((status > 128)); then mark error silence; fi
}

# await_go: says that this side is ready, and returns when the controller starts all such sides.
await_go() {
	local line=''
	mark ready
	while [[ $line != @go ]]; do
		read -r -t "$SILENCE_LIMIT_S" line || die "the controller went away before the start"
	done
}

# start_watcher FUNCTION: runs it in the background, with the heartbeat on its stdin.
start_watcher() {
	{
		set +e
		trap - EXIT TERM
		trap '' PIPE
		if [[ -n ${LOCK:-} ]]; then exec {LOCK}<&-; fi
		"$1"
	} <&0 >/dev/null &
	WATCHER=$!
	disown "$WATCHER"
}

end_watcher() {
	if [[ -n $WATCHER ]]; then kill -KILL "$WATCHER" 2>/dev/null; fi
}

kill_child() {
	if [[ -n $CHILD ]]; then kill -KILL -- "-$CHILD" 2>/dev/null; fi
}

watch_hook() {
	follow_heartbeat true
	kill -TERM $$
}

end_hook() {
	end_watcher
	kill_child
}

# What a hook leaves running when it ends by itself, such as a monitor, may stay.
run_hook() {
	local status=0
	at_exit end_hook
	setsid "$@" </dev/null 2>&1 &
	CHILD=$!
	start_watcher watch_hook
	wait "$CHILD" || status=$?
	CHILD=''
	return "$status"
}
