# SPDX-License-Identifier: BSD-3-Clause
# shellcheck shell=bash
# What a host could bring to a pair. Each offer has its usual facts, after "offer.NUMBER.".

OFFERS=0

# offer KIND WHERE COMMAND...: the command prints its facts.
offer() {
	OFFERS=$((OFFERS + 1))
	{
		fact kind "$1"
		fact where "$2"
		"${@:3}"
	} | sed "s/^/offer.$OFFERS./"
}

link_offers() {
	local interface network
	while read -r _ interface _ network _; do
		if port_from_sysfs "$interface" >/dev/null; then
			offer link "$network" link_facts target "${network%/*}"
		fi
	done < <(ip -o address show scope global)
}

# One folder on each local file system: where it is mounted, or else one that is meant for users.
folder_offers() {
	local folder folders source options
	local -A seen=()
	mapfile -t folders < <(findmnt -ln -t ext3,ext4,xfs,btrfs,f2fs,zfs -O rw -o TARGET)
	for folder in "${folders[@]}" /var/tmp "$HOME"; do
		[[ -d $folder && $folder != @(/|/boot|/boot/*|/etc|/usr|/var) ]] || continue
		read -r source options < <(findmnt -n -o SOURCE,OPTIONS -T "$folder" | tail -n 1) || continue
		source=${source%%\[*}
		if [[ -n ${seen[$source]:-} ]]; then continue; fi
		if has_dax "$options"; then
			offer fsdax "$folder" fsdax_facts "$folder"
		elif [[ -w $folder && $source != @(tmpfs|overlay|*:*) ]]; then
			offer disk "$folder" disk_facts "$folder"
		else
			continue
		fi
		seen[$source]=yes
	done
}

device_offers() {
	local path kind
	for path in "$SYSROOT"/dev/dax*; do
		if [[ -e $path ]]; then offer devdax "$path" devdax_facts "$path"; fi
	done
	while read -r path kind; do
		# One with partitions or other users has more lines than its own.
		if [[ $kind == disk && $(lsblk -nro MOUNTPOINT "$path" | wc -c) == 1 ]]; then
			offer block "$path" block_facts "$path"
		fi
	done < <(lsblk -dnpro NAME,TYPE)
}

offer_facts() {
	link_offers
	folder_offers
	device_offers
}
