# SPDX-License-Identifier: BSD-3-Clause
# shellcheck shell=bash
# The facts of a host's programs, libraries and kernel modules.

engine_facts() {
	local output
	if output=$(fio --enghelp=librpma_apm_client 2>&1) && [[ $output == *peer_timeout* ]]; then
		fact engines ok
		fact engines_ok yes
	else
		fact engines "${output:0:300}"
		fact engines_ok no
	fi
	fact fio "$(fio --version 2>/dev/null)"
	flag_fact fio_private test -x "$RPMABENCH_LIB/fio"
}

# A version does not tell two builds apart. A private fio has the engines in it.
build_facts() {
	local fio engines=$RPMABENCH_LIB/librpma_apm_client
	fio=$(command -v fio) || true
	if [[ -x $RPMABENCH_LIB/fio ]]; then engines=$fio; fi
	hash_fact engines_sha256 "$engines"
	if [[ -r $engines ]]; then flag_fact engines_have_libpmem grep -qF libpmem.so "$engines"; fi
	hash_fact fio_sha256 "$fio"
	hash_fact mem_sha256 "$RPMABENCH_LIB/rpmabench-mem"
}

# Distributions patch and number perftest in their own ways, so its help says what it can do.
perftest_facts() {
	local help
	command -v ib_write_bw >/dev/null || return 0
	match_fact perftest 'Version: *([0-9][^[:space:]]*)' "$(ib_write_bw --version 2>&1)"
	help=$(ib_write_bw --help 2>&1) || true
	match_fact perftest.relaxed_ordering_flag '(--disable_pcie_relaxed)' "$help"
	# --ipv6 alone only picks a GID, and does not let perftest take an IPv6 address.
	match_fact perftest.ipv6_flag '(--ipv6-addr)' "$help"
	match_fact perftest.tos_flag '(--tos)[= ]' "$help"
}

# has_engine NAME BUILT_IN: RHEL has engines in packages of their own, which fio loads on demand.
has_engine() {
	contains "$2"$'\n' $'\t'"$1"$'\n' ||
		fio --parse-only --name=probe --size=1m --ioengine="$1" >/dev/null
}

# is_ofed_module NAME: NVIDIA's own RDMA stack builds each of its modules on this one.
is_ofed_module() {
	[[ $(modinfo -F depends "$1" 2>/dev/null) == *mlx_compat* ]]
}

# On OFED's RDMA core, the kernel's own module does not load, and OFED's is a dummy unless asked for.
has_nvme_module() {
	if [[ $1 == *_rdma ]] && is_ofed_module ib_core; then
		is_ofed_module "$1" && [[ $(modinfo -F depends "$1") == *rdma_cm* ]]
	else
		[[ -d $SYSROOT/sys/module/$1 ]] || modprobe --dry-run --quiet "$1" 2>/dev/null
	fi
}

firewall() {
	local service
	# ufw's service is active even while it filters nothing.
	if [[ -r $SYSROOT/etc/ufw/ufw.conf ]] && grep -qx ENABLED=yes "$SYSROOT/etc/ufw/ufw.conf"; then
		echo ufw
		return
	fi
	if [[ -d $SYSROOT/run/systemd/system ]]; then
		for service in firewalld nftables iptables; do
			if systemctl is-active --quiet "$service" 2>/dev/null; then
				echo "$service"
				return
			fi
		done
	fi
	echo none
}

# software_facts PROGRAM,... FIO_ENGINE,...: those that the drivers need.
software_facts() {
	local programs=$1 engines=$2 built_in name library
	fact rpmabench "$RPMABENCH_VERSION"
	engine_facts
	build_facts
	perftest_facts
	for name in numactl ethtool ${programs//,/ }; do
		if command -v "$name" >/dev/null; then fact "has.$name" yes; fi
	done
	built_in=$(fio --enghelp 2>/dev/null) || true
	for name in ${engines//,/ }; do
		flag_fact "has.engine.$name" has_engine "$name" "$built_in"
	done
	flag_fact has.seconds_library test -e "$RPMABENCH_LIB/rpmabench-seconds.so"
	flag_fact ofed is_ofed_module ib_core
	for name in nvme{,t}_{rdma,tcp}; do
		if has_nvme_module "$name"; then fact "has.$name" yes; fi
	done
	for library in /usr/lib{,64,/*-linux-gnu}/lib{rpma,ibverbs,rdmacm,pmem}.so.*.*; do
		if [[ -e $library && $library =~ (lib[a-z]+)\.so\.(.*) ]]; then
			fact "${BASH_REMATCH[1]}" "${BASH_REMATCH[2]}"
		fi
	done
	fact package_manager "$(package_manager "$SYSROOT")"
	fact firewall "$(firewall)"
}
