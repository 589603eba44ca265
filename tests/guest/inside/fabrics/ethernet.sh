# SPDX-License-Identifier: BSD-2-Clause
# shellcheck shell=bash disable=SC2034,SC2154 # shared with the fabric's file and bin/fabric
# What RoCE and iWARP share: two devices of a software driver, each on a dummy Ethernet link.

export RDMA_TEST_DEVICE=${driver}0 RDMA_TEST_NETDEV=eth0
export RDMA_TEST_ADDR=192.0.2.1 RDMA_TEST_ADDR6=2001:db8:1::1
export RDMA_TEST_OTHER_DEVICE=${driver}1 RDMA_TEST_OTHER_NETDEV=eth1
export RDMA_TEST_OTHER_ADDR=198.51.100.1 RDMA_TEST_OTHER_ADDR6=2001:db8:2::1
# Soft-RoCE sends and receives only in the initial namespace, so the second device plays the peer.
export RDMA_TEST_PEER_ADDR=$RDMA_TEST_OTHER_ADDR RDMA_TEST_PEER_ADDR6=$RDMA_TEST_OTHER_ADDR6
export RDMA_TEST_PEER_NETNS=/proc/1/ns/net

port_count=2

# load_checksum MODULE: the drivers of Linux 6.1 need it. Linux 7 has no such module.
load_checksum() {
	modprobe -q "$1" || true
}

# link_commands NETDEV ADDR ADDR6
link_commands() {
	echo "link add $1 type dummy"
	echo "link set $1 up arp on multicast on"
	echo "address add $2/24 dev $1"
	echo "address add $3/64 dev $1 nodad"
}

fabric_up() {
	load_driver
	modprobe dummy numdummies=0
	{
		link_commands "$RDMA_TEST_NETDEV" "$RDMA_TEST_ADDR" "$RDMA_TEST_ADDR6"
		link_commands "$RDMA_TEST_OTHER_NETDEV" "$RDMA_TEST_OTHER_ADDR" "$RDMA_TEST_OTHER_ADDR6"
	} | ip -batch -
	# A port that goes down and up again must get its addresses back.
	set_sysctl "ipv6/conf/$RDMA_TEST_NETDEV" keep_addr_on_down=1 accept_dad=0
	set_sysctl "ipv6/conf/$RDMA_TEST_OTHER_NETDEV" keep_addr_on_down=1 accept_dad=0
	rdma link add "$RDMA_TEST_DEVICE" type "$driver" netdev "$RDMA_TEST_NETDEV"
	add_device
}

fabric_down() {
	local device
	for device in "$RDMA_TEST_OTHER_DEVICE" "$RDMA_TEST_DEVICE"; do
		[[ ! -e /sys/class/infiniband/$device ]] || rdma link delete "$device"
	done
	printf 'link delete %s\n' "$RDMA_TEST_NETDEV" "$RDMA_TEST_OTHER_NETDEV" | ip -batch -
	forget_peer
}

add_device() {
	rdma link add "$RDMA_TEST_OTHER_DEVICE" type "$driver" netdev "$RDMA_TEST_OTHER_NETDEV"
}

remove_device() {
	rdma link delete "$RDMA_TEST_OTHER_DEVICE"
}

# set_port N up|down
set_port() {
	local netdev=eth$(($1 - 1)) device=/sys/class/infiniband/$driver$(($1 - 1))
	set_link "$netdev" "$2"
	# The link may have lost its routes and neighbours.
	forget_peer
	[[ -e $device ]] || return 0
	if [[ $2 == up ]]; then
		await "port $1 to come up" holds "$device/ports/1/state" '4: ACTIVE'
	else
		await "port $1 to go down" holds "$device/ports/1/state" '1: DOWN'
	fi
}

# wire_table NETDEV: each link has its own. IPv6 takes a route even if it names another link than
# the sender's, so a shared table would put a link's traffic to itself on the wire.
wire_table() {
	echo $((100 + ${1#eth}))
}

# Rules for the sender's link come before the table of local addresses, which would loop the
# traffic back. They outlive the links, and then match nothing.
add_wire_rules() {
	local family
	[[ ! -e /run/guest/wire-rules ]] || return 0
	for family in -4 -6; do
		ip "$family" -batch - <<-END
			rule add priority 1 oif $RDMA_TEST_NETDEV table $(wire_table "$RDMA_TEST_NETDEV")
			rule add priority 1 oif $RDMA_TEST_OTHER_NETDEV table $(wire_table "$RDMA_TEST_OTHER_NETDEV")
			rule add priority 2 table local
			rule delete priority 0
		END
	done
	: >/run/guest/wire-rules
}

# wire FROM TO ADDRESS...: what the link FROM sends to these addresses of link TO arrives there.
wire() {
	local from=$1 to=$2 mac address
	mac=$(<"/sys/class/net/$to/address")
	shift 2
	set_sysctl "ipv4/conf/$to" accept_local=1
	for address; do
		echo "neighbour replace $address lladdr $mac dev $from"
		echo "route replace $address dev $from table $(wire_table "$from")"
	done | ip -batch -
	[[ -z $(tc filter show dev "$from" egress) ]] || return 0
	tc -batch - <<-END
		qdisc add dev $from clsact
		filter add dev $from egress u32 match ether dst $mac \
			action skbedit ptype host pipe action mirred ingress redirect dev $to
	END
}

connect_peer() {
	modprobe -a sch_ingress cls_u32 act_skbedit act_mirred
	add_wire_rules
	wire "$RDMA_TEST_OTHER_NETDEV" "$RDMA_TEST_NETDEV" "$RDMA_TEST_ADDR" "$RDMA_TEST_ADDR6"
	wire "$RDMA_TEST_NETDEV" "$RDMA_TEST_OTHER_NETDEV" "$RDMA_TEST_PEER_ADDR" "$RDMA_TEST_PEER_ADDR6"
}

exec_on_peer() {
	exec -- "$@"
}
