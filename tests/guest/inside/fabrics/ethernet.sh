# SPDX-License-Identifier: BSD-2-Clause
# shellcheck shell=bash disable=SC2154 # the fabric's own file sets driver
# What RoCE and iWARP share: two devices of a software driver, each on a dummy Ethernet link.

export RDMA_TEST_DEVICE=${driver}0 RDMA_TEST_NETDEV=eth0
export RDMA_TEST_ADDR=192.0.2.1 RDMA_TEST_ADDR6=2001:db8:1::1
export RDMA_TEST_OTHER_DEVICE=${driver}1 RDMA_TEST_OTHER_NETDEV=eth1
export RDMA_TEST_OTHER_ADDR=198.51.100.1 RDMA_TEST_OTHER_ADDR6=2001:db8:2::1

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
	rdma link add "$RDMA_TEST_DEVICE" type "$driver" netdev "$RDMA_TEST_NETDEV"
	add_device
}

fabric_down() {
	local device
	for device in "$RDMA_TEST_OTHER_DEVICE" "$RDMA_TEST_DEVICE"; do
		[[ ! -e /sys/class/infiniband/$device ]] || rdma link delete "$device"
	done
	printf 'link delete %s\n' "$RDMA_TEST_NETDEV" "$RDMA_TEST_OTHER_NETDEV" | ip -batch -
}

add_device() {
	rdma link add "$RDMA_TEST_OTHER_DEVICE" type "$driver" netdev "$RDMA_TEST_OTHER_NETDEV"
}

remove_device() {
	rdma link delete "$RDMA_TEST_OTHER_DEVICE"
}
