# SPDX-License-Identifier: BSD-3-Clause
# shellcheck shell=bash
# The kernel's log.

# Prints its warnings and all that is worse. Fails if this user may not read them.
kernel_warnings() {
	local command=(dmesg '--level=emerg,alert,crit,err,warn')
	"${command[@]}" 2>/dev/null || privileged "${command[@]}" 2>/dev/null
}

# warnings_after LINE: of the warnings on stdin, those that are later than this one.
# A firewall logs packets as warnings, and they say nothing of the kernel.
warnings_after() {
	awk -F '[][]' -v last="${1%%]*}" '
		BEGIN { last_s = last == "" ? -1 : substr(last, 2) + 0 }
		/^\[/ { is_later = $2 + 0 > last_s }
		is_later && !/IN=.* OUT=/'
}
