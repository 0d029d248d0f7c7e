# SPDX-License-Identifier: BSD-3-Clause
# shellcheck shell=bash
# What a host samples beside a job: its counters, its CPU's ticks, and its kernel's warnings.
#
#   device, port  whose RDMA counters are sampled
#   interface     whose card's pause frames are counted
#   follow_cpu    for a server, which outlasts its client: takes no sample of the CPU at its end

source "$RPMABENCH_HOME/tools/host/kernel-log.sh"
source "$RPMABENCH_HOME/tools/host/link-facts.sh"

# Enough for one oops with its stack.
MOST_WARNING_LINES=100
# The kernel's last warning before the job. It is unset if the log cannot be read.
unset LAST_WARNING
# The lines of ethtool -S that tell of a link or a card that holds traffic back.
FLOW_CONTROL='pause|xon|xoff|pfc|buf_discard|pci_stalled'

# Prints NAME=COUNT, summed over the cards of a bond. What lies above them has no such counters.
flow_control_counters() {
	local name
	for name in $(interface_stack "$1" | sort -u); do
		ethtool -S "$name" 2>/dev/null || true
	done | awk -F ': +' -v wanted="$FLOW_CONTROL" '
		{ sub(/^ +/, "", $1) }
		$1 ~ wanted && $1 !~ / / && $2 ~ /^[0-9]+$/ { sums[$1] += $2 }
		END { for (name in sums) printf "%s=%.0f\n", name, sums[name] }'
}

# sample_counters MOMENT. cxgb4 keeps its counters by the device, and the others by the port.
sample_counters() {
	local path value counts=() device=$SYSROOT/sys/class/infiniband/${given[device]:-}
	if [[ -n ${given[interface]:-} ]]; then
		mapfile -t counts < <(flow_control_counters "${given[interface]}")
	fi
	for path in "$device"/hw_counters/* "$device/ports/${given[port]:-}"/{hw_,}counters/*; do
		if read -r value 2>/dev/null <"$path"; then counts+=("${path##*/}=$value"); fi
	done
	mark sample "$1" "${counts[@]}"
}

sample_cpu() {
	local now ticks
	read -r now _ </proc/uptime
	read -r _ ticks </proc/stat
	mark sample cpu "$now" "$ticks"
}

sample_warnings() {
	local line
	while read -r line; do
		mark sample kernel "$line"
	done < <(kernel_warnings | warnings_after "$LAST_WARNING" | sed -n "1,${MOST_WARNING_LINES}p")
}

sample_before() {
	LAST_WARNING=$(kernel_warnings | awk '/^\[/ { last = $0 } END { print last }') || unset LAST_WARNING
	sample_counters before
}

sample_after() {
	if [[ -z ${given[follow_cpu]:-} ]]; then sample_cpu; fi
	sample_counters after
	if [[ -v LAST_WARNING ]]; then sample_warnings; fi
}
