# SPDX-License-Identifier: BSD-3-Clause
# shellcheck shell=bash
# A fio of our own with the engines in it, for a system whose fio cannot load them.

# Whether the system's fio has the engines of the local and NVMe-oF points. RHEL packs them apart.
system_fio_has_local_engines() {
	local engine engines=(libaio)
	if pkg-config --exists libpmem; then engines+=(dev-dax libpmem); fi
	for engine in "${engines[@]}"; do
		fio --parse-only --name=probe --ioengine="$engine" &>/dev/null || return
	done
}

# build_private_fio PRODUCT_ROOT FIO_SOURCE FOLDER: makes FOLDER/fio.
build_private_fio() {
	local root=$1 source=$2 tree=$3
	if [[ ! -f $tree/.source || $(<"$tree/.source") != "$source" ]]; then
		say "Building a private $(fio_source_version "$source") with the engines in it"
		rm -rf "$tree"
		cp -a "$source" "$tree"
		(cd "$tree" && ./configure --disable-native) \
			>"$tree.log" 2>&1 || die "fio's configure failed; see $tree.log"
		printf '%s' "$source" >"$tree/.source"
	fi
	if ! {
		RPMABENCH_HOME=$root "$BASH" "$root/tools/commands/engines" install "$tree" &&
			make -s -C "$tree" -j"$(nproc)" fio
	} >"$tree.log" 2>&1; then
		tail -n 30 "$tree.log" >&2
		die "the private fio did not build; its last messages are above"
	fi
}
