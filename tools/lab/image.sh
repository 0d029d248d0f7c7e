# SPDX-License-Identifier: BSD-3-Clause
# shellcheck shell=bash
# The guests' kernel and initramfs: fetched and built once, then cached.

# shellcheck source=lib/apt.sh
source "$RPMABENCH_HOME/tools/lib/apt.sh"

# Loaded at boot, in this order: libnvdimm needs the ciphers but does not depend on them.
BOOT_MODULES=(virtio_pci virtio_net virtio_console 9pnet_virtio 9p crc32_generic crc32c_generic
	rdma_rxe siw rdma_ucm ib_uverbs)
TARGET_MODULES=(aes_generic aes cbc ecb sha256_generic sha256 nfit nd_pmem dax_pmem device_dax ext4
	nvme)

# kernel_packages PACKAGE APT_CACHE...: the packages behind a kernel metapackage.
kernel_packages() {
	local package=$1 next
	shift
	for next in $("$@" depends --important "$package" |
		sed -En 's/.*Depends: (linux-(image|binary|modules)-.*[0-9]\.[0-9].*)/\1/p'); do
		echo "$next"
		kernel_packages "$next" "$@"
	done
}

# Soft-RoCE has on-demand paging, which File System DAX needs, only in recent kernels.
download_recent_kernel() {
	local packages
	debian_source deb trixie-backports | private_apt_init "$PWD/apt" || return
	mapfile -t packages < <(kernel_packages linux-image-amd64 private_apt "$PWD/apt" apt-cache | sort -u)
	((${#packages[@]})) && private_apt "$PWD/apt" apt-get download "${packages[@]}"
}

download_system_kernel() {
	local packages
	mapfile -t packages < <({
		kernel_packages linux-image-amd64 apt-cache
		kernel_packages linux-image-generic apt-cache
	} 2>/dev/null | sort -u)
	((${#packages[@]})) && apt-get -qq -o "APT::Sandbox::User=$(id -un)" download "${packages[@]}"
}

# Turns the packages in the current folder into kernel/{vmlinuz,version,lib/modules}.
unpack_kernel() {
	local package version
	for package in ./*.deb; do
		dpkg -x "$package" root || return
	done
	mkdir -p kernel/lib
	mv "$(find root -name 'vmlinuz*' -type f -print -quit)" kernel/vmlinuz &&
		mv "$(find root -maxdepth 3 -path '*/lib/modules' -print -quit)" kernel/lib/modules || return
	version=$(ls kernel/lib/modules)
	rm -rf "kernel/lib/modules/$version"/kernel/{sound,drivers/{gpu,media,net/wireless}}
	depmod -b kernel "$version" 2>/dev/null && echo "$version" >kernel/version
}

# fetch_kernel recent|system
fetch_kernel() {
	"download_$1_kernel" && unpack_kernel && mv kernel result
}

# lab_kernel recent|system: prints the folder of the cached kernel.
lab_kernel() {
	cached "kernel-$1" "Fetching a kernel for the lab" fetch_kernel "$1"
}

choose_kernel() {
	case ${RPMABENCH_LAB_KERNEL:-recent} in
	recent)
		lab_kernel recent && return
		say "No kernel from trixie-backports; trying this distribution's, which may lack on-demand paging"
		;;
	system) ;;
	*) refuse "RPMABENCH_LAB_KERNEL is '$RPMABENCH_LAB_KERNEL'; use recent or system" ;;
	esac
	lab_kernel system || die "cannot download a kernel for the lab; check that 'apt-get update' works"
}

# copy_modules KERNEL DIR MODULE...: unpacks modules into DIR, and prints them in load order.
copy_modules() {
	local kernel=$1 dir=$2 module file name
	shift 2
	for module; do
		# A name that this kernel lacks is built in, or has another name that is also listed.
		modprobe -C /dev/null -d "$kernel" -S "$(<"$kernel/version")" --show-depends "$module" \
			2>/dev/null || true
	done | sed -n 's/^insmod \(.*\.ko[.a-z]*\).*/\1/p' | while IFS= read -r file; do
		name=${file##*/}
		name=${name%.ko*}.ko
		[[ ! -e $dir/$name ]] || continue
		case $file in
		*.xz) xz -dc "$file" ;;
		*.zst) zstd -qdc "$file" ;;
		*) cat "$file" ;;
		esac >"$dir/$name"
		echo "$name"
	done
}

# lab_initramfs KERNEL: prints the path of the cached initramfs.
lab_initramfs() {
	local kernel=$1 init=$RPMABENCH_HOME/tools/lab/init image work
	image=$kernel/initramfs-$(cat "$init" "${BASH_SOURCE[0]}" | cksum | cut -d' ' -f1)
	if [[ ! -f $image ]]; then
		! ldd "$(command -v busybox)" &>/dev/null ||
			die "busybox is not static; install the other one with: apt-get install busybox-static"
		work=$(mktemp -d "$image.XXXXXX")
		mkdir -p "$work"/root/{bin,modules}
		cp "$(command -v busybox)" "$work/root/bin/"
		install -m 755 "$init" "$work/root/init"
		copy_modules "$kernel" "$work/root/modules" "${BOOT_MODULES[@]}" >"$work/root/modules/boot"
		copy_modules "$kernel" "$work/root/modules" "${TARGET_MODULES[@]}" >"$work/root/modules/target"
		(cd "$work/root" && find . | cpio --quiet -o -H newc -R 0:0) >"$work/image" &&
			mv "$work/image" "$image"
		rm -rf "$work"
	fi
	printf '%s' "$image"
}
