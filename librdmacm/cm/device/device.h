/* SPDX-License-Identifier: BSD-2-Clause */
/* The process's RDMA devices: one context, one default PD and one XRC domain for each. */
#ifndef CM_DEVICE_DEVICE_H
#define CM_DEVICE_DEVICE_H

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
	bool is_infiniband[UINT8_MAX + 1]; /* by port number */
};

/* The library's start-up. Fails with -ENODEV, and is tried again, until there is a device. */
int devices_init(void);

/* Call before the application can get at a context. A forked child then keeps the same ones. */
void devices_note_shown(void);

/* Takes a reference to the device that the kernel named, opening it if need be. */
int device_get(__be64 guid, uint32_t index, struct device **device);
void device_put(struct device *device);

int device_get_xrcd(struct device *device, struct ibv_xrcd **xrcd);

/* As rdma_get_devices(), which opens every device. Returns their number, or a negative errno. */
int device_list_get(struct ibv_context ***list);
void device_list_put(struct ibv_context **list);

#endif
