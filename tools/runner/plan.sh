# SPDX-License-Identifier: BSD-3-Clause
# shellcheck shell=bash
# shellcheck disable=SC2034 # the plan is for those who source this
# The one reader of plan.json, which tools/python/rpmabench/model/plan.py describes.

VIRTUAL=false SSH_CONFIG='' FOLDER='' TOGETHER=false PAUSE=false
# Each host has a destination in SSH, or a command in EXEC.
declare -A SSH=() EXEC=()
# The names of sides.
declare -a HOLDS=() SIDES=() ON_CUE=() AFTERWARDS=()
# Of each side, by its name. JOB_FILES has them as the host takes them on stdin.
declare -A HOST=() READY=() BARRIER=() EXPENDABLE=() FOLLOWS=() ENDING=() LIMIT_S=() STDIN=()
declare -A COMMAND=() JOB_FILES=()

# Turns the plan into shell. Each field of a side goes into the array of its name.
# shellcheck disable=SC2016 # jq's variables
PLAN_AS_SHELL='
def names: map(.name) | @sh;
def define($limit_s): map(
	(.name | @sh) as $side
	| "JOB_FILES[\($side)]=\n",
	(del(.name, .files) | .limit_s |= (if . > 0 then . else $limit_s end)
		| to_entries[] | "\(.key | ascii_upcase)[\($side)]=\(.value | @sh)\n"),
	(.files | to_entries[] | "add_file \($side) \([.key, .value] | @sh)\n")
) | join("");

"VIRTUAL=\(.virtual) SSH_CONFIG=\(.ssh_config | @sh) FOLDER=\(.folder | @sh)\n",
(.hosts | to_entries[] | "SSH[\(.key)]=\(.value[0] | @sh) EXEC[\(.key)]=\(.value[1] | @sh)\n"),
"HOLDS=(\(.holds | names))\n", (.holds | define(0)),
(.step | .limit_s as $limit_s
	| "TOGETHER=\(.together) PAUSE=\(.pause)\n",
	"SIDES=(\(.sides | names)) ON_CUE=(\(.on_cue | names)) AFTERWARDS=(\(.afterwards | names))\n",
	(.sides + .on_cue + .afterwards | define($limit_s)))'

# add_file SIDE NAME TEXT: keeps it in the step's folder. A job file also goes to the side's host.
add_file() {
	printf '%s' "$3" >"$FOLDER/$2"
	if [[ $2 == *.fio ]]; then JOB_FILES[$1]+="@file $2"$'\n'$3; fi
}

read_plan() {
	jq -j "$PLAN_AS_SHELL" "$1" >"$1.sh"
	# shellcheck source=/dev/null
	source "$1.sh"
}
