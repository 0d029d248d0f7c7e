# SPDX-License-Identifier: BSD-3-Clause
# shellcheck shell=bash
# Says that a server is ready, if it prints no such mark itself.
#
#   listeners     how many RDMA listeners it makes

is_listening() {
	local threads count
	threads=("/proc/$CHILD"/task/*)
	threads=("${threads[@]##*/}")
	count=$(rdma resource show cm_id | grep -cE "LISTEN.* pid ($(IFS='|' && echo "${threads[*]}")) ")
	[[ $count -ge ${given[listeners]} ]]
}

await_listeners() {
	while [[ -n ${given[listeners]:-} && -d /proc/$CHILD ]]; do
		if is_listening; then
			mark ready
			return
		fi
		sleep 0.05
	done
}
