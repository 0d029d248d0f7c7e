# SPDX-License-Identifier: BSD-3-Clause
# shellcheck shell=bash
# The facts of the RDMA link: its interface, device, port and GID.

# find_interface ROLE TARGET_ADDRESS: prints this host's interface and its address on the link.
# The target owns the address; an initiator has a route to it.
find_interface() {
	local address=$2 route interface
	if [[ $1 == initiator* ]]; then
		route=$(ip -o route get "$address" 2>/dev/null) || return
		[[ $route =~ \ dev\ ([^ ]+) ]] || return
		interface=${BASH_REMATCH[1]}
		if [[ $route =~ \ src\ ([^ ]+) ]]; then address=${BASH_REMATCH[1]}; fi
		# With both roles on one host, the route is by lo, and RDMA goes by the address's owner.
		if [[ $interface != lo ]]; then
			echo "$interface $address"
			return
		fi
	fi
	[[ $(ip -o address show to "$address" 2>/dev/null) =~ ^[0-9]+:\ ([^ ]+) ]] &&
		echo "${BASH_REMATCH[1]} $address"
}

# source_facts ADDRESS,...: the addresses from which an initiator reaches these targets.
source_facts() {
	local target source sources=''
	for target in ${1//,/ }; do
		read -r _ source < <(find_interface initiator "$target") || continue
		contains "$sources " " $source " || sources+=" $source"
	done
	fact source_addresses "${sources# }"
}

# Prints an interface and all under it, such as a VLAN's bond and its members, the active one first.
interface_stack() {
	local folder=$SYSROOT/sys/class/net/$1 lower
	echo "$1"
	if read -r lower 2>/dev/null <"$folder/bonding/active_slave" && [[ -n $lower ]]; then
		interface_stack "$lower"
	fi
	for lower in "$folder"/lower_*; do
		if [[ -e $lower ]]; then interface_stack "${lower##*/lower_}"; fi
	done
}

# Prints the GID that RoCE gives an IP address, spelled as in sysfs.
gid_of_address() {
	local parts head tail groups=() text
	if [[ $1 != *:* ]]; then
		IFS=. read -ra parts <<<"$1"
		printf '0000:0000:0000:0000:0000:ffff:%02x%02x:%02x%02x\n' "${parts[@]}"
		return
	fi
	IFS=: read -ra head <<<"${1%::*}"
	tail=()
	if [[ $1 == *::* ]]; then IFS=: read -ra tail <<<"${1#*::}"; fi
	groups=("${head[@]}")
	while ((${#groups[@]} + ${#tail[@]} < 8)); do groups+=(0); done
	groups+=("${tail[@]}")
	printf -v text '%04x:' "${groups[@]/#/0x}"
	echo "${text%:}"
}

# gid_entries INTERFACE PORT_FOLDER...: prints the file of each GID that is tied to the interface.
# A table has up to 1024 entries, and the empty ones cannot be read.
gid_entries() {
	local interface=$1
	shift
	grep -rsxlF -- "$interface" "${@/%//gid_attrs/ndevs}" || true
}

# port_of_interface INTERFACE: for InfiniBand and iWARP, which need not tie a GID to an interface.
port_of_interface() {
	local device ports number
	for device in "$SYSROOT"/sys/class/infiniband/*; do
		[[ -e $device/device/net/$1 ]] || continue
		ports=("$device"/ports/*)
		if ((${#ports[@]} == 1)); then
			echo "${device##*/} ${ports[0]##*/}"
		else
			read -r number 2>/dev/null <"$SYSROOT/sys/class/net/$1/dev_port" || number=0
			echo "${device##*/} $((number + 1))"
		fi
		return
	done
	return 1
}

# port_from_sysfs INTERFACE: prints its device and port, where RDMA CM cannot be asked.
port_from_sysfs() {
	local interface
	for interface in $(interface_stack "$1"); do
		if [[ $(gid_entries "$interface" "$SYSROOT"/sys/class/infiniband/*/ports/*) =~ /infiniband/([^/]+)/ports/([0-9]+)/ ]]; then
			echo "${BASH_REMATCH[1]} ${BASH_REMATCH[2]}"
			return
		fi
		if port_of_interface "$interface"; then return; fi
	done
	return 1
}

# transport_of DEVICE_FOLDER PORT_FOLDER
transport_of() {
	if file_matches "$1/node_type" '*RNIC*'; then
		echo iwarp
	elif file_matches "$2/link_layer" InfiniBand; then
		echo ib
	else
		echo roce
	fi
}

is_software_rdma() {
	[[ -e $1/parent ]] || file_matches "$1/node_desc" 'Software iWARP*'
}

# cm_default DEVICE PORT NAME: prints one of RDMA CM's defaults. configfs shows them only while a
# folder of the device's name exists; making and removing that changes none.
cm_default() {
	local folder=$SYSROOT/sys/kernel/config/rdma_cm/$1 value
	if [[ -d $folder ]]; then
		read -r value 2>/dev/null <"$folder/ports/$2/$3" && echo "$value"
	elif [[ -d ${folder%/*} ]]; then
		# shellcheck disable=SC2016 # expanded by that shell
		privileged sh -c 'mkdir "$1" && { read -r value <"$1/$2"; rmdir "$1"; echo "$value"; }' \
			sh "$folder" "ports/$2/$3" 2>/dev/null
	fi
}

# roce_gid_facts PORT_FOLDER INTERFACE GID MODE: a GID has an entry for each version of RoCE.
# RDMA CM takes the one of its default mode, which is the newest unless someone has set it.
roce_gid_facts() {
	local port=$1 gid=$3 mode=$4 entry type newest='' index=''
	for entry in $(gid_entries "$2" "$port"); do
		read -r type 2>/dev/null <"$port/gid_attrs/types/${entry##*/}" || continue
		if [[ $newest != *v2 ]]; then newest=$type; fi
		file_matches "$port/gids/${entry##*/}" "$gid" || continue
		if [[ -z $index || $type == "${mode:-RoCE v2}" ]]; then index=${entry##*/}; fi
	done
	fact gid_type "${newest:-none}"
	fact gid_index "$index"
	if [[ -n $index ]]; then fact gid "$gid"; fi
}

# other_gid_facts PORT_FOLDER [GID]: InfiniBand and iWARP use the first, unless RDMA CM names another.
other_gid_facts() {
	local file=$1/gids/0
	fact gid_type none
	if [[ -n $2 ]] && ! file_matches "$file" "$2"; then
		read -r file < <(grep -rsxlF -- "$2" "$1/gids") || file=$1/gids/0
	fi
	file_fact gid "$file"
	if [[ -e $file ]]; then fact gid_index "${file##*/}"; fi
}

# speed_fact KEY INTERFACE...: of the fastest. The kernel says -1 for one that is down.
speed_fact() {
	local interface speed fastest=0
	for interface in "${@:2}"; do
		speed=$(first_line "$SYSROOT/sys/class/net/$interface/speed")
		if ((speed > fastest)); then fastest=$speed; fi
	done
	if ((fastest)); then fact "$1" "$fastest"; fi
}

# A VLAN has the speed of what is under it, and a bond the sum of its members'.
speed_facts() {
	local interface members
	speed_fact link_speed_mbit_s "$1"
	for interface in $(interface_stack "$1"); do
		if read -ra members 2>/dev/null <"$SYSROOT/sys/class/net/$interface/bonding/slaves"; then
			speed_fact bond_member_speed_mbit_s "${members[@]}"
			return
		fi
	done
}

# device_facts DEVICE PORT TRANSPORT
device_facts() {
	local device=$SYSROOT/sys/class/infiniband/$1 info
	file_fact link_layer "$device/ports/$2/link_layer"
	file_fact link_state "$device/ports/$2/state"
	file_fact link_rate "$device/ports/$2/rate"
	file_fact firmware "$device/fw_ver"
	flag_fact software_rdma is_software_rdma "$device"
	if is_software_rdma "$device"; then
		fact nic 'software RDMA'
		if [[ $3 == iwarp ]]; then driver_facts siw; else driver_facts rxe; fi
		file_fact nic_numa_node "$device/device/numa_node"
	else
		card_facts "$device" "$3"
	fi
	if info=$(ibv_devinfo -v -d "$1" -i "$2" 2>/dev/null); then
		match_fact rdma_mtu 'active_mtu:[^0-9]*([0-9]+)' "$info"
		match_fact max_qp_init_rd_atom 'max_qp_init_rd_atom:[[:space:]]*([0-9]+)' "$info"
		match_fact max_qp_rd_atom 'max_qp_rd_atom:[[:space:]]*([0-9]+)' "$info"
		flag_fact on_demand_paging contains "$info" ODP_SUPPORT
	fi
}

# link_facts ROLE TARGET_ADDRESS
link_facts() {
	local interface address device port gid='' folder transport mode
	read -r interface address < <(find_interface "$1" "$2") || return 0
	fact interface "$interface"
	fact local_address "$address"
	file_fact mtu "$SYSROOT/sys/class/net/$interface/mtu"
	speed_facts "$interface"
	# RDMA CM knows nothing of a made-up tree.
	if [[ -z $SYSROOT ]] && read -r device port gid < <(rpmabench-locate "$address" 2>/dev/null); then
		fact located_by rdma_cm
	elif read -r device port < <(port_from_sysfs "$interface"); then
		fact located_by sysfs
	else
		return 0
	fi
	folder=$SYSROOT/sys/class/infiniband/$device
	transport=$(transport_of "$folder" "$folder/ports/$port")
	fact device "$device"
	fact port "$port"
	fact transport "$transport"
	if [[ $transport == roce ]]; then
		mode=$(cm_default "$device" "$port" default_roce_mode) || true
		case $mode in
		*v1) fact default_roce_version 1 ;;
		*v2) fact default_roce_version 2 ;;
		esac
		fact default_tos "$(cm_default "$device" "$port" default_roce_tos)"
		# RDMA CM's GID is the same: RoCE makes it from the address.
		roce_gid_facts "$folder/ports/$port" "$interface" "$(gid_of_address "$address")" "$mode"
	else
		other_gid_facts "$folder/ports/$port" "$gid"
	fi
	if [[ $transport != ib ]] && ! is_software_rdma "$folder"; then class_facts "$interface" "$folder" "$port"; fi
	device_facts "$device" "$port" "$transport"
	ddio_facts "$device"
}
