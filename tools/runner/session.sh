# SPDX-License-Identifier: BSD-3-Clause
# shellcheck shell=bash
# shellcheck disable=SC2153 # plan.sh sets HOST
# A session is one side while it runs: a command on a host, which cannot outlive us.

# How long a side that was told to stop may take to clear up, before its host counts as dead.
STOP_PATIENCE_S=15
# The process of each session that runs, and whether we have told it to stop.
declare -A SESSION=() STOPPED=()
# "NAME STATUS" of each session that has ended by itself, in order.
declare -a ENDED=()
# A host's login shell may print anything. This line, on stdout and stderr, comes after all of that.
START_MARK=@start
MARK_THEN_RUN="echo; echo $START_MARK; echo >&2; echo $START_MARK >&2; exec \"\$@\""

sessions_begin() {
	mkfifo "$WORK/endings"
	exec {ENDINGS}<>"$WORK/endings"
	# A session takes these for "stop" and "kill". Until it is ready for them, they are lost.
	trap '' USR1 USR2
}

# control_connection HOST stop|exit: "exit" also ends all of its sessions, at once.
control_connection() {
	if [[ -S $WORK/$1.ssh ]]; then
		ssh -F /dev/null -S "$WORK/$1.ssh" -O "$2" "$1" 2>/dev/null || true
	fi
}

# session_tell NAME LINE: sends it among the heartbeats. The blanks are for feed, which loses
# one if its time limit strikes just then.
session_tell() {
	echo "    $2" 1<>"$WORK/$1.cues"
}

# feed NAME: the side's job files, and then its cues and a heartbeat for as long as we live.
# Only a blank is read under the time limit, as in await_session_end.
feed() {
	local cues line
	exec {cues}<>"$WORK/$1.cues"
	printf '%s@end\n' "${JOB_FILES[$1]}"
	while kill -0 $$ && echo "${line:-}"; do
		line=''
		if read -r -N 1 -t 0.5 -u "$cues"; then read -r -u "$cues" line; fi
	done
} 2>/dev/null

# drop_chatter FILE...: without the mark, a file has ssh's own words, which stay.
drop_chatter() {
	local file
	for file; do
		if grep -qx "$START_MARK" "$file"; then sed -i "1,/^$START_MARK\$/d" "$file"; fi
	done
}

# session_run NAME FOLDER REPEAT: runs in the background, and reports the side's status at its end.
session_run() {
	local name=$1 host=${HOST[$1]} shell=(sh -c) input feeder='' child status=0
	local command="env RPMABENCH_REPEAT=$3 ${COMMAND[$1]}"
	set +e
	trap '' INT
	if [[ -n ${EXEC[$host]} ]]; then
		shell=(sh -c "${EXEC[$host]} \"\$@\"" sh sh -c)
	elif [[ ${SSH[$host]} != local ]]; then
		# One connection to the host serves the whole command.
		shell=(ssh ${SSH_CONFIG:+-F "$SSH_CONFIG"} -T -e none -o BatchMode=yes -o ConnectTimeout=20
			-o ServerAliveInterval=10 -o ControlMaster=auto -o ControlPersist=10
			-o "ControlPath=$WORK/$host.ssh" -- "${SSH[$host]}")
	fi
	if [[ ${SSH[$host]} != local ]]; then command="sh -c '$MARK_THEN_RUN' sh $command"; fi
	if [[ -n ${STDIN[$name]} ]]; then
		exec {input}<"${STDIN[$name]}"
	else
		exec {input}< <(feed "$name")
		feeder=$!
	fi
	trap : USR1 USR2 TERM HUP
	# timeout also moves the command out of the reach of Ctrl-C, so that it ends in good order.
	timeout -k 5 "${LIMIT_S[$name]}" "${shell[@]}" "exec $command" <&"$input" {input}<&- {ENDINGS}>&- &
	child=$!
	exec {input}<&-
	# Without its heartbeat, the host ends the side and undoes what it changed.
	trap 'kill "${feeder:-$child}" 2>/dev/null' USR1 TERM HUP
	trap 'kill "$child" 2>/dev/null' USR2
	while true; do
		wait "$child"
		status=$?
		kill -0 "$child" 2>/dev/null || break
	done
	if [[ -n $feeder ]]; then kill "$feeder" 2>/dev/null; fi
	if [[ ${SSH[$host]} != local ]]; then drop_chatter "$2/$name".{out,err}; fi
	# The blanks are for await_session_end.
	echo "    $name $status" >&"$ENDINGS"
}

# session_start NAME FOLDER REPEAT: its output goes to FOLDER/NAME.out and NAME.err.
session_start() {
	: >"$2/$1.out" 2>"$2/$1.err"
	[[ -p $WORK/$1.cues ]] || mkfifo "$WORK/$1.cues"
	session_run "$@" >>"$2/$1.out" 2>>"$2/$1.err" {REQUESTS}<&- {ANSWERS}>&- &
	SESSION[$1]=$! STOPPED[$1]=''
}

session_runs() {
	[[ -n ${SESSION[$1]:-} ]]
}

# await_session_end SECONDS: fails if none ends in that time. Only a blank is read under the time
# limit, because bash drops what it has read when the limit strikes.
await_session_end() {
	local name status
	read -r -N 1 -t "$1" -u "$ENDINGS" || return
	read -r -u "$ENDINGS" name status
	unset "SESSION[$name]"
	if [[ -z ${STOPPED[$name]} ]]; then ENDED+=("$name $status"); fi
}

# session_stop NAME...: those that do not run are passed over.
session_stop() {
	local name running deadline=$((SECONDS + STOP_PATIENCE_S))
	while true; do
		running=0
		for name; do
			session_runs "$name" || continue
			running=1 STOPPED[$name]=1
			if ((SECONDS < deadline)); then
				kill -USR1 "${SESSION[$name]}" 2>/dev/null || true
			else
				control_connection "${HOST[$name]}" exit
				kill -USR2 "${SESSION[$name]}" 2>/dev/null || unset "SESSION[$name]"
			fi
		done
		((running)) || return 0
		await_session_end 0.2 || true
	done
}
