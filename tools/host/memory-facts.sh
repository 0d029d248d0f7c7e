# SPDX-License-Identifier: BSD-3-Clause
# shellcheck shell=bash
# The facts of what a target offers: a Device DAX, a File System DAX, a disk, a block device.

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

# check_folder KIND FOLDER: fails, and says why, unless a run can put its file there.
check_folder() {
	if [[ ! -d $2 ]]; then
		problem "$1" missing 'is not a writable folder'
	elif [[ ! -w $2 ]]; then
		problem "$1" not_writable 'is not a writable folder'
	else
		return 0
	fi
	return 1
}

# check_region_files KIND FOLDER: a run overwrites and then deletes them.
check_region_files() {
	local file
	for file in "$2/$REGION_FILE"*; do
		if [[ -f $file && $(rpmabench-pool "$file" 2>/dev/null) == rpmabench-log ]]; then
			problem "$1" holds_pool "has an application's log in ${file##*/}, which a run overwrites"
			return
		fi
	done
}

# mount_of FOLDER: of several mounts in one place, the last is on top.
mount_of() {
	findmnt -nb -o MAJ:MIN,AVAIL,OPTIONS,FSTYPE,SOURCE -T "$1" | tail -n 1
}

has_dax() {
	[[ ,$1, =~ ,dax(=always)?, ]]
}

fsdax_facts() {
	local number available options
	check_folder fsdax "$1" || return 0
	read -r number available options _ < <(mount_of "$1")
	if has_dax "$options"; then
		check_region_files fsdax "$1"
	else
		problem fsdax not_dax 'is not mounted with dax'
	fi
	fact fsdax.size_bytes "$available"
	region_facts fsdax "$SYSROOT/sys/dev/block/$number"
}

# Prints the sysfs folder of a whole disk, given its own or a partition's.
whole_disk() {
	local path
	path=$(readlink -f "$1")
	if [[ -e $path/partition ]]; then path=${path%/*}; fi
	echo "$path"
}

# drives_under SYSFS_PATH: prints the folder of each drive under any RAID or logical volume.
drives_under() {
	local disk lower lowers
	disk=$(whole_disk "$1")
	lowers=("$disk"/slaves/*)
	if [[ ! -e ${lowers[0]} ]]; then
		echo "$disk"
		return
	fi
	for lower in "${lowers[@]}"; do drives_under "$lower"; done
}

is_ram_file_system() {
	[[ $1 == @(tmpfs|ramfs|devtmpfs|hugetlbfs) ]]
}

# is_ram_drive FOLDER: whether it keeps its data in RAM, or nowhere.
is_ram_drive() {
	local file
	if read -r file 2>/dev/null <"$1/loop/backing_file"; then
		is_ram_file_system "$(stat -fc %T "$file" 2>/dev/null)"
	else
		[[ ${1##*/} =~ ^(ram|zram|nullb)[0-9]+$ ]] || file_matches "$1/device/model" 'scsi_debug*'
	fi
}

# drive_facts KIND SYSFS_PATH: the write cache and forced unit access (FUA) are as it claims them.
drive_facts() {
	local drive volatile=no model models='' queue
	for drive in $(drives_under "$2"); do
		if is_ram_drive "$drive"; then volatile=yes; fi
		model=$(first_line "$drive/device/model")
		contains "$models" "$model" || models+=${models:+, }$model
	done
	fact "$1.volatile" "$volatile"
	fact "$1.model" "$models"
	queue=$(whole_disk "$2")/queue
	fact "$1.write_cache" "$(first_line "$queue/write_cache" | tr ' ' _)"
	file_fact "$1.fua" "$queue/fua"
	file_fact "$1.block_bytes" "$queue/logical_block_size"
}

disk_facts() {
	local number available options type source
	check_folder disk "$1" || return 0
	read -r number available options type source < <(mount_of "$1")
	if has_dax "$options"; then
		problem disk wrong_kind 'is mounted with dax, so the pair file must call it fsdax'
	else
		check_region_files disk "$1"
	fi
	fact disk.size_bytes "$available"
	fact disk.file_system "$type"
	match_fact disk.unsafe_option ',(nobarrier|barrier=0|volatile|fsync=volatile),' ",$options,"
	# Btrfs has a number of its own, and puts its subvolume after its device.
	source=${source%%\[*}
	if is_ram_file_system "$type"; then
		fact disk.volatile yes
	elif [[ -e $SYSROOT/sys/dev/block/$number ]]; then
		drive_facts disk "$SYSROOT/sys/dev/block/$number"
	elif [[ -b $source ]]; then
		drive_facts disk "$(sysfs_of block "$source")"
	fi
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
		drive_facts block "$(sysfs_of block "$1")"
		region_facts block "$(sysfs_of block "$1")"
	fi
}
