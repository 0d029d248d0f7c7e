#!/bin/bash
# SPDX-License-Identifier: BSD-3-Clause
# Brings a guest up: the RDMA link, a target's PMem and disk, and ssh on the serial ports.
set -eu
export PATH=/usr/sbin:/usr/bin:/sbin:/bin
: "${role:?}" "${address:?}" "${provider:?}" # from the kernel's command line

mount_system() {
	mkdir -p /proc /sys /dev /run /tmp /mnt
	mount -t proc proc /proc
	mount -t sysfs sys /sys
	mount -t devtmpfs dev /dev
	mkdir -p /dev/pts /dev/shm /run/home/.ssh
	mount -t devpts pts /dev/pts
	ln -s /proc/self/fd /dev/fd
	ln -s fd/0 /dev/stdin
	ln -s fd/1 /dev/stdout
	ln -s fd/2 /dev/stderr
	mount -t configfs configfs /sys/kernel/config
	chmod 1777 /tmp /dev/shm
	echo "$role" >/proc/sys/kernel/hostname
	echo 'root:x:0:0::/run/home:/bin/sh' >/run/passwd
	mount --bind /run/passwd /etc/passwd
}

# The product and the shared folder keep their host paths, even under the guest's own /tmp.
mount_product() {
	local path
	while IFS= read -r -d '' path; do
		[[ -e $path ]] || { mkdir -p "$path" && mount --bind "/host$path" "$path"; }
	done </lab/visible
	path=$(</lab/path)
	mkdir -p "$path"
	mount --bind /lab "$path"
}

# Makes modprobe find the lab kernel's modules, such as sch_netem and nvme_rdma.
redirect_modprobe() {
	cp /bin/kmod /run/kmod
	# shellcheck disable=SC2016 # expanded by the wrapper
	printf '#!/bin/bash\nMODPROBE_OPTIONS="-d /run/kernel" exec -a "${0##*/}" /run/kmod "$@"\n' \
		>/run/kmod-wrapper
	chmod +x /run/kmod-wrapper
	ln -s "$(</lab/kernel)" /run/kernel
	mount --bind /run/kmod-wrapper /bin/kmod
}

start_link() {
	ip -batch - <<-END
		link set lo up
		link set eth0 mtu 4200 up
		address add $address/24 dev eth0
	END
	rdma link add "${provider}0" type "$provider" netdev eth0
}

wait_for() {
	local try
	for ((try = 0; try < 300; try++)); do
		! compgen -G "$1" >/dev/null || return 0
		sleep 0.1
	done
	echo "$1 did not appear"
	return 1
}

# After a power cut the namespaces and the file systems are already there, and must be kept.
start_memory() {
	wait_for /dev/nvme0n1
	wait_for /sys/bus/nd/devices/namespace1.0
	if [[ ! -e /lab/$role.formatted ]]; then
		ndctl create-namespace -f -e namespace0.0 -m devdax --map=mem >/dev/null
		ndctl create-namespace -f -e namespace1.0 -m fsdax --map=mem >/dev/null
		wait_for /dev/pmem1
		mkfs.ext4 -q -b 4096 -m 0 -N 1024 -J size=4 -E nodiscard /dev/pmem1
		mkfs.ext4 -q -b 4096 -m 0 -N 1024 -J size=16 -E nodiscard,lazy_itable_init=0 /dev/nvme0n1
		: >"/lab/$role.formatted"
	fi
	wait_for /dev/dax0.0
	wait_for /dev/pmem1
	mkdir /mnt/pmem /mnt/disk
	mount /dev/nvme0n1 /mnt/disk
	mount -o dax /dev/pmem1 /mnt/pmem
}

# A port carries one connection at a time. Its first write blocks until the host connects.
start_ssh() {
	local port serial
	install -m 600 /lab/authorized_keys /run/home/.ssh/
	dropbear -s -r /lab/host_key -p 127.0.0.1:22 -P /run/dropbear.pid
	for port in /dev/vport*; do
		while :; do
			exec {serial}<>"$port"
			echo 'rpmabench lab' >&"$serial"
			socat -t 0 "FD:$serial" TCP:127.0.0.1:22,nodelay || true
			exec {serial}>&-
		done 2>/dev/null &
	done
}

mount_system
mount_product
redirect_modprobe
ulimit -l unlimited
ulimit -n 65536
start_link
if [[ $role == target* ]]; then start_memory; fi
if [[ -e /lab/at-boot ]]; then bash -e /lab/at-boot; fi
start_ssh
: >"/lab/$role.ready"
wait
