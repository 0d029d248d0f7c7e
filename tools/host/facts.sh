# SPDX-License-Identifier: BSD-3-Clause
# shellcheck shell=bash
# A host's hardware and settings, one "key<TAB>value" line each. What is unknown is left out.

for part in kernel-log packages {link,class,card,dimm,memory,offer,software}-facts; do
	# shellcheck source=/dev/null
	source "${BASH_SOURCE[0]%/*}/$part.sh"
done

fact() {
	if [[ -n ${2:-} ]]; then printf '%s\t%s\n' "$1" "${2//$'\n'/ }"; fi
}

# first_line PATH...: of the first file that can be read.
first_line() {
	local path line
	for path; do
		if read -r line 2>/dev/null <"$path"; then
			echo "$line"
			return
		fi
	done
}

# file_fact KEY PATH: the file's first line.
file_fact() {
	local line
	if read -r line 2>/dev/null <"$2"; then fact "$1" "$line"; fi
}

# match_fact KEY PATTERN TEXT: the pattern's first group.
match_fact() {
	if [[ $3 =~ $2 ]]; then fact "$1" "${BASH_REMATCH[1]}"; fi
}

# hash_fact KEY PATH: the start of the file's SHA-256.
hash_fact() {
	if [[ -r $2 ]]; then match_fact "$1" '^([0-9a-f]{16})' "$(sha256sum <"$2")"; fi
}

# flag_fact KEY COMMAND...: yes if the command succeeds, and otherwise no.
flag_fact() {
	if "${@:2}" 2>/dev/null; then fact "$1" yes; else fact "$1" no; fi
}

# file_matches PATH GLOB: whether the file's first line does.
file_matches() {
	local line
	# shellcheck disable=SC2053 # a pattern
	read -r line 2>/dev/null <"$1" && [[ $line == $2 ]]
}

# contains TEXT PART
contains() {
	[[ $1 == *"$2"* ]]
}

can_read_kernel_log() {
	kernel_warnings >/dev/null
}

cpu_facts() {
	local info
	match_fact microcode ': (.*)' "$(grep -sm 1 ^microcode "$SYSROOT/proc/cpuinfo")"
	info=$(lscpu ${SYSROOT:+--sysroot "$SYSROOT"} 2>/dev/null) || return 0
	# For an Arm core that it does not know, lscpu gives a dash, and then the BIOS's name.
	match_fact cpu $'Model name: +([^ -][^\n]*)' "$info"
	match_fact cores_per_socket 'Core\(s\) per [a-z]+: +([0-9]+)' "$info"
	case $info in
	*GenuineIntel*) fact cpu_vendor intel ;;
	*AuthenticAMD*) fact cpu_vendor amd ;;
	*aarch64*) fact cpu_vendor arm ;;
	*) fact cpu_vendor other ;;
	esac
}

system_facts() {
	local cpu=$SYSROOT/sys/devices/system/cpu dmi=$SYSROOT/sys/class/dmi/id
	local path name states='' nodes
	file_fact hostname /proc/sys/kernel/hostname
	file_fact vendor "$dmi/sys_vendor"
	file_fact platform "$dmi/product_name"
	file_fact bios "$dmi/bios_version"
	file_fact bios_date "$dmi/bios_date"
	cpu_facts
	fact hypervisor "$HYPERVISOR"
	if [[ $HYPERVISOR != unknown ]]; then flag_fact virtual_machine test "$HYPERVISOR" != none; fi
	file_fact cpus_online "$cpu/online"
	nodes=("$SYSROOT"/sys/devices/system/node/node*)
	fact numa_nodes "${#nodes[@]}"
	match_fact dram_kib 'MemTotal: *([0-9]+)' "$(</proc/meminfo)"
	match_fact os 'PRETTY_NAME="([^"]*)' "$(</etc/os-release)"
	file_fact kernel /proc/sys/kernel/osrelease
	file_fact kernel_command_line "$SYSROOT/proc/cmdline"
	file_fact hyper_threading "$cpu/smt/control"
	file_fact governor "$cpu/cpu0/cpufreq/scaling_governor"
	file_fact turbo_disabled "$cpu/intel_pstate/no_turbo"
	file_fact turbo_boost "$cpu/cpufreq/boost"
	file_fact energy_perf_bias "$cpu/cpu0/power/energy_perf_bias"
	file_fact transparent_huge_pages /sys/kernel/mm/transparent_hugepage/enabled
	for path in "$cpu"/cpu0/cpuidle/state*; do
		if read -r name 2>/dev/null <"$path/name" && file_matches "$path/disable" 0; then
			states+=" $name"
		fi
	done
	fact c_states "${states# }"
	for path in "$cpu"/vulnerabilities/*; do
		file_fact "mitigation.${path##*/}" "$path"
	done
	match_fact lockdown '\[([a-z]+)\]' "$(first_line "$SYSROOT/sys/kernel/security/lockdown")"
	fact uid "$UID"
	flag_fact privileged privileged true
	flag_fact kernel_log_readable can_read_kernel_log
	fact memlock_kib "$(rpmabench-memlock)"
}

print_facts() {
	local kind
	# Its name, or none.
	HYPERVISOR=$(systemd-detect-virt --vm 2>/dev/null) || true
	HYPERVISOR=${HYPERVISOR:-unknown}
	system_facts
	module_facts
	memory_cache_facts
	node_facts
	if [[ -n ${given[address]:-} ]]; then link_facts "${given[role]:-target}" "${given[address]}"; fi
	if [[ -n ${given[targets]:-} ]]; then source_facts "${given[targets]}"; fi
	for kind in devdax fsdax disk block; do
		if [[ -n ${given[$kind]:-} ]]; then "${kind}_facts" "${given[$kind]}"; fi
	done
	if [[ -n ${given[offers]:-} ]]; then offer_facts; fi
	software_facts "${given[programs]:-}" "${given[fio_engines]:-}"
}
