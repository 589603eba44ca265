// SPDX-License-Identifier: BSD-2-Clause
#include "cm/device/context.h"

#include <assert.h>
#include <rdma/ib_user_verbs.h>
#include <sys/ioctl.h>

#include "common/macros.h"

enum {
	METHOD_INVOKE_WRITE = 0,
	METHOD_INFO_HANDLES = 1,
	ATTRIBUTE_MANDATORY = 1,
	LAST_DRIVER = 63,
};

/* struct ib_uverbs_attr. A value of up to 8 bytes is in `data`, and anything else behind it. */
struct attribute {
	uint16_t id;
	uint16_t size;
	uint16_t flags;
	uint16_t reserved;
	uint64_t data;
};

/* struct ib_uverbs_ioctl_hdr. Both methods belong to object 0, and have the attributes 0 to 2. */
struct command {
	uint16_t size;
	uint16_t object;
	uint16_t method;
	uint16_t attribute_count;
	uint64_t reserved1;
	uint32_t driver;
	uint32_t reserved2;
	struct attribute attributes[3];
};

static_assert(offsetof(struct command, attributes) == 24 && sizeof(struct command) == 72,
	      "the kernel's layout");

#define VERBS_IOCTL _IOWR(0x1b, 1, char[offsetof(struct command, attributes)])

static int call(const struct ibv_context *verbs, struct command *command)
{
	command->size = sizeof(*command);
	command->attribute_count = ARRAY_SIZE(command->attributes);
	for (size_t i = 0; i < ARRAY_SIZE(command->attributes); i++) {
		command->attributes[i].id = (uint16_t)i;
		command->attributes[i].flags = ATTRIBUTE_MANDATORY;
	}
	return ioctl(verbs->cmd_fd, VERBS_IOCTL, command) ? last_error() : 0;
}

int uverbs_count(const struct ibv_context *verbs, enum uverbs_driver driver,
		 enum uverbs_object type)
{
	uint32_t handles[2];
	uint32_t count = 0;
	struct command command = {
		.method = METHOD_INFO_HANDLES,
		.driver = driver,
		.attributes = { { .size = sizeof(uint64_t), .data = type },
				{ .size = sizeof(count), .data = (uintptr_t)&count },
				{ .size = sizeof(handles), .data = (uintptr_t)handles } },
	};
	const int ret = call(verbs, &command);

	return ret ? ret : (int)count;
}

/* libibverbs keeps the number to itself, but the kernel refuses a command with any other. */
enum uverbs_driver uverbs_find_driver(const struct ibv_context *verbs)
{
	for (enum uverbs_driver driver = DRIVER_MLX5; (int)driver <= LAST_DRIVER; driver++) {
		const int ret = uverbs_count(verbs, driver, OBJECT_PD);

		if (ret != -EINVAL)
			return ret < 0 ? DRIVER_UNKNOWN : driver;
	}
	return DRIVER_UNKNOWN;
}

int uverbs_ring_doorbell(const struct ibv_qp *qp, enum uverbs_driver driver)
{
	struct ib_uverbs_post_send_resp response;
	const struct ib_uverbs_post_send request = {
		.response = (uintptr_t)&response,
		.qp_handle = qp->handle,
		.wqe_size = sizeof(struct ib_uverbs_send_wr),
	};
	struct command command = {
		.method = METHOD_INVOKE_WRITE,
		.driver = driver,
		.attributes = { { .size = sizeof(request), .data = (uintptr_t)&request },
				{ .size = sizeof(response), .data = (uintptr_t)&response },
				{ .size = sizeof(uint64_t), .data = IB_USER_VERBS_CMD_POST_SEND } },
	};

	return call(qp->context, &command);
}
