# SPDX-License-Identifier: BSD-3-Clause
# shellcheck shell=bash
# Runs one step of the plan: its sides in order, and then their clean-up.

# "NAME STATUS" of the first side of the step that ended badly, or nothing.
FAILURE=''

# watch_sides SECONDS: notes a side that ends badly in that time. A hold is taken again later.
watch_sides() {
	local ended
	await_session_end "$1" || true
	for ended in "${ENDED[@]}"; do
		if [[ ${ended#* } != 0 && " ${HOLDS[*]} " != *" ${ended% *} "* ]]; then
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

# Takes each host that is not held yet, or no longer.
hold_hosts() {
	local name started=()
	while read -r -t 0 -u "$ENDINGS"; do await_session_end 1; done
	for name in "${HOLDS[@]}"; do
		if session_runs "$name"; then continue; fi
		session_start "$name" "$WORK" 0
		started+=("$name")
	done
	for name in "${started[@]}"; do
		await_ready "$name" "$WORK"
	done
}

# run_in_order REPEAT
run_in_order() {
	local name to_stop=()
	close_barrier
	for name in "${SIDES[@]}"; do
		session_start "$name" "$FOLDER" "$1"
		await_ready "$name" "$FOLDER"
		case ${ENDING[$name]} in
		first) await_end_or_failure "$name" ;;
		stop) to_stop+=("$name") ;;
		esac
		[[ -z $FAILURE ]] || return 0
	done
	open_barrier
	for name in "${SIDES[@]}"; do
		if ((${BARRIER[$name]})) || [[ $name == "${SIDES[-1]}" ]]; then await_end_or_failure "$name"; fi
	done
	if [[ -z $FAILURE ]] && ((${#to_stop[@]})); then
		session_stop "${to_stop[@]}"
		watch_sides 0.001
	fi
	for name in "${SIDES[@]}"; do
		await_end_or_failure "$name"
	done
}

# Python does something to the hosts meanwhile, and then names those that are gone.
pause() {
	local words
	answer paused
	read -r -u "$REQUESTS" -a words
	disconnect "${words[@]:1}"
}

# run_together REPEAT
run_together() {
	local name
	for name in "${SIDES[@]}"; do
		session_start "$name" "$FOLDER" "$1"
	done
	for name in "${SIDES[@]}"; do
		await_ready "$name" "$FOLDER"
		is_ready "$name" "$FOLDER" || return 0
	done
	if ((PAUSE)); then
		pause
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
	hold_hosts
	[[ -z $FAILURE ]] || return 0
	if ((TOGETHER)); then run_together "$1"; else run_in_order "$1"; fi
	session_stop "${SIDES[@]}"
	for name in "${AFTERWARDS[@]}"; do
		session_start "$name" "$FOLDER" "$1"
		await_end "$name"
	done
}
