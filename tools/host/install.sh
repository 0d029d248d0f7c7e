#!/bin/bash
# SPDX-License-Identifier: BSD-3-Clause
#
# Usage: bash UNPACKED_BUNDLE/tools/host/install.sh FIO_TREE yes|no
#
# Builds the bundle that deploy has sent, and installs it in ~/.local. FIO_TREE may be empty. Only
# with "yes" does it install the packages that the host lacks, and need a network.
set -euo pipefail
root=$(dirname "$(dirname "$(dirname "$(readlink -f "$0")")")")
source "$root/tools/lib/common.sh"
source "$root/tools/host/packages.sh"

install_packages() {
	local manager command
	manager=$(package_manager /)
	[[ -n $manager ]] || die "this host has no apt, dnf or zypper; docs/install.md lists the packages"
	command=$(host_install_command "$manager")
	if [[ $manager == apt ]]; then command="apt-get update; $command"; fi
	say "Installing packages"
	# The build says what is still missing.
	privileged env DEBIAN_FRONTEND=noninteractive sh -c "${command// install / install -y }" >/dev/null ||
		say "Not all could be installed; that needs root or sudo -n, and a network"
}

if [[ $2 == yes ]] && ! (need_build_packages && need_programs ib_write_bw:perftest) 2>/dev/null; then
	install_packages
fi
# With its cache in the bundle, the build leaves nothing on the host but the installation.
FIO_TREE=$1 FIO_SOURCE=$root/fio-source RPMABENCH_CACHE=$root/cache RPMABENCH_NO_INSTALL=1 \
	"$BASH" "$root/tools/build" -DCMAKE_INSTALL_PREFIX="$HOME/.local"
# Hosts may share their home.
mkdir -p "$HOME/.local/lib/rpmabench"
exec {turn}>>"$HOME/.local/lib/rpmabench/install.lock"
flock "$turn" || true
cmake --install "$root/build" >/dev/null
if ! help=$("$HOME/.local/bin/rpmabench" fio --enghelp=librpma_apm_client 2>&1) ||
	[[ $help != *peer_timeout* ]]; then
	die "the engines are installed, but do not load into this host's fio: $help"
fi
