# SPDX-License-Identifier: BSD-3-Clause
# shellcheck shell=bash
# What a host under test needs of each package manager.

# package_manager ROOT: prints apt, dnf or zypper, or nothing.
package_manager() {
	local name
	for name in zypper dnf apt-get; do
		if [[ -x $1/usr/bin/$name ]]; then
			echo "${name%-get}"
			return
		fi
	done
}

# host_install_command MANAGER: prints the command that installs all that builds and runs need.
host_install_command() {
	local common='gcc make cmake numactl perftest pciutils nvme-cli dmidecode ethtool mstflint ndctl'
	# One name that it does not have makes a manager refuse them all, so these come apart.
	local pmdk='libpmem-devel libpmemobj-devel # RHEL 10, and RHEL on Arm, must build PMDK for PMem'
	case $1 in
	dnf)
		echo "dnf install $common pkgconf rdma-core-devel" \
			"libblkid-devel numactl-devel jansson-devel libaio-devel zlib-devel libibverbs-utils iproute;" \
			"dnf install $pmdk"
		;;
	zypper)
		echo "zypper install $common pkg-config rdma-core-devel" \
			"libblkid-devel libnuma-devel libjansson-devel libaio-devel zlib-devel" \
			"libibverbs-utils iproute2; zypper install ${pmdk% #*}"
		;;
	*)
		echo "apt-get install $common libc6-dev pkg-config libibverbs-dev librdmacm-dev libpmem-dev" \
			"libpmemobj-dev libblkid-dev libnuma-dev libjansson-dev libaio-dev zlib1g-dev" \
			"ibverbs-providers ibverbs-utils iproute2"
		;;
	esac
}

# Fails before a build that would, and says what to install.
need_build_packages() {
	local name missing=()
	for name in cc make cmake pkg-config; do
		command -v "$name" >/dev/null || missing+=("$name")
	done
	for name in libibverbs librdmacm blkid jansson; do
		pkg-config --exists "$name" 2>/dev/null || missing+=("$name")
	done
	cc -E -include numa.h - </dev/null &>/dev/null || missing+=(libnuma)
	if ((${#missing[@]})); then
		die "the build lacks ${missing[*]}; as root, run: $(host_install_command "$(package_manager /)")"
	fi
	pkg-config --exists libpmem libpmemobj ||
		say "Building without PMDK, which is enough for DRAM and CXL targets. For PMem, install" \
			"the development packages of libpmem and libpmemobj, and build again."
}
