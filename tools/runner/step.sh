# SPDX-License-Identifier: BSD-3-Clause
# shellcheck shell=bash
# shellcheck disable=SC2153 # plan.sh sets HOST
# Runs one step of the plan: its sides in order, and then their clean-up.

# "NAME STATUS" of the first side of the step that ended badly, or nothing.
FAILURE=''

# watch_sides SECONDS: notes a side that ends badly in that time. A hold is taken again later.
watch_sides() {
	local ended name
	await_session_end "$1" || true
	for ended in "${ENDED[@]}"; do
		name=${ended% *}
		if [[ ${ended#* } != 0 && " ${HOLDS[*]} " != *" $name "* && ${EXPENDABLE[$name]} == false ]]; then
			FAILURE=${FAILURE:-$ended}
		fi
	done
}

# is_ready NAME FOLDER
is_ready() {
	local wanted=${READY[$1]}
	((wanted == 0)) || (($(grep -cx @ready "$2/$1.err") >= wanted))
}

# await_ready NAME FOLDER
await_ready() {
	until is_ready "$1" "$2" || [[ -n $FAILURE ]]; do
		if session_runs "$1"; then watch_sides 0.02; else FAILURE="$1 0"; fi
	done
}

await_end() {
	while session_runs "$1"; do watch_sides 1; done
}

await_end_or_failure() {
	while session_runs "$1" && [[ -z $FAILURE ]]; do watch_sides 1; done
}

# all_ready FOLDER NAME...: waits for them, and fails if one will not be.
all_ready() {
	local name
	for name in "${@:2}"; do
		await_ready "$name" "$1"
		is_ready "$name" "$1" || return
	done
}

# start_together FOLDER REPEAT NAME...: starts those that do not run. Fails unless all get ready.
start_together() {
	local name earlier=()
	for name in "${@:3}"; do
		if [[ ${FOLLOWS[$name]} == true ]]; then all_ready "$1" "${earlier[@]}" || return; fi
		session_runs "$name" || session_start "$name" "$1" "$2"
		earlier+=("$name")
	done
	all_ready "$1" "${earlier[@]}"
}

# Takes each host that is not held yet, or no longer.
hold_hosts() {
	while read -r -t 0 -u "$ENDINGS"; do await_session_end 1; done
	start_together "$WORK" 0 "${HOLDS[@]}"
}

# start_side NAME REPEAT: returns when the next side may start.
start_side() {
	session_start "$1" "$FOLDER" "$2"
	await_ready "$1" "$FOLDER"
	if [[ ${ENDING[$1]} == first ]]; then await_end_or_failure "$1"; fi
}

# Ends what is left when the measured sides have ended.
wind_up() {
	local name to_stop=()
	for name in "${SIDES[@]}" "${ON_CUE[@]}"; do
		if [[ ${ENDING[$name]} == stop ]]; then to_stop+=("$name"); fi
	done
	if [[ -z $FAILURE ]] && ((${#to_stop[@]})); then
		session_stop "${to_stop[@]}"
		watch_sides 0.001
	fi
	for name in "${SIDES[@]}"; do await_end_or_failure "$name"; done
}

# run_in_order REPEAT
run_in_order() {
	local name
	for name in "${SIDES[@]}"; do
		start_side "$name" "$1"
		[[ -z $FAILURE ]] || return 0
	done
	for name in "${SIDES[@]}"; do
		if [[ ${BARRIER[$name]} == true ]]; then session_tell "$name" @go; fi
	done
	if [[ $PAUSE == true ]]; then pause "$1"; fi
	for name in "${SIDES[@]}"; do
		if [[ ${BARRIER[$name]} == true || $name == "${SIDES[-1]}" ]]; then await_end_or_failure "$name"; fi
	done
	wind_up
}

# take_cue REPEAT CUE ARGUMENT...: fails if the answer is no.
#
#   watch SIDE SECONDS  waits for up to so long. Does the side still run, and all go well?
#   signal SIDE NAME    has the side's host send it that signal
#   start SIDE          starts a side that waits for its cue. Is it ready?
#   drop HOST...        ends the connections to hosts whose power was cut
#   hold                holds again the hosts that were dropped
take_cue() {
	case $2 in
	watch)
		if session_runs "$3"; then watch_sides "$4"; fi
		session_runs "$3" && [[ -z $FAILURE ]]
		;;
	signal) session_tell "$3" "@signal $4" ;;
	start) start_side "$3" "$1" && [[ -z $FAILURE ]] ;;
	drop) drop_hosts "${@:3}" ;;
	hold) hold_hosts ;;
	esac
}

# drop_hosts HOST...: returns when their sessions have ended.
drop_hosts() {
	local host name theirs=()
	for host; do control_connection "$host" exit; done
	for name in "${!SESSION[@]}"; do
		if [[ " $* " == *" ${HOST[$name]} "* ]]; then theirs+=("$name"); fi
	done
	session_stop "${theirs[@]}"
}

# pause REPEAT: takes Python's cues, until it says "resume".
pause() {
	local words
	answer paused
	while read -r -u "$REQUESTS" -a words; do
		[[ ${words[0]} != resume ]] || return 0
		if take_cue "$1" "${words[@]}"; then answer paused; else answer no; fi
	done
	exit 1
}

# run_together REPEAT
run_together() {
	local name
	start_together "$FOLDER" "$1" "${SIDES[@]}" || return 0
	if [[ $PAUSE == true ]]; then
		pause "$1"
		return
	fi
	for name in "${SIDES[@]}"; do
		if [[ ${ENDING[$name]} == itself ]]; then await_end "$name"; fi
	done
}

# run_step REPEAT: leaves FAILURE set if it failed.
run_step() {
	local name
	FAILURE='' ENDED=()
	hold_hosts || return 0
	if [[ $TOGETHER == true ]]; then run_together "$1"; else run_in_order "$1"; fi
	session_stop "${SIDES[@]}" "${ON_CUE[@]}"
	for name in "${AFTERWARDS[@]}"; do
		session_start "$name" "$FOLDER" "$1"
		await_end "$name"
	done
}
