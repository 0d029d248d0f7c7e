# SPDX-License-Identifier: BSD-3-Clause
# shellcheck shell=bash
# The facts of an RDMA card as a PCI function: its slot, and the order in which it writes to memory.

PCI_ADDRESS='[0-9a-f]{4,}:[0-9a-f]{2}:[0-9a-f]{2}\.[0-7]'

# pcie_link FOLDER current|max: prints GT/s and lanes. Fails if either is unknown.
pcie_link() {
	local speed width
	read -r speed _ 2>/dev/null <"$1/$2_link_speed" || return
	read -r width 2>/dev/null <"$1/$2_link_width" || return
	[[ $speed =~ ^[0-9]+(\.[0-9])?$ ]] && ((width > 0 && width < 255)) && echo "$speed $width"
}

# pcie_link_facts PREFIX "GT_S LANES"
pcie_link_facts() {
	fact "$1speed_gt_s" "${2% *}"
	fact "$1width" "${2#* }"
}

# lane_mbit_s GT_S: the first two generations spend a fifth of their bits on coding.
lane_mbit_s() {
	case $1 in
	2.5) echo 2000 ;;
	5 | 5.0) echo 4000 ;;
	*) echo $((${1%.*} * 1000 * 128 / 130)) ;;
	esac
}

# narrowest_link FUNCTION_FOLDER: prints the slowest link between the function and the CPU.
narrowest_link() {
	local folder=$1 speed width rate least=0 narrowest=''
	while [[ ${folder##*/} =~ ^$PCI_ADDRESS$ ]]; do
		if read -r speed width < <(pcie_link "$folder" current); then
			rate=$(($(lane_mbit_s "$speed") * width))
			if ((least == 0 || rate < least)); then least=$rate narrowest="$speed $width"; fi
		fi
		folder=${folder%/*}
	done
	echo "$narrowest"
}

# pcie_facts FUNCTION_FOLDER
pcie_facts() {
	local control
	pcie_link "$1" current >/dev/null || return 0
	pcie_link_facts pcie. "$(pcie_link "$1" current)"
	pcie_link_facts pcie.max_ "$(pcie_link "$1" max)"
	# A virtual machine's bridges are made up.
	if [[ $HYPERVISOR == @(none|unknown) ]]; then
		pcie_link_facts pcie.narrowest_ "$(narrowest_link "$1")"
	fi
	# The Device Control register, which only root may read.
	if control=$(pci "${1##*/}" CAP_EXP+8.w 2>/dev/null) && [[ $control == [0-9a-e]??? ]]; then
		fact pcie.max_payload_bytes $((128 << (0x$control >> 5 & 7)))
		fact pcie.max_read_request_bytes $((128 << (0x$control >> 12 & 7)))
	fi
}

# nvidia_program config|reg: prints its path. mstflint and NVIDIA's own MFT have the same tools.
nvidia_program() {
	command -v "mst$1" || command -v "mlx$1"
}

# nvidia_tool config|reg ARGUMENTS...: sudo comes last, so that a rule for the tool alone matches.
nvidia_tool() {
	local program sudo=()
	program=$(nvidia_program "$1") || return
	if ((EUID != 0)); then sudo=(sudo -n); fi
	timeout 30 "${sudo[@]}" "$program" "${@:2}" 2>/dev/null
}

# firmware_setting NAME TABLE: prints the number in the column Current, which follows Default.
firmware_setting() {
	local pattern="[[:space:]]$1 +[^ ]+ +[^ ]*\\(([0-9]+)\\)"
	if [[ $2 =~ $pattern ]]; then echo "${BASH_REMATCH[1]}"; fi
}

# adaptive_routing FUNCTION_FOLDER TRANSPORT SETTINGS: prints on or off, or nothing if it is unknown.
adaptive_routing() {
	local pattern='adaptive_routing_forced_en +\| +0x0*([01])' forced=''
	# ConnectX-4 and 4 Lx, and their virtual functions, cannot place data out of order.
	if file_matches "$1/device" '0x101[3-6]'; then
		echo off
		return
	fi
	# On InfiniBand it is the subnet manager's choice, which the host does not show.
	[[ $2 == roce ]] || return 0
	if [[ $(nvidia_tool reg -d "${1##*/}" --reg_name ROCE_ACCL --get) =~ $pattern ]]; then
		forced=${BASH_REMATCH[1]}
	fi
	case $(firmware_setting ROCE_ADAPTIVE_ROUTING_EN "$3")$forced in
	*1*) echo on ;;
	0*) echo off ;;
	esac
}

# ordering_facts FUNCTION_FOLDER TRANSPORT: of a ConnectX card.
ordering_facts() {
	local settings
	fact firmware_tool "$(nvidia_program config)"
	if settings=$(nvidia_tool config -d "${1##*/}" -e query); then
		fact firmware_answers yes
	else
		fact firmware_answers no
	fi
	case $(firmware_setting PCI_WR_ORDERING "$settings") in
	0) fact write_ordering per_region ;;
	1) fact write_ordering relaxed ;;
	esac
	fact adaptive_routing "$(adaptive_routing "$1" "$2" "$settings")"
}

# function_of DEVICE_FOLDER: prints the folder of the PCI function that an RDMA device is part of.
# Other devices can lie between them, such as a ConnectX's subfunction.
function_of() {
	[[ $(readlink -f "$1/device")/ =~ ^(.*/$PCI_ADDRESS)/ ]] && echo "${BASH_REMATCH[1]}"
}

# rdma_driver PCI_DRIVER: sysfs names only the latter.
rdma_driver() {
	case $1 in
	mlx5_core) echo mlx5 ;;
	mlx4_core) echo mlx4 ;;
	ice | i40e | iavf | idpf) echo irdma ;;
	bnxt_en) echo bnxt_re ;;
	qede) echo qedr ;;
	*) echo "$1" ;;
	esac
}

# driver_facts DRIVER [PCI_DRIVER]: its name, and the build and parameters of each of its modules.
driver_facts() {
	local name folder path
	fact driver "$1"
	for name in $(printf '%s\n' "$@" "$1_ib" "iw_$1" "rdma_$1" | sort -u); do
		folder=$SYSROOT/sys/module/$name
		file_fact "module.$name.version" "$folder/version"
		# Few modules have a version, and a developer's changes leave it as it is.
		hash_fact "module.$name.build" "$folder/notes/.note.gnu.build-id"
		for path in "$folder"/parameters/*; do
			file_fact "module.$name.parameter.${path##*/}" "$path"
		done
	done
}

# card_facts DEVICE_FOLDER TRANSPORT
card_facts() {
	local function pci_driver driver
	function=$(function_of "$1") || return 0
	pci_driver=$(readlink "$function/driver") || true
	driver=$(rdma_driver "${pci_driver##*/}")
	match_fact nic ': (.*)' "$(lspci -s "${function##*/}" 2>/dev/null)"
	file_fact nic_numa_node "$function/numa_node"
	driver_facts "$driver" "${pci_driver##*/}"
	# A virtual function has no link and no firmware of its own.
	if [[ -e $function/physfn ]]; then function=$(readlink -f "$function/physfn"); fi
	pcie_facts "$function"
	# The firmware takes seconds to answer, and a host may offer many ports.
	if [[ $driver == mlx5 && -z ${given[offers]:-} ]]; then ordering_facts "$function" "$2"; fi
}
