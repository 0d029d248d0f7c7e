# SPDX-License-Identifier: BSD-3-Clause
# shellcheck shell=bash
# The facts of a host's memory as a whole: its modules, its nodes and its tiers.

# Reads dmidecode's memory devices, and prints "dram" or "pmem" and then the words for each module.
# Serial numbers and asset tags are left out, and so is the chip that holds the BIOS.
describe_modules() {
	awk -F': ' '
		function told(name) {
			return field[name] ~ /^(Unknown|Not Specified|None|0*) *$/ ? "" : field[name]
		}
		function add(before, value) {
			sub(/ +$/, "", value)
			if (value != "") words = words before value
		}
		function finish() {
			if (field["Size"] ~ /^[1-9]/ && field["Type"] !~ /Flash|ROM/) {
				is_pmem = field["Type Detail"] field["Type"] ~ /[Nn]on-[Vv]olatile/
				words = field["Size"]
				if (!is_pmem) add(" ", told("Type"))
				speed = told("Configured Memory Speed") told("Configured Clock Speed")
				add(" at ", speed == "" ? told("Speed") : speed)
				add(", ", told("Manufacturer"))
				add(" ", told("Part Number"))
				if (is_pmem) add(", firmware ", told("Firmware Version"))
				if (is_pmem) add(", in Memory Mode: ", told("Volatile Size"))
				print (is_pmem ? "pmem" : "dram"), words
			}
			split("", field)
		}
		/^Memory Device/ { finish() }
		{ sub(/^[ \t]+/, "", $1); field[$1] = $2 }
		END { finish() }'
}

module_facts() {
	local table count kind words
	local -A modules=()
	table=$(privileged dmidecode --type 17 2>/dev/null) || return 0
	while read -r count kind words; do
		modules[$kind]+="${modules[$kind]:+; }$count x $words"
	done < <(describe_modules <<<"$table" | sort | uniq -c)
	fact modules.dram "${modules[dram]:-}"
	fact modules.pmem "${modules[pmem]:-}"
}

# In Optane's Memory Mode and HBM's cache mode, what Linux calls DRAM is slower memory behind a cache.
memory_cache_facts() {
	local path size sum=0
	for path in "$SYSROOT"/sys/devices/system/node/node[0-9]*/memory_side_cache/index*/size; do
		if read -r size 2>/dev/null <"$path"; then sum=$((sum + size)); fi
	done
	if ((sum)); then fact memory_side_cache_bytes "$sum"; fi
}

# CXL memory, HBM and PMem in the mode system-ram all appear as nodes that have no CPU.
node_facts() {
	local folder node cpus socket pattern='MemTotal: *[1-9]' nodes=() empty=() sockets=() tiers=()
	for folder in "$SYSROOT"/sys/devices/system/node/node[0-9]*; do
		[[ -r $folder/meminfo ]] || continue
		node=${folder##*/node}
		read -r cpus 2>/dev/null <"$folder/cpulist" || cpus=''
		if [[ ! $(<"$folder/meminfo") =~ $pattern ]]; then
			empty[node]=$node
		elif [[ -z $cpus ]]; then
			nodes[node]=$node
		elif read -r socket 2>/dev/null <"$folder/cpu${cpus%%[,-]*}/topology/physical_package_id"; then
			sockets[node]=$node:$socket
		fi
	done
	fact nodes_without_cpu "${nodes[*]}"
	fact nodes_without_memory "${empty[*]}"
	fact node_sockets "${sockets[*]}"
	# The array's indexes put the tiers in order, the fastest first.
	for folder in "$SYSROOT"/sys/devices/virtual/memory_tiering/memory_tier[0-9]*; do
		if [[ -r $folder/nodelist ]]; then tiers[${folder##*/memory_tier}]=$(<"$folder/nodelist"); fi
	done
	fact memory_tiers "${tiers[*]}"
}
