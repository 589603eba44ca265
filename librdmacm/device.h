/* SPDX-License-Identifier: BSD-2-Clause */
/* The process's RDMA devices: one context, one default PD and one XRC domain for each. */
#ifndef DEVICE_H
#define DEVICE_H

#include <infiniband/verbs.h>
#include <stdbool.h>

/* These fields do not change while a reference is held. */
struct device {
	struct ibv_context *verbs;
	struct ibv_pd *pd;
	uint8_t max_responder_resources;
	uint8_t max_initiator_depth;
	uint8_t max_iwarp_private_data;
	bool is_iwarp;
};

/* The library's start-up. Fails with -ENODEV, and is tried again, until there is a device. */
int devices_init(void);

/* Takes a reference to the device that the kernel named, opening it if need be. */
int device_get(__be64 guid, uint32_t index, struct device **device);
void device_put(struct device *device);

int device_get_xrcd(struct device *device, struct ibv_xrcd **xrcd);

#endif
