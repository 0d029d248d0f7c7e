# SPDX-License-Identifier: BSD-3-Clause
# shellcheck shell=bash
# QEMU's options for the guests and the switch of the lab in LAB_DIR. Each is printed on a line.

GUEST_MIB=2048
CPULESS_NODE_MIB=512
NVDIMM_BYTES=$((512 << 20))
NVDIMM_LABEL_BYTES=$((2 << 20))
# Where a target's NVDIMMs lie in its physical memory.
declare -gA NVDIMM_ADDRESS=([devdax]=$((4 << 30)) [fsdax]=$(((4 << 30) + NVDIMM_BYTES)))

qemu_options() {
	printf '%s\n' "$@"
}

# /dev/kvm can exist on a CPU that cannot use it.
accelerator() {
	if [[ -r /dev/kvm && -w /dev/kvm ]] && grep -qwE 'vmx|svm' /proc/cpuinfo; then
		echo kvm
	else
		echo tcg
	fi
}

guest_forgets() {
	[[ $1 == target* && -e $LAB_DIR/forgetful ]]
}

# Cables of Unix sockets came with QEMU 7.2.
system_qemu_fits() {
	[[ $(qemu-system-x86_64 -netdev help 2>&1) == *dgram* ]]
}

# qemu_program HOST: the unpacked QEMU also stands in for a system's that is too old.
qemu_program() {
	if guest_forgets "$1" || [[ -e $LAB_DIR/old-system-qemu ]]; then
		echo "$(readlink "$LAB_DIR/qemu")/qemu"
	else
		echo qemu-system-x86_64
	fi
}

# nvdimm_options HOST: their files are sparse.
nvdimm_options() {
	local name size=$((NVDIMM_BYTES + NVDIMM_LABEL_BYTES))
	for name in devdax fsdax; do
		qemu_options -object "memory-backend-file,id=$name,share=on,mem-path=$LAB_DIR/$1.$name.img,size=$size,align=2M" \
			-device "nvdimm,memdev=$name,label-size=$NVDIMM_LABEL_BYTES,addr=${NVDIMM_ADDRESS[$name]}"
	done
}

# forgetful_options HOST: each boot draws other lines from the seed.
forgetful_options() {
	local name seed plugin
	seed=$(<"$LAB_DIR/forgetful")
	plugin=$LAB_DIR/forgetful.so,seed=${seed:-1},boot=$(grep -c boot "$LAB_DIR/$1.history")
	for name in devdax fsdax; do
		plugin+=,nvdimm=${NVDIMM_ADDRESS[$name]}:$NVDIMM_BYTES:$LAB_DIR/$1.$name.img
	done
	qemu_options -plugin "$plugin"
}

# node_options NODE MIB [CPUS]
node_options() {
	qemu_options -object "memory-backend-ram,id=ram$1,size=$2M" \
		-numa "node,nodeid=$1,memdev=ram$1${3:+,cpus=$3}"
}

# Where a machine can have only one CPU, QEMU leaves out its memory barriers, though its devices
# run in another thread. So a guest of one CPU has room for a second.
cpu_options() {
	if [[ $1 == target* && -e $LAB_DIR/numa ]]; then
		qemu_options -smp 4,sockets=2
	else
		qemu_options -smp 1,maxcpus=2
	fi
}

# The nodes share a guest's memory. One with no CPU comes last.
numa_options() {
	local left_mib=$GUEST_MIB last_node=1
	if [[ -e $LAB_DIR/cpuless-node ]]; then left_mib=$((GUEST_MIB - CPULESS_NODE_MIB)); fi
	if [[ -e $LAB_DIR/numa ]]; then
		node_options 0 $((left_mib / 2)) 0-1
		node_options 1 $((left_mib / 2)) 2-3
		last_node=2
	elif [[ -e $LAB_DIR/cpuless-node ]]; then
		node_options 0 "$left_mib" 0-1
	fi
	if [[ -e $LAB_DIR/cpuless-node ]]; then node_options "$last_node" "$CPULESS_NODE_MIB"; fi
}

# cable_options ID MINE THEIRS: one end of a pair of Unix sockets.
cable_options() {
	qemu_options -netdev "dgram,id=$1,local.type=unix,local.path=$LAB_DIR/$2.link,remote.type=unix,remote.path=$LAB_DIR/$3.link"
}

network_options() {
	if lab_has_switch; then
		cable_options link "$1" "switch-$1"
	elif [[ $1 == target ]]; then
		cable_options link target initiator
	else
		cable_options link initiator target
	fi
	qemu_options -device "virtio-net-pci,netdev=link,mac=52:54:00:00:00:0${LAB_ADDRESS[$1]##*.},romfile="
}

# A QEMU with no machine, which only holds a hub.
switch_options() {
	local host
	qemu_options -machine none -nodefaults -display none -pidfile "$LAB_DIR/switch.pid" -daemonize
	for host in "${LAB_HOSTS[@]}"; do
		cable_options "$host" "switch-$host" "$host"
		qemu_options -netdev "hubport,id=hub-$host,hubid=0,netdev=$host"
	done
}

guest_options() {
	local host=$1 port root=/ provider=rxe export=local,security_model=none,multidevs=remap
	if [[ -e $LAB_DIR/root ]]; then root=$(<"$LAB_DIR/root"); fi
	if [[ -e $LAB_DIR/iwarp ]]; then provider=siw; fi
	qemu_options -cpu max -machine q35,nvdimm=on -m "${GUEST_MIB}M,slots=2,maxmem=4G" \
		-nodefaults -display none -no-reboot -kernel "$LAB_DIR/kernel/vmlinuz" -initrd "$LAB_DIR/initramfs" \
		-append "console=ttyS0 quiet panic=-1 mitigations=off tsc=reliable init_on_alloc=0 rodata=off cryptomgr.notests ipv6.autoconf=0 role=$host address=${LAB_ADDRESS[$host]} provider=$provider" \
		-serial "file:$LAB_DIR/$host.console" -pidfile "$LAB_DIR/$host.pid" -daemonize \
		-virtfs "$export,path=${root//,/,,},mount_tag=system,readonly=on" \
		-virtfs "$export,path=/,mount_tag=host,readonly=on" \
		-virtfs "$export,path=$LAB_DIR/share,mount_tag=lab" \
		-device virtio-serial-pci
	cpu_options "$host"
	network_options "$host"
	for ((port = 1; port <= LAB_SSH_PORTS; port++)); do
		qemu_options -chardev "socket,id=port$port,path=$LAB_DIR/$host.port$port,server=on,wait=off" \
			-device "virtserialport,chardev=port$port"
	done
	if [[ $host == target* ]]; then
		nvdimm_options "$host"
		qemu_options -blockdev "nbd,node-name=disk,server.type=unix,server.path=$LAB_DIR/$host.nbd" \
			-device nvme,drive=disk,serial=lab
		numa_options
	fi
	if guest_forgets "$host"; then forgetful_options "$host"; fi
}
