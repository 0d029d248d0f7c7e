# SPDX-License-Identifier: BSD-3-Clause
# shellcheck shell=bash
# Messages, exit statuses and folders that every command shares.

export RPMABENCH_CACHE=${RPMABENCH_CACHE:-${XDG_CACHE_HOME:-$HOME/.cache}/rpmabench}
PATH=$PATH:/usr/sbin:/sbin

say() {
	printf '%s\n' "$*" >&2
}

# The measurement or check failed.
die() {
	say "rpmabench: $*"
	exit 1
}

# Wrong usage or bad input.
refuse() {
	say "rpmabench: $*"
	exit 2
}

# Prints the comment block that opens with "Usage:" in the running script.
show_help() {
	sed -n '/^# Usage:/,/^[^#]*$/{/^#/s/^# \{0,1\}//p}' "$0"
}

# need_programs PROGRAM:PACKAGE...
need_programs() {
	local item manager missing=()
	for item; do
		command -v "${item%%:*}" >/dev/null || missing+=("${item#*:}")
	done
	((${#missing[@]})) || return 0
	for manager in zypper dnf apt-get; do
		if command -v "$manager" >/dev/null; then break; fi
	done
	die "programs are missing; install them with: $manager install ${missing[*]}"
}

# at_exit FUNCTION: runs it once and to its end, however this shell ends and whatever signal comes.
at_exit() {
	local clean_up="trap '' INT TERM HUP PIPE; trap - EXIT; set +e; $1"
	# shellcheck disable=SC2064 # the function is known now
	{
		trap "$clean_up; exit 1" INT TERM HUP PIPE
		trap "$clean_up" EXIT
	}
}

# Never asks for a password: nobody is there to give one.
privileged() {
	if ((EUID == 0)); then "$@"; else sudo -n "$@"; fi
}

# Prints the arguments as one line that any POSIX shell splits back into the same words.
quote() {
	local word line=
	for word; do
		line+="'${word//\'/\'\\\'\'}' "
	done
	printf '%s' "${line% }"
}

# Prints a folder that only this user can enter, with a path short enough for Unix sockets.
private_dir() {
	local dir=${RPMABENCH_RUNTIME:-/tmp/rpmabench-$UID}
	mkdir -m 700 "$dir" 2>/dev/null || true
	[[ -d $dir && -O $dir && ! -L $dir ]] ||
		die "$dir is not a folder of yours; set RPMABENCH_RUNTIME to one that is"
	printf '%s' "$dir"
}
