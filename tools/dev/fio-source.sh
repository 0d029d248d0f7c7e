# SPDX-License-Identifier: BSD-3-Clause
# shellcheck shell=bash
# Fetches and configures fio's source, because no distribution ships fio's headers.

# shellcheck source=lib/apt.sh
source "${BASH_SOURCE[0]%/*}/../lib/apt.sh"

# os_release KEY
os_release() {
	sed -n "s/^$1=\"\?\([^\"]*\).*/\1/p" /etc/os-release
}

# suite_source SUITE: the deb-src line for a Debian suite, for "system", or for "recent", which is a
# release of this distribution that has fio 3.33 or later.
suite_source() {
	local suite=$1 distribution=debian
	if [[ $suite == system || $suite == recent ]]; then distribution=$(os_release ID); fi
	if [[ $suite == system ]]; then suite=$(os_release VERSION_CODENAME); fi
	if [[ $distribution == ubuntu ]]; then
		echo "deb-src [signed-by=/usr/share/keyrings/ubuntu-archive-keyring.gpg]" \
			"$(apt_mirror Ubuntu) ${suite/#recent/noble} main universe"
	else
		debian_source deb-src "${suite/#recent/bookworm}"
	fi
}

# Prints such as fio-3.33, or nothing.
system_fio_version() {
	fio --version 2>/dev/null || true
}

# fio_source_version FOLDER
fio_source_version() {
	sed -n 's/^DEF_VER=//p' "$1/FIO-VERSION-GEN" 2>/dev/null || true
}

fio_is_recent() {
	[[ $1 =~ ^fio-([0-9]+)\.([0-9]+) ]] && ((BASH_REMATCH[1] * 1000 + BASH_REMATCH[2] >= 3033))
}

# A mirror may lack Debian's patches for a moving suite; the release tarball alone will do.
download_fio_source() {
	command -v apt-get >/dev/null || return
	suite_source "$1" | private_apt_init "$PWD/apt" || return
	if private_apt "$PWD/apt" apt-get source --download-only fio; then
		dpkg-source -q --no-check -x fio_*.dsc result
	else
		say "Using fio's release tarball without the distribution's patches"
		unpack_fio_tarball fio_*.orig.tar.?z
	fi
}

unpack_fio_tarball() {
	mkdir result && tar -xf "$1" -C result --strip-components=1 --no-same-owner
}

# fio_source SUITE: prints the cached, untouched source of a suite's fio.
fio_source() {
	local key=$1
	if [[ $1 == system ]]; then key=$(system_fio_version); fi
	cached "fio-source/$key" "Fetching fio's source" download_fio_source "$1"
}

# Prints the folder of the source that FIO_SOURCE names.
named_fio_source() {
	local source
	source=$(readlink -e "$FIO_SOURCE") || refuse "FIO_SOURCE: there is no $FIO_SOURCE"
	if [[ -f $source ]]; then
		source=$(cached "fio-source/tarball-$(cksum <"$source" | cut -d' ' -f1)" \
			"Unpacking fio's source" unpack_fio_tarball "$source") ||
			refuse "FIO_SOURCE: $FIO_SOURCE is no tarball that tar can unpack"
	fi
	fio_is_recent "$(fio_source_version "$source")" ||
		refuse "FIO_SOURCE: $FIO_SOURCE is not the source of fio 3.33 or later"
	printf '%s' "$source"
}

# Prints a source that the engines build with: the user's, or the system fio's, or any recent one.
any_fio_source() {
	if [[ -n ${FIO_SOURCE:-} ]]; then
		named_fio_source
		return
	fi
	if fio_is_recent "$(system_fio_version)" && fio_source system; then return; fi
	fio_source recent ||
		die "cannot fetch fio's source; get a tarball of fio 3.33 or later, and set FIO_SOURCE to its path"
}

# configure_fio SOURCE: makes result, configured as Debian does it.
configure_fio() {
	cp -a "$1" result || return
	if ! (cd result && ./configure --disable-native) >configure.out 2>&1; then
		tail configure.out
		return 1
	fi
}

# configured_copy SOURCE: prints a cached copy of a source, configured.
configured_copy() {
	cached "fio-headers/$(fio_source_version "$1")" "Configuring fio's source" configure_fio "$1" ||
		die "fio's configure failed; the cause is above"
}

# fio_configured SUITE
fio_configured() {
	local source
	source=$(fio_source "$1") || die "cannot fetch fio's source; the cause is above"
	configured_copy "$source"
}

build_old_engines() {
	local source
	source=$(fio_source bookworm) && configure_fio "$source" && make -C result -j"$(nproc)" fio >/dev/null &&
		result/fio --enghelp | grep librpma_gpspm_server >/dev/null
}

# Prints the path of a fio 3.33 that has the old librpma engines: the peer of tests and benchmarks.
fio_with_old_engines() {
	cached fio-3.33-librpma "Building fio 3.33 with its own librpma engines" build_old_engines ||
		die "cannot build the old engines (they need librpma-dev and libprotobuf-c-dev)"
	printf /fio
}
