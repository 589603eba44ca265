/* SPDX-License-Identifier: BSD-2-Clause */
/* What the device list needs to know and do about a verbs context, beyond what libibverbs offers.
 */
#ifndef CM_DEVICE_CONTEXT_H
#define CM_DEVICE_CONTEXT_H

#include <infiniband/verbs.h>
#include <stdbool.h>
#include <sys/types.h>

#include "common/lock.h"

/* uverbs.c: two methods of the kernel's ioctl interface, which Linux 5.0 added. */

/* The kernel's numbers, which old headers lack. */
enum uverbs_driver {
	DRIVER_UNKNOWN = 0, /* the kernel is older, or it is the simulator */
	DRIVER_MLX5 = 1,
	DRIVER_MLX4 = 2,
	DRIVER_IRDMA = 9,
	DRIVER_HNS = 12,
	DRIVER_RXE = 14,
	DRIVER_SIW = 18,
};

enum uverbs_object {
	OBJECT_PD = 1,
	OBJECT_COMP_CHANNEL = 2,
	OBJECT_CQ = 3,
	OBJECT_SRQ = 5,
	OBJECT_AH = 6,
	OBJECT_MR = 7,
	OBJECT_MW = 8,
	OBJECT_XRCD = 10,
	OBJECT_DM = 14,
};

enum uverbs_driver uverbs_find_driver(const struct ibv_context *verbs);

/* Returns how many such objects the context has, but 2 at most; or a negative errno. */
int uverbs_count(const struct ibv_context *verbs, enum uverbs_driver driver,
		 enum uverbs_object type);

/* Makes the driver look at the QP's send queue. */
int uverbs_ring_doorbell(const struct ibv_qp *qp, enum uverbs_driver driver);

/* doorbell.c: lets Soft-RoCE and Soft-iWARP send after a fork or a change of user. */

/* Call before anyone else can use the context. Leaves other drivers' contexts alone. */
void doorbell_wrap(struct ibv_context *verbs, enum uverbs_driver driver);

/* context.c: the kernel's side of a context: its driver, its device node and its pages. */

struct context {
	enum uverbs_driver driver;
	bool has_sysfs;
	ino_t sysfs_inode; /* of the verbs device, whose name a later device may reuse */
	dev_t node_device;
	ino_t node_inode;
};

/* Keeps the driver, if that is known already. */
void context_examine(struct context *context, const struct ibv_context *verbs);

/* Whether the driver waits for the context to be closed before it finishes a removal. */
bool context_delays_removal(const struct context *context);

/* Whether sysfs shows that the device's removal has begun. */
bool context_is_removed(const struct context *context, const struct ibv_context *verbs);

/* Closes the descriptors and keeps the memory, so that a late verbs call fails with EBADF. */
void context_close_descriptors(const struct context *context, struct ibv_context *verbs);

/*
 * Replaces a closed context's pages with zeros, since each mapping keeps its file open. Returns
 * false if that has to wait, because the pages could be those of another context.
 */
bool context_unmap(const struct context *context);

/*
 * watch.c: a thread that runs `check` when it is due. `check` returns the time of its next run, and
 * the thread ends when that is NEVER. It runs under `lock`, which these functions need too.
 */

/* If no thread can be started, the next call tries again. */
void watch_by(int64_t due, struct lock *lock, int64_t (*check)(void));
void watch_forget_in_child(void);

#endif
