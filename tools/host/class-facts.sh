# SPDX-License-Identifier: BSD-3-Clause
# shellcheck shell=bash
# The facts of an Ethernet card's classes of service: which priority a packet gets, and which pause.

# dcb_facts INTERFACE: fails unless it is the card's own, under any VLAN or bond.
dcb_facts() {
	local output word enabled=''
	output=$(dcb pfc show dev "$1" prio-pfc 2>/dev/null) && [[ $output == *prio-pfc* ]] || return
	for word in $output; do
		if [[ $word == [0-7]:on ]]; then enabled+=${enabled:+,}${word%:on}; fi
	done
	fact pfc "${enabled:-none}"
	# Without -N, some values of DSCP go by names. An empty table prints nothing.
	if output=$(dcb -N app show dev "$1" dscp-prio 2>/dev/null); then
		match_fact dscp_priorities 'dscp-prio (.*[0-9]|none)' "${output:-dscp-prio none}"
	fi
}

# class_facts INTERFACE DEVICE_FOLDER PORT
class_facts() {
	local interface
	# NVIDIA's own driver puts this in the place of any program's ToS.
	match_fact forced_tos 'Global tclass=([0-9]+)' "$(first_line "$2/tc/$3/traffic_class")"
	match_fact vlan_priorities 'egress-qos-map \{ ([0-9: ]*[0-9])' "$(ip -d link show dev "$1" 2>/dev/null)"
	for interface in $(interface_stack "$1"); do
		if dcb_facts "$interface"; then return; fi
	done
}
