# SPDX-License-Identifier: BSD-3-Clause
# shellcheck shell=bash disable=SC2034 # the lists are used by those who source this
# The Debian and Ubuntu packages that each use of the product needs, and their installation.

# libaio, libnuma and zlib make fio's source configure as the packaged fio was.
BUILD_PACKAGES=(gcc libc6-dev make cmake pkg-config dpkg-dev fio libibverbs-dev librdmacm-dev
	libpmem-dev libpmemobj-dev libnuma-dev libjansson-dev libaio-dev zlib1g-dev libblkid-dev
	debian-archive-keyring)
HOST_PACKAGES=(jq numactl perftest iproute2 pciutils ndctl ibverbs-providers ibverbs-utils nvme-cli
	ethtool)
# What a lab's root needs beside those.
GUEST_PACKAGES=(kmod e2fsprogs dropbear-bin socat procps)
# glib's headers are for the plugin of the cache that forgets.
LAB_PACKAGES=("${GUEST_PACKAGES[@]}" qemu-system-x86 busybox-static cpio xz-utils zstd openssh-client
	python3-venv libglib2.0-dev nbdkit)
CHECK_PACKAGES=(libcmocka-dev clang clang-format clang-tidy libclang-rt-dev shellcheck shfmt bats
	libprotobuf-c-dev protobuf-c-compiler valgrind binutils file git chromium chromium-driver
	gcc-aarch64-linux-gnu libc6-dev-arm64-cross blktrace tcpdump debootstrap libelf1 qemu-user)

as_root() {
	if ((EUID == 0)); then "$@"; else sudo "$@"; fi
}

is_installed() {
	[[ $(dpkg-query -W -f '${db:Status-Status}' "$1" 2>/dev/null) == installed ]]
}

# install_packages PACKAGE...: adds librpma where the distribution still has it.
install_packages() {
	local package missing=()
	command -v apt-get >/dev/null ||
		die "this installs packages with apt only; docs/install.md lists them for dnf and zypper"
	for package; do
		is_installed "$package" || missing+=("$package")
	done
	((${#missing[@]})) || return 0
	say "Installing ${missing[*]}"
	as_root apt-get update -qq >&2 || die "apt-get update failed; mend that, and run this again"
	[[ -z $(apt-cache show librpma-dev 2>/dev/null) ]] || missing+=(librpma-dev)
	as_root env DEBIAN_FRONTEND=noninteractive apt-get install -y -qq --no-install-recommends \
		"${missing[@]}" >/dev/null || die "cannot install the packages; apt's message is above"
}
