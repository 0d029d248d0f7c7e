# SPDX-License-Identifier: BSD-3-Clause
# shellcheck shell=bash
# DDIO for one PCIe root port, on the only CPUs where it is documented: Skylake-SP and Cascade Lake.
#
# DDIO is off when both of these are clear (Xeon Scalable datasheet, volume 2):
#   perfctrlsts_0 (0x180) bit 7, Use_Allocating_Flow_Wr
#   perfctrlsts_0 (0x180) bit 3, NoSnoopOpWrEn
# A write that carries a TLP processing hint (TPH) can still go to the cache, unless this is set:
#   perfctrlsts_1 (0x184) bit 9, TPHDIS
# Intel's ddio.sh means to set that bit but sets bit 8, so its ports are off with the hints on.

# Prints the root port above an RDMA device, if the CPU and the port are ones that we know.
ddio_port() {
	local path port
	grep -qE '^vendor_id\s*: GenuineIntel$' "$SYSROOT/proc/cpuinfo" &&
		grep -qE '^cpu family\s*: 6$' "$SYSROOT/proc/cpuinfo" &&
		grep -qE '^model\s*: 85$' "$SYSROOT/proc/cpuinfo" || return
	path=$(readlink -e "$SYSROOT/sys/class/infiniband/$1/device") || return
	[[ $path =~ /pci[0-9a-f:]+/([0-9a-f:.]+)/ ]] || return
	port=${BASH_REMATCH[1]}
	path=$SYSROOT/sys/bus/pci/devices/$port
	grep -qsx 0x8086 "$path/vendor" && grep -qsx '0x203[0-3]' "$path/device" && echo "$port"
}

pci() {
	privileged setpci -A linux-sysfs -O "sysfs.path=$SYSROOT/sys/bus/pci" -s "$@"
}

# Prints both registers on one line.
ddio_registers() {
	local values
	values=$(pci "$1" 180.l 184.l) && echo "${values/$'\n'/ }"
}

# ddio_read DEVICE: prints the state of DDIO and of the hints, each on or off. Fails if it is unknown.
ddio_read() {
	local port first second ddio=off hints=on
	port=$(ddio_port "$1") || return
	read -r first second < <(ddio_registers "$port" 2>/dev/null) || return
	[[ $first != ffffffff ]] || return
	if ((0x$first & 0x88)); then ddio=on; fi
	if ((0x$second & 0x200)); then hints=off; fi
	echo "$ddio $hints"
}

# Under Secure Boot, the kernel lets root read a port's registers, but not write them.
is_locked_down() {
	grep -qsE '\[(integrity|confidentiality)\]' "$SYSROOT/sys/kernel/security/lockdown"
}

ddio_facts() {
	local state
	if ! state=$(ddio_read "$1"); then
		fact ddio unknown
		fact ddio_switchable no
		return
	fi
	fact ddio "${state% *}"
	fact ddio_tph "${state#* }"
	if is_locked_down; then fact ddio_switchable no; else fact ddio_switchable yes; fi
}

ddio_switch() {
	local port
	port=$(ddio_port "$1") || die "cannot switch DDIO on this CPU; set it in the BIOS"
	if is_locked_down; then
		die "cannot switch DDIO while the kernel is locked down; turn Secure Boot off, or set DDIO in the BIOS"
	fi
	case $2 in
	on) pci "$port" 180.l=80:88 184.l=0:200 ;;
	off) pci "$port" 180.l=0:88 184.l=200:200 ;;
	esac
	[[ $(ddio_read "$1") == "$2 $2" ]] || die "DDIO of root port $port did not switch $2; set it in the BIOS"
}

# ddio_restore PORT FIRST SECOND: puts back the bits that ddio_switch changes.
ddio_restore() {
	is_locked_down || pci "$1" "180.l=$2:88" "184.l=$3:200"
}
