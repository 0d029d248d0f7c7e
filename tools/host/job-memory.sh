# SPDX-License-Identifier: BSD-3-Clause
# shellcheck shell=bash
# The memory that a job works on.
#
#   memory        a path that fio reaches through the link ./memory, if it would misread it
#   fill_bytes    writes this much of that file first
#   fabric        target or initiator: sets up NVMe-oF, from address, host_id, export, size_bytes and tos
#   trtype        tcp, if NVMe-oF is not to go over RDMA

source "$RPMABENCH_HOME/tools/host/fabric.sh"

# fill_file PATH BYTES: gives a file its blocks, so that no write has to.
fill_file() {
	local mib=$((1 << 20))
	[[ -b $1 ]] || dd if=/dev/zero of="$1" bs=$mib count=$((($2 + mib - 1) / mib)) conv=notrunc,fsync status=none
}

prepare_memory() {
	local trtype=${given[trtype]:-rdma}
	if [[ -n ${given[memory]:-} ]]; then ln -s "${given[memory]}" memory; fi
	if [[ ${given[memory]:-} == */"$REGION_FILE" ]]; then (umask 077 && : >>memory); fi
	if [[ -n ${given[fill_bytes]:-} ]]; then fill_file memory "${given[fill_bytes]}"; fi
	case ${given[fabric]:-} in
	target)
		fill_file "${given[export]}" "${given[size_bytes]}"
		nvmet_up "${given[address]}" "${given[host_id]}" "${given[export]}" "$trtype"
		mark ready
		;;
	initiator) nvme_up "${given[address]}" "${given[host_id]}" "$trtype" "${given[tos]:-}" ;;
	esac
}

# No signal ends a process that waits for a device, so this comes before any wait for the job.
disconnect_memory() {
	if [[ ${given[fabric]:-} == initiator ]]; then nvme_down; fi
}

withdraw_memory() {
	if [[ ${given[fabric]:-} == target ]]; then
		nvmet_mark_strangers
		nvmet_down
	fi
}
