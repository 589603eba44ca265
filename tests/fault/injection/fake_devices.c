// SPDX-License-Identifier: BSD-2-Clause
#include "fake_devices.h"

#include <stdlib.h>

static struct fake_device fakes[MAX_FAKE_DEVICES];
static size_t fake_count;
static struct ibv_device **real_list;
static struct ibv_device *real_device;

static uint64_t named_guid;
static int named_index;
static uint32_t preset_index;

static struct fake_device *fake_of(struct ibv_device *device)
{
	return (struct fake_device *)device;
}

/* Each list starts one entry further on, so that nothing can depend on the order. */
static struct ibv_device **get_device_list(int *count)
{
	static size_t start;
	struct ibv_device **list = calloc(MAX_FAKE_DEVICES + 1, sizeof(struct ibv_device *));
	int listed = 0;

	require(list, "out of memory");
	start++;
	for (size_t i = 0; i < fake_count; i++) {
		struct fake_device *fake = &fakes[(start + i) % fake_count];

		if (!fake->unplugged)
			list[listed++] = &fake->device;
	}
	if (count)
		*count = listed;
	return list;
}

static void free_device_list(struct ibv_device **list)
{
	free(list);
}

static __be64 get_device_guid(struct ibv_device *device)
{
	return htobe64(fake_of(device)->guid);
}

static int get_device_index(struct ibv_device *device)
{
	return fake_of(device)->index;
}

static struct ibv_context *open_device(struct ibv_device *device)
{
	struct fake_device *fake = fake_of(device);

	if (fake->open_error) {
		errno = fake->open_error;
		return NULL;
	}
	fake->context = real_verbs.open_device(real_device);
	return fake->context;
}

static void hide_real_devices(void)
{
	real_list = real_verbs.get_device_list(NULL);
	for (size_t i = 0; real_list && real_list[i]; i++)
		if (strcmp(real_list[i]->name, fabric_device_name(FIRST_DEVICE)) == 0)
			real_device = real_list[i];
	require(real_device, "libibverbs does not list the first device");

	injected_verbs.get_device_list = get_device_list;
	injected_verbs.free_device_list = free_device_list;
	injected_verbs.get_device_guid = get_device_guid;
	injected_verbs.get_device_index = get_device_index;
	injected_verbs.open_device = open_device;
}

struct fake_device *add_fake_device(uint64_t guid, int index)
{
	require(fake_count < MAX_FAKE_DEVICES, "too many devices");
	if (!real_device)
		hide_real_devices();
	fakes[fake_count] =
		(struct fake_device){ .device = *real_device, .guid = guid, .index = index };
	return &fakes[fake_count++];
}

/* Where an answer names the device. Both are NULL if it does not. */
struct naming {
	__be64 *guid;
	uint32_t *index;
};

static struct naming naming_in(const struct command *command)
{
	const struct ucma_abi_query *query = command->request;
	struct ucma_abi_query_route_resp *route = command->response;
	struct ucma_abi_query_addr_resp *addresses = command->response;

	if (query->cmd == UCMA_CMD_QUERY_ROUTE)
		return (struct naming){ &route->node_guid, &route->ibdev_index };
	if (query->option == UCMA_QUERY_PATH)
		return (struct naming){ NULL, NULL };
	return (struct naming){ &addresses->node_guid, &addresses->ibdev_index };
}

static void note_preset_index(struct command *command)
{
	const struct naming naming = naming_in(command);

	if (naming.index)
		preset_index = *naming.index;
}

static void rename_device(struct command *command)
{
	const struct naming naming = naming_in(command);

	if (naming.guid && *naming.guid) {
		*naming.guid = htobe64(named_guid);
		*naming.index = named_index == NO_INDEX ? preset_index : (uint32_t)named_index;
	}
}

void kernel_names_device(uint64_t guid, int index)
{
	named_guid = guid;
	named_index = index;
	inject_before(UCMA_CMD_QUERY, note_preset_index);
	inject_after(UCMA_CMD_QUERY, rename_device);
	inject_before(UCMA_CMD_QUERY_ROUTE, note_preset_index);
	inject_after(UCMA_CMD_QUERY_ROUTE, rename_device);
}
