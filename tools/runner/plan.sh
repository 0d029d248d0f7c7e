# SPDX-License-Identifier: BSD-3-Clause
# shellcheck shell=bash
# shellcheck disable=SC2034 # the plan is for those who source this
# The one reader of plan.json, which tools/python/rpmabench/model/plan.py describes.

# Of the plan. SSH has the destination of each host, and HOLDS the names of sides.
VIRTUAL=0 SSH_CONFIG='' FOLDER=''
declare -A SSH=()
declare -a HOLDS=() STEPS=()
# Of the step that was read last.
TOGETHER=0 PAUSE=0
declare -a SIDES=() ON_CUE=() AFTERWARDS=()
# Of each side, by its name. JOB_FILES has them as the host takes them on stdin.
declare -A HOST=() READY=() BARRIER=() EXPENDABLE=() FOLLOWS=() ENDING=() LIMIT_S=() STDIN=()
declare -A COMMAND=() JOB_FILES=()

# Turns the plan into calls of the functions below: one text for the plan, and one for each step.
# shellcheck disable=SC2016 # jq's variables
PLAN_AS_CALLS='
def flag: if . then 1 else 0 end;
def names: map(.name) | @sh;
def define($limit_s): map(
	(if .limit_s > 0 then .limit_s else $limit_s end) as $own_limit_s
	| "define_side \([.name, .host, .ready, (.barrier, .expendable, .follows | flag), .ending,
		$own_limit_s, .stdin, .command] | @sh)\n",
	(.name as $side | .files | to_entries[] | "add_file \([$side, .key, .value] | @sh)\n")
) | join("");

"VIRTUAL=\(.virtual | flag) SSH_CONFIG=\(.ssh_config | @sh) FOLDER=\(.folder | @sh)\n",
(.hosts | to_entries[] | "SSH[\(.key | @sh)]=\(.value | @sh)\n"),
"HOLDS=(\(.holds | names))\n", (.holds | define(0)), "\u0000",
(.steps[] | .limit_s as $limit_s
	| "TOGETHER=\(.together | flag) PAUSE=\(.pause | flag)\n",
	"SIDES=(\(.sides | names)) ON_CUE=(\(.on_cue | names)) AFTERWARDS=(\(.afterwards | names))\n",
	(.sides + .on_cue + .afterwards | define($limit_s)), "\u0000")'

# define_side NAME HOST READY BARRIER EXPENDABLE FOLLOWS ENDING LIMIT_S STDIN COMMAND
define_side() {
	HOST[$1]=$2 READY[$1]=$3 BARRIER[$1]=$4 EXPENDABLE[$1]=$5 FOLLOWS[$1]=$6 ENDING[$1]=$7
	LIMIT_S[$1]=$8 STDIN[$1]=$9 COMMAND[$1]=${10} JOB_FILES[$1]=''
}

# add_file SIDE NAME TEXT: keeps it in the step's folder. A job file also goes to the side's host.
add_file() {
	printf '%s' "$3" >"$FOLDER/$2"
	if [[ $2 == *.fio ]]; then JOB_FILES[$1]+="@file $2"$'\n'$3; fi
}

read_plan() {
	jq -j "$PLAN_AS_CALLS" "$1" >"$1.calls"
	mapfile -d '' -t STEPS <"$1.calls"
	eval "${STEPS[0]}"
}

# read_step NUMBER: from 0.
read_step() {
	eval "${STEPS[$1 + 1]}"
}
