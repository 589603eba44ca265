/* SPDX-License-Identifier: BSD-2-Clause */
/* A device list of the test's choosing. Opening any of its entries opens the first real device. */
#ifndef FAKE_DEVICES_H
#define FAKE_DEVICES_H

#include "suites.h"

#define NO_INDEX	 (-1)
#define MAX_FAKE_DEVICES 24

struct fake_device {
	struct ibv_device device;
	uint64_t guid;
	int index;
	bool unplugged;
	int open_error;
	struct ibv_context *context; /* NULL until it is opened */
};

/* The first call hides the real devices, and needs a process that has not used the library. */
struct fake_device *add_fake_device(uint64_t guid, int index);
/* From now on the kernel says that ids are on this device. With NO_INDEX it writes no index. */
void kernel_names_device(uint64_t guid, int index);

#endif
