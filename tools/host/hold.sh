# SPDX-License-Identifier: BSD-3-Clause
# shellcheck shell=bash
# Keeps other runs off this host, and undoes our changes to it when the controller is gone.
#
#   lock          takes the machine's lock. Of a run's hosts that are one machine, the first does.
#   fsdax, disk   the folders from which our region is removed at the end
#   ddio_device   the device whose root port's DDIO is restored at the end

# The root port and its two registers as we found them, if we may switch DDIO.
SAVED_DDIO=()

release_host() {
	local folder
	if ((${#SAVED_DDIO[@]})); then ddio_restore "${SAVED_DDIO[@]}"; fi
	for folder in "${given[fsdax]:-}" "${given[disk]:-}"; do
		if [[ -n $folder ]]; then rm -f "$folder/$REGION_FILE"{,.local,.[0-9],.[0-9][0-9]}; fi
	done
}

hold_host() {
	local port registers
	if [[ -n ${given[lock]:-} ]]; then lock host; fi
	at_exit release_host
	if [[ -n ${given[ddio_device]:-} ]] && port=$(ddio_port "${given[ddio_device]}"); then
		registers=$(ddio_registers "$port")
		read -ra SAVED_DDIO <<<"$port $registers"
	fi
	mark ready
	follow_heartbeat true
}
