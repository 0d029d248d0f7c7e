# SPDX-License-Identifier: BSD-3-Clause
# shellcheck shell=bash
# NVMe over RDMA or TCP for one point: the kernel's nvmet on the target, nvme-cli on the initiator.

NVME_NQN=nqn.2026-01.org.rpmabench:subject
NVME_PORT=4420
NVMET_SUBSYSTEM=/sys/kernel/config/nvmet/subsystems/$NVME_NQN
NVMET_PORT=/sys/kernel/config/nvmet/ports/7204
NVMET_HOSTS=/sys/kernel/config/nvmet/hosts
# nvmet knows a host by its name alone. Ours is this and a random UUID, which a stranger cannot know.
NVME_HOST_PREFIX=nqn.2014-08.org.nvmexpress:uuid:
# How many hosts the kernel had turned away before this export.
EARLIER_REFUSALS=0

# Prints the name of each host that the kernel's log says was turned away from our subsystem.
nvmet_refusals() {
	privileged dmesg 2>/dev/null |
		sed -n "s/.*connect by host \(.*\) for subsystem $NVME_NQN not allowed$/\1/p" || true
}

nvmet_mark_strangers() {
	nvmet_refusals | tail -n "+$((EARLIER_REFUSALS + 1))" | sed 's/^/@stranger /' >&2
}

# nvmet_up ADDRESS HOST_ID PATH rdma|tcp: exports a block device or a file, to that host alone.
nvmet_up() {
	local family=ipv4
	[[ $1 != *:* ]] || family=ipv6
	nvmet_down
	EARLIER_REFUSALS=$(nvmet_refusals | wc -l)
	# shellcheck disable=SC2016 # expanded by that shell
	privileged bash -ec '
		modprobe "nvmet_$8"
		[ -d /sys/kernel/config/nvmet ] || mount -t configfs configfs /sys/kernel/config
		mkdir "$2"
		mkdir "$1" "$1/namespaces/1" "$7"
		ln -s "$7" "$1/allowed_hosts/"
		printf %s "$3" >"$1/namespaces/1/device_path"
		echo 1 >"$1/namespaces/1/enable"
		echo "$8" >"$2/addr_trtype"
		echo "$4" >"$2/addr_adrfam"
		echo "$5" >"$2/addr_traddr"
		echo "$6" >"$2/addr_trsvcid"
		ln -s "$1" "$2/subsystems/"' nvmet "$NVMET_SUBSYSTEM" "$NVMET_PORT" "$(readlink -f "$3")" \
		"$family" "$1" "$NVME_PORT" "$NVMET_HOSTS/$NVME_HOST_PREFIX$2" "$4" ||
		die "cannot export $3 over NVMe-oF; it needs root or sudo, the nvmet_$4 module, and a free port $NVME_PORT"
}

# Our port's number may be someone else's; it is ours only while our subsystem exists.
nvmet_down() {
	local host
	[[ -d $NVMET_SUBSYSTEM ]] || return 0
	privileged rm -f "$NVMET_PORT/subsystems/$NVME_NQN"
	for host in "$NVMET_SUBSYSTEM"/allowed_hosts/*; do
		[[ -L $host ]] || continue
		privileged rm "$host"
		privileged rmdir "$NVMET_HOSTS/${host##*/}"
	done
	privileged rmdir "$NVMET_PORT" "$NVMET_SUBSYSTEM/namespaces/1" "$NVMET_SUBSYSTEM" 2>/dev/null
}

# nvme_up ADDRESS HOST_ID rdma|tcp [TOS]: connects, and links ./memory to the new device.
nvme_up() {
	# By default the kernel tries a lost target again for ten minutes, and blocks all I/O meanwhile.
	local path try options=(--ctrl-loss-tmo=0 ${4:+"--tos=$4"})
	options+=("--hostid=$2" "--hostnqn=$NVME_HOST_PREFIX$2")
	if ! privileged modprobe "nvme_$3" ||
		! privileged nvme connect -t "$3" -a "$1" -s "$NVME_PORT" -n "$NVME_NQN" "${options[@]}" >&2; then
		die "cannot connect over NVMe-oF; it needs root or sudo, nvme-cli and the nvme_$3 module;" \
			"over TCP, the target's firewall must also let port $NVME_PORT in"
	fi
	for ((try = 0; try < 200; try++)); do
		for path in /sys/block/nvme*; do
			[[ -b /dev/${path##*/} && $(<"$path/device/subsysnqn") == "$NVME_NQN" ]] || continue
			[[ -w /dev/${path##*/} ]] || privileged chown "$UID" "/dev/${path##*/}"
			ln -s "/dev/${path##*/}" memory
			return
		done
		sleep 0.05
	done
	die "the NVMe-oF device did not appear; see dmesg"
}

nvme_down() {
	privileged nvme disconnect -n "$NVME_NQN" >/dev/null
}
