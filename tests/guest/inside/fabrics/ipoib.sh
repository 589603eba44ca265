# SPDX-License-Identifier: BSD-2-Clause
# shellcheck shell=bash
# IPoIB interfaces, on either host.

# All interfaces of a partition share one broadcast domain, so each must answer for its own
# addresses alone. The other settings stop background traffic, which would move the counters.
tune_interface() {
	set_sysctl "ipv4/conf/$1" arp_ignore=1 arp_announce=2
	set_sysctl "ipv6/conf/$1" accept_dad=0 router_solicitations=0 keep_addr_on_down=1 \
		mldv2_unsolicited_report_interval=1
	set_sysctl "ipv4/neigh/$1" delay_first_probe_time=86400
	set_sysctl "ipv6/neigh/$1" delay_first_probe_time=86400
}

# configure_interfaces 'NETDEV ADDRESS/LENGTH...'...
configure_interfaces() {
	local interface netdev address commands=
	for interface; do
		netdev=${interface%% *}
		tune_interface "$netdev"
		commands+="link set $netdev up"$'\n'
		for address in ${interface#* }; do
			commands+="address replace $address dev $netdev"$'\n'
		done
	done
	ip -batch - <<<"$commands"
}

# await_interfaces up|down NETDEV...: up means that it has joined its broadcast group, and the
# network stack has noticed.
await_interfaces() {
	local netdev
	for netdev in "${@:2}"; do
		await "$netdev to be $1" interface_is "$1" "$netdev"
	done
}

# The stack takes up to a second to notice a carrier, unless it is asked about the link.
interface_is() {
	local carrier=0
	[[ $1 == down ]] || carrier=1
	holds "/sys/class/net/$2/carrier" "$carrier" || return
	[[ $1 == down ]] || holds "/sys/class/net/$2/operstate" up || {
		ip link show "$2" >/dev/null
		holds "/sys/class/net/$2/operstate" up
	}
}
