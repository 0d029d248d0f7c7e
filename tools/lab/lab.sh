# SPDX-License-Identifier: BSD-3-Clause
# shellcheck shell=bash
# The virtual pair: starts, reaches and stops the guests of the lab named by RPMABENCH_LAB.

# shellcheck source=lab/image.sh
source "$RPMABENCH_HOME/tools/lab/image.sh"
# shellcheck source=lab/iwarp.sh
source "$RPMABENCH_HOME/tools/lab/iwarp.sh"
# shellcheck source=lab/forgetful.sh
source "$RPMABENCH_HOME/tools/lab/forgetful.sh"
# shellcheck source=lab/qemu.sh
source "$RPMABENCH_HOME/tools/lab/qemu.sh"

declare -gA LAB_ADDRESS=([target]=192.0.2.1 [initiator]=192.0.2.2 [initiator2]=192.0.2.3
	[target2]=192.0.2.4 [target3]=192.0.2.5)
# The exit status when the QEMU for a cache that forgets cannot be had.
LAB_CANNOT_FORGET=3
LAB_DISK_BYTES=$((1 << 30))
LAB_SSH_PORTS=6
LAB_BOOT_LIMIT_S=180

# Sets LAB_DIR, which all other functions work on.
lab_select() {
	local runtime
	export RPMABENCH_LAB=${RPMABENCH_LAB:-default}
	[[ $RPMABENCH_LAB =~ ^[A-Za-z0-9_-]{1,24}$ ]] ||
		refuse "'$RPMABENCH_LAB' is no lab name; use up to 24 letters, digits, - or _"
	runtime=$(private_dir) || exit
	[[ $runtime =~ ^/[A-Za-z0-9_./-]{1,50}$ ]] ||
		refuse "'$runtime' cannot hold sockets; set RPMABENCH_RUNTIME to a short, plain, absolute path"
	LAB_DIR=$runtime/lab-$RPMABENCH_LAB
	lab_list_hosts
}

lab_list_hosts() {
	local number targets=1
	if [[ -e $LAB_DIR/targets ]]; then targets=$(<"$LAB_DIR/targets"); fi
	LAB_HOSTS=(target initiator)
	if [[ -e $LAB_DIR/two-initiators ]]; then LAB_HOSTS+=(initiator2); fi
	for ((number = 2; number <= targets; number++)); do
		LAB_HOSTS+=("target$number")
	done
}

# Prints the process id of a guest, a disk or the switch, if that process is still this lab's.
guest_pid() {
	local pid
	read -r pid 2>/dev/null <"$LAB_DIR/$1.pid" &&
		grep -qszF "$LAB_DIR/$1.pid" "/proc/$pid/cmdline" && echo "$pid"
}

lab_is_up() {
	local host
	for host in "${LAB_HOSTS[@]}"; do
		guest_pid "$host" >/dev/null && [[ -e $LAB_DIR/share/$host.ready ]] || return 1
	done
}

write_ssh_setup() {
	local share=$LAB_DIR/share
	ssh-keygen -q -t ed25519 -N '' -C lab -f "$LAB_DIR/key"
	cp "$LAB_DIR/key.pub" "$share/authorized_keys"
	dropbearkey -t ed25519 -f "$share/host_key" 2>/dev/null |
		sed -n 's/^ssh-ed25519/* &/p' >"$LAB_DIR/known_hosts"
	install -m 700 "$RPMABENCH_HOME/tools/lab/connect" "$LAB_DIR/connect"
	cat >"$LAB_DIR/ssh_config" <<-END
		User root
		IdentityFile $LAB_DIR/key
		IdentitiesOnly yes
		UserKnownHostsFile $LAB_DIR/known_hosts
		BatchMode yes
		LogLevel ERROR
		KexAlgorithms curve25519-sha256
		ProxyCommand bash $LAB_DIR/connect $LAB_DIR %h
		ControlMaster auto
		ControlPath $LAB_DIR/%h.ssh
		ControlPersist yes
	END
}

# Two guests share a cable. More need a switch, which must outlive the cut of any of them.
lab_has_switch() {
	((${#LAB_HOSTS[@]} > 2))
}

switch_start() {
	local options
	mapfile -t options < <(switch_options)
	rm -f "$LAB_DIR"/switch-*.link
	detached "$(qemu_program switch)" "${options[@]}" 2>"$LAB_DIR/switch.log" ||
		die "QEMU did not start: $(<"$LAB_DIR/switch.log")"
}

# disk_start TARGET: the disk holds each write in a cache until a flush, and a cut loses that cache.
disk_start() {
	process_kill "$1-disk"
	rm -f "$LAB_DIR/$1.nbd"
	truncate -s "$LAB_DISK_BYTES" "$LAB_DIR/$1.disk.img"
	TMPDIR=$LAB_DIR detached nbdkit --unix "$LAB_DIR/$1.nbd" --pidfile "$LAB_DIR/$1-disk.pid" --filter=cache \
		file "$LAB_DIR/$1.disk.img" cache=writeback cache-min-block-size=4K 2>"$LAB_DIR/$1.log" ||
		die "nbdkit did not start: $(<"$LAB_DIR/$1.log")"
}

guest_start() {
	local host=$1 port options accel accelerators=("$(accelerator)" tcg)
	rm -f "$LAB_DIR/share/$host.ready" "$LAB_DIR/$host.ssh"
	# The last words of every earlier boot are kept.
	if [[ -e $LAB_DIR/$host.console ]]; then
		cat "$LAB_DIR/$host.console" >>"$LAB_DIR/$host.earlier-consoles"
	fi
	echo boot >>"$LAB_DIR/$host.history"
	for ((port = 1; port <= LAB_SSH_PORTS; port++)); do
		: >"$LAB_DIR/$host.port$port.lock"
	done
	if [[ $host == target* ]]; then
		truncate -s $((NVDIMM_BYTES + NVDIMM_LABEL_BYTES)) "$LAB_DIR/$host".{devdax,fsdax}.img
		disk_start "$host"
	fi
	mapfile -t options < <(guest_options "$host")
	if guest_forgets "$host"; then accelerators=(tcg); fi
	for accel in "${accelerators[@]}"; do
		rm -f "$LAB_DIR/$host.link"
		if detached "$(qemu_program "$host")" -accel "$accel" "${options[@]}" 2>"$LAB_DIR/$host.log"; then
			if [[ $host == target ]]; then echo "$accel" >"$LAB_DIR/accelerator"; fi
			return
		fi
	done
	if guest_forgets "$host"; then cannot_forget "its QEMU did not start: $(<"$LAB_DIR/$host.log")"; fi
	die "QEMU did not start: $(<"$LAB_DIR/$host.log")"
}

cannot_forget() {
	say "rpmabench: the lab cannot have a cache that forgets here: $1"
	exit "$LAB_CANNOT_FORGET"
}

# Fetches and builds what a cache that forgets needs. Prints the plugin, which is in its QEMU's folder.
forgetful_parts() {
	local qemu
	qemu=$(forgetful_qemu) || cannot_forget "QEMU 11.1 could not be fetched from trixie-backports"
	forgetful_plugin "$qemu" || cannot_forget "its QEMU plugin did not build"
}

# Runs a command that outlives us, without the locks and pipes that we hold.
detached() (
	local fd
	for fd in /proc/"$BASHPID"/fd/*; do
		fd=${fd##*/}
		((fd < 3)) || exec {fd}>&-
	done
	exec "$@" </dev/null >/dev/null
)

guest_wait() {
	local host=$1 limit=$((SECONDS + LAB_BOOT_LIMIT_S))
	until [[ -e $LAB_DIR/share/$host.ready ]]; do
		if ! guest_pid "$host" >/dev/null || ((SECONDS > limit)); then
			tail -n 30 "$LAB_DIR/$host.console" >&2
			die "the lab's $host did not boot; its console is above"
		fi
		sleep 0.1
	done
	detached setsid ssh -F "$LAB_DIR/ssh_config" "$host" true 2>"$LAB_DIR/$host.log" ||
		die "cannot ssh to the lab's $host: $(<"$LAB_DIR/$host.log")"
}

process_kill() {
	local pid
	pid=$(guest_pid "$1") || return 0
	kill -KILL "$pid" 2>/dev/null || true
	while guest_pid "$1" >/dev/null; do sleep 0.02; done
}

# Ends a guest with no warning, as a power cut does.
guest_kill() {
	if guest_pid "$1" >/dev/null; then echo cut >>"$LAB_DIR/$1.history"; fi
	process_kill "$1"
	process_kill "$1-disk"
	rm -f "$LAB_DIR/share/$1.ready"
}

# lab_create FEATURE[=VALUE]...: each feature becomes a file of its name, which holds its value.
lab_create() {
	local kernel initramfs qemu='' plugin feature
	local -A features=()
	for feature; do
		features[${feature%%=*}]=
		if [[ $feature == *=* ]]; then features[${feature%%=*}]=${feature#*=}; fi
	done
	if [[ -v features[forgetful] ]]; then
		plugin=$(forgetful_parts) || exit
		qemu=${plugin%/*}
	fi
	if ! system_qemu_fits; then
		features['old-system-qemu']=
		qemu=$(forgetful_qemu) || die "the lab needs QEMU 7.2 or later, and could not fetch one"
	fi
	if [[ -v features[iwarp] ]]; then
		kernel=$(iwarp_kernel) || exit
	else
		kernel=$(choose_kernel) || exit
	fi
	initramfs=$(lab_initramfs "$kernel") || exit
	mkdir -m 700 "$LAB_DIR" "$LAB_DIR/share"
	for feature in "${!features[@]}"; do
		printf '%s' "${features[$feature]}" >"$LAB_DIR/$feature"
	done
	if [[ -n $qemu ]]; then ln -s "$qemu" "$LAB_DIR/qemu"; fi
	if [[ -v features[forgetful] ]]; then ln -s "$plugin" "$LAB_DIR/forgetful.so"; fi
	ln -s "$kernel" "$LAB_DIR/kernel"
	ln -s "$initramfs" "$LAB_DIR/initramfs"
	cp "$RPMABENCH_HOME/tools/lab/guest.sh" "$LAB_DIR/share/"
	printf '%s\0' "$RPMABENCH_HOME" "${RPMABENCH_LIB:?}" "$RPMABENCH_BIN" "$RPMABENCH_CACHE" "$PWD" \
		>"$LAB_DIR/share/visible"
	printf '%s' "$LAB_DIR/share" >"$LAB_DIR/share/path"
	printf '%s' "$kernel" >"$LAB_DIR/share/kernel"
	write_ssh_setup
}

# Ends the lab once the given process is gone, however it went.
lab_tie_to() {
	# shellcheck disable=SC2016 # expanded by the watcher
	detached setsid -f bash -c '
		while [[ -e $2/owner-$1 ]] && read -r _ _ state _ <"/proc/$1/stat" && [[ $state != Z ]]; do
			sleep 0.5
		done
		[[ ! -e $2/owner-$1 ]] || exec "$3" lab down' watcher "$1" "$LAB_DIR" \
		"$RPMABENCH_BIN/rpmabench" 2>/dev/null
}

# lab_up [numa] [cpuless-node] [two-initiators] [iwarp] [targets=N] [forgetful[=SEED]] [root=FOLDER]:
# boots the guests that are not running. Until lab_keep is called, a new lab lives only as long as this process.
# shellcheck disable=SC2120 # the features are optional
lab_up() {
	local host lock
	[[ $(uname -m) == x86_64 ]] || die "the lab runs the host's own programs, and needs an x86-64 host"
	need_programs qemu-system-x86_64:qemu-system-x86 busybox:busybox-static cpio:cpio modprobe:kmod \
		rdma:iproute2 ndctl:ndctl mkfs.ext4:e2fsprogs dropbear:dropbear-bin socat:socat \
		ssh:openssh-client xz:xz-utils nbdkit:nbdkit
	exec {lock}<"${LAB_DIR%/*}"
	flock "$lock"
	if [[ ! -e $LAB_DIR/ssh_config ]]; then
		rm -rf "$LAB_DIR"
		lab_create "$@"
		: >"$LAB_DIR/owner-$$"
		lab_tie_to $$
	fi
	lab_list_hosts
	if lab_has_switch; then guest_pid switch >/dev/null || switch_start; fi
	for host in "${LAB_HOSTS[@]}"; do
		guest_pid "$host" >/dev/null || guest_start "$host"
	done
	exec {lock}<&-
	for host in "${LAB_HOSTS[@]}"; do
		guest_wait "$host"
	done
}

lab_keep() {
	rm -f "$LAB_DIR/owner-$$"
}

lab_down() {
	local host
	for host in "${LAB_HOSTS[@]}" switch; do
		guest_kill "$host"
	done
	rm -rf "$LAB_DIR"
}

# Stops the lab if this process made it.
lab_release() {
	[[ ! -e $LAB_DIR/owner-$$ ]] || lab_down
}

# lab_exec HOST COMMAND...: runs in the caller's folder if the guest has it.
lab_exec() {
	local host=$1
	shift
	ssh -F "$LAB_DIR/ssh_config" "$host" "cd $(quote "$PWD") 2>/dev/null
		PATH=$(quote "$RPMABENCH_BIN"):/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin
		exec $(quote "$@")"
}
