# SPDX-License-Identifier: BSD-3-Clause
# shellcheck shell=bash
# The oldest systems that the product runs on, and other compilers, for tests.

# shellcheck source=lib/apt.sh
source "${BASH_SOURCE[0]%/*}/../lib/apt.sh"
# shellcheck source=dev/packages.sh
source "${BASH_SOURCE[0]%/*}/packages.sh"
# shellcheck source=host/packages.sh
source "${BASH_SOURCE[0]%/*}/../host/packages.sh"

# conda_install PACKAGE: makes result/conda.
conda_install() {
	local conda
	conda=$(type -P micromamba mamba conda | head -n 1)
	[[ -n $conda ]] || return
	"$conda" create -q -y -p "$PWD/result/conda" --override-channels -c conda-forge "$1"
}

# Only bash goes into bin/, so that the folder can lead a PATH.
install_old_bash() {
	conda_install bash=4.4 && mkdir result/bin && ln -s ../conda/bin/bash result/bin/bash
}

# result/cc compiles against this system's headers and libraries, not against conda's.
install_gcc() {
	local system
	system=$(cc -print-multiarch)
	conda_install "gcc_impl_linux-64$1" || return
	cat >result/cc <<-END
		#!/bin/sh
		exec "\${0%/*}/conda/bin/x86_64-conda-linux-gnu-gcc" --sysroot=/ \\
			-isystem /usr/include/$system -B/usr/lib/$system "\$@"
	END
	chmod +x result/cc
}

# named_or_fetched VARIABLE NAME PROGRAM COMMAND...: prints the path in the variable, or else that
# of the PROGRAM in what COMMAND makes.
named_or_fetched() {
	if [[ -n ${!1:-} ]]; then
		printf '%s' "${!1}"
		return
	fi
	cached "$2" "Fetching $2" "${@:4}" ||
		die "cannot fetch $2; install micromamba or conda, or name one in $1"
	printf '/%s' "$3"
}

# other_gcc 8|newest: prints the path of that compiler. RHEL 8 has GCC 8.
other_gcc() {
	local version="=$1"
	named_or_fetched "RPMABENCH_GCC_${1^^}" "gcc-$1" cc install_gcc "${version#=newest}"
}

# Prints the path of a bash 4.4, as RHEL 8 has it. No Debian release that mirrors still carry does.
old_bash() {
	named_or_fetched RPMABENCH_OLD_BASH bash-4.4 bin/bash install_old_bash
}

# bootstrap RELEASE PACKAGE...: makes result, a Debian that can be a lab's root.
bootstrap() {
	local IFS=, packages=("${@:2}" "${GUEST_PACKAGES[@]}" ndctl)
	as_root debootstrap --variant=minbase "--include=${packages[*]}" "$1" result \
		"$(debian_mirror)" >/dev/null
}

# Prints the folder of a Debian 11 that can build the product and be a lab's root. Making it needs root.
debian_11_root() {
	cached root-bullseye "Making a Debian 11" bootstrap bullseye "${BUILD_PACKAGES[@]}" "${HOST_PACKAGES[@]}" ||
		die "cannot make a Debian 11 root; debootstrap's message is above"
}

bootstrap_bare_debian() {
	local listed
	read -ra listed <<<"$(host_install_command apt)"
	bootstrap bookworm "${listed[@]:2}"
}

# Prints the folder of a Debian 12 that has only what docs/install.md lists, and what boots a guest.
bare_root() {
	cached root-bare "Making a bare Debian 12" bootstrap_bare_debian ||
		die "cannot make a Debian 12 root; debootstrap's message is above"
}
