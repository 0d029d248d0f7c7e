# SPDX-License-Identifier: BSD-3-Clause
# shellcheck shell=bash
# The facts of what a target offers: a Device DAX, a File System DAX and a block device.

# problem KIND CODE SENTENCE: the code is for programs, and the sentence for people.
problem() {
	fact "$1.problem" "$3"
	fact "$1.problem_code" "$2"
}

# sysfs_of char|block PATH
sysfs_of() {
	local major minor
	read -r major minor < <(stat -Lc '0x%t 0x%T' "$2")
	printf '%s/sys/dev/%s/%d:%d' "$SYSROOT" "$1" "$major" "$minor"
}

# bus_of DEVICE_FOLDER: prints what provides the memory, if it is persistent or mapped memory at all.
bus_of() {
	local provider
	if [[ $1 == */nvdimm-bridge* || $1 == */decoder*/region* ]]; then
		echo cxl
	elif [[ $1 =~ ^.*/ndbus[0-9]+ ]]; then
		read -r provider 2>/dev/null <"${BASH_REMATCH[0]}/provider" || return 0
		case $provider in
		ACPI.NFIT) echo nfit ;;
		e820) echo e820 ;;
		virtio-pmem) echo virtio ;;
		*) echo other ;;
		esac
	elif [[ $1 == */hmem* ]]; then
		echo hmem
	fi
}

# Whether a device is RAM that the kernel maps as DAX: soft-reserved memory, or a CXL RAM region.
is_mapped_ram() {
	[[ $1 != */ndbus* && ($1 == */hmem* || $1 == */decoder*/region*) ]]
}

# Prints the sum over a region's DIMMs of their shutdowns that may have lost data, if all count them.
dirty_shutdowns() {
	local region=$1 mapping dimm counters count sum=0
	for mapping in "$region"/mapping[0-9]*; do
		IFS=, read -r dimm _ 2>/dev/null <"$mapping" || return 0
		counters=("${region%/*}/$dimm"/*/dirty_shutdown)
		read -r count 2>/dev/null <"${counters[0]}" || return 0
		sum=$((sum + count))
	done
	echo "$sum"
}

# region_facts KIND SYSFS_PATH: what the kernel knows of the region behind a device.
region_facts() {
	local path region
	path=$(readlink -f "$2") || return 0
	fact "$1.bus" "$(bus_of "$path")"
	if is_mapped_ram "$path"; then
		fact "$1.volatile" yes
		file_fact "$1.numa_node" "$path/numa_node"
	elif [[ $path =~ ^.*/region[0-9]+ ]]; then
		region=${BASH_REMATCH[0]}
		file_fact "$1.persistence_domain" "$region/persistence_domain"
		file_fact "$1.numa_node" "$region/numa_node"
		file_fact "$1.interleaved_dimms" "$region/mappings"
		fact "$1.dirty_shutdowns" "$(dirty_shutdowns "$region")"
	fi
}

devdax_facts() {
	local sysfs holds
	if [[ ! -e $1 ]]; then
		problem devdax missing 'does not exist'
		return
	fi
	sysfs=$(sysfs_of char "$1")
	if [[ ! -c $1 || ! -e $sysfs/size ]]; then
		problem devdax wrong_kind 'is not a Device DAX'
		return
	fi
	file_fact devdax.size_bytes "$sysfs/size"
	fact devdax.align_bytes "$(first_line "$sysfs/align" "$sysfs/device/align" "$sysfs/../align")"
	if [[ $(readlink "$sysfs/driver") == */kmem ]]; then
		problem devdax system_ram 'is in the mode system-ram, in which it cannot be opened'
	elif [[ ! -w $1 ]]; then
		problem devdax not_writable 'is not writable'
	elif holds=$(rpmabench-pool "$1" 2>/dev/null); then
		fact devdax.holds "$holds"
	else
		problem devdax unreadable 'cannot be mapped, so what it holds is unknown'
	fi
	region_facts devdax "$sysfs"
}

# holds_log FILE...: whether one of them holds an application's log.
holds_log() {
	local file
	for file; do
		if [[ -f $file && $(rpmabench-pool "$file" 2>/dev/null) == rpmabench-log ]]; then return; fi
	done
	return 1
}

fsdax_facts() {
	local number available options
	if [[ ! -d $1 ]]; then
		problem fsdax missing 'is not a writable folder'
		return
	elif [[ ! -w $1 ]]; then
		problem fsdax not_writable 'is not a writable folder'
		return
	fi
	read -r number available options < <(findmnt -nb -o MAJ:MIN,AVAIL,OPTIONS -T "$1")
	if [[ ! ,$options, =~ ,dax(=always)?, ]]; then
		problem fsdax not_dax 'is not mounted with dax'
	elif holds_log "$1/$REGION_FILE"*; then
		problem fsdax holds_pool "has an application's log in $REGION_FILE, which a run overwrites"
	fi
	fact fsdax.size_bytes "$available"
	region_facts fsdax "$SYSROOT/sys/dev/block/$number"
}

# Prints the sysfs folder of a whole disk, given its own or a partition's.
disk_of() {
	local path
	path=$(readlink -f "$1")
	if [[ -e $path/partition ]]; then path=${path%/*}; fi
	echo "$path"
}

# is_ram_disk SYSFS_PATH: whether a block device keeps any of its data in RAM, or nowhere.
is_ram_disk() {
	local disk lower file
	disk=$(disk_of "$1")
	if [[ ${disk##*/} =~ ^(ram|zram|nullb)[0-9]+$ ]]; then return; fi
	if file_matches "$disk/device/model" 'scsi_debug*'; then return; fi
	if read -r file 2>/dev/null <"$disk/loop/backing_file"; then
		[[ $(stat -fc %T "$file" 2>/dev/null) =~ ^(tmpfs|ramfs)$ ]]
		return
	fi
	for lower in "$disk"/slaves/*; do
		if [[ -e $lower ]] && is_ram_disk "$lower"; then return; fi
	done
	return 1
}

# disk_facts SYSFS_PATH: the write cache is as the device claims it.
disk_facts() {
	local cache
	flag_fact block.volatile is_ram_disk "$1"
	cache=$(first_line "$(disk_of "$1")/queue/write_cache")
	fact block.write_cache "${cache// /_}"
	region_facts block "$1"
}

block_facts() {
	local signature
	if [[ ! -e $1 ]]; then
		problem block missing 'is not a block device'
	elif [[ ! -b $1 ]]; then
		problem block wrong_kind 'is not a block device'
	elif [[ $(lsblk -nro MOUNTPOINT "$1") == *[![:space:]]* ]]; then
		problem block mounted 'is mounted'
	elif ! signature=$(privileged wipefs --no-act --noheadings -O TYPE "$1"); then
		problem block unreadable 'cannot be read'
	elif [[ -n $signature ]]; then
		problem block holds_data "holds a file system or a partition table (${signature%%$'\n'*})"
	elif ! signature=$(privileged "$RPMABENCH_LIB/rpmabench-pool" "$1" 2>/dev/null); then
		problem block unreadable 'cannot be read'
	elif [[ -n $signature ]]; then
		problem block holds_pool "holds data of the kind $signature"
	else
		fact block.size_bytes "$(lsblk -adnbro SIZE "$1")"
		fact block.model "$(lsblk -adno MODEL "$1")"
		disk_facts "$(sysfs_of block "$1")"
	fi
}
