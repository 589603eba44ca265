// SPDX-License-Identifier: BSD-2-Clause
#include "cm/device/device.h"

#include <fcntl.h>
#include <stdlib.h>

#include "cm/device/entry.h"
#include "cm/kernel/ucma.h"
#include "common/api.h"
#include "common/clock.h"
#include "common/fd.h"
#include "common/macros.h"
#include "common/preload_hooks.h"
#include "common/verbs.h"

/* Soft-iWARP adds 4 bytes to the private data, and sends garbage if the sum passes 255. */
#define SIW_MAX_PRIVATE_DATA (UINT8_MAX - 4)

/* The memory that libibverbs needs for a scan, netlink's buffers above all. */
enum {
	SCAN_MEMORY = 64 * 1024
};

struct devices devices;

void devices_note_shown(void)
{
	if (!atomic_load(&devices.shown) && !preload_is_caller())
		atomic_store(&devices.shown, true);
}

static bool sorts_before(const struct entry *a, const struct entry *b)
{
	return a->index != b->index ? a->index < b->index : be64toh(a->guid) < be64toh(b->guid);
}

static void insert_listed(struct entry *entry, struct ibv_device *ibv)
{
	struct entry *next = first_entry();

	entry->index = (uint32_t)ibv_get_device_index(ibv); /* -1 is UCMA_NO_DEVICE_INDEX */
	entry->listed = true;
	while (next && !sorts_before(entry, next))
		next = next_entry(next);
	list_insert_after(&devices.entries, next ? next->node.previous : devices.entries.last,
			  &entry->node);
}

/* Takes back the closed entry of a device that a scan had overlooked, if there is one. */
static struct entry *revive(struct ibv_device *ibv)
{
	struct entry *entry;

	list_for_each(entry, &devices.retired, node)
		if (!entry->device.verbs && entry->guid == ibv_get_device_guid(ibv) &&
		    entry->index == (uint32_t)ibv_get_device_index(ibv)) {
			list_remove(&devices.retired, &entry->node);
			entry->given_up = false;
			break;
		}
	return entry;
}

static int add_entry(struct ibv_device *ibv)
{
	struct entry *entry = revive(ibv);

	if (!entry && (entry = calloc(1, sizeof(*entry))))
		entry->guid = ibv_get_device_guid(ibv);
	if (!entry)
		return -ENOMEM;
	entry->ibv = ibv;
	entry->scanned = ibv;
	insert_listed(entry, ibv);
	return 0;
}

/* libibverbs keeps a device's address, unless one of its scans has overlooked the device. */
static bool is_same_device(const struct entry *entry, struct ibv_device *ibv)
{
	const uint32_t index = (uint32_t)ibv_get_device_index(ibv);

	if (entry->removed)
		return false;
	if (entry->ibv == ibv)
		return true;
	if (!entry->device.verbs || index == UCMA_NO_DEVICE_INDEX ||
	    entry->guid != ibv_get_device_guid(ibv))
		return false;
	/* A scan that could not use netlink has learnt no index. */
	if (entry->index == UCMA_NO_DEVICE_INDEX)
		return !strcmp(ibv_get_device_name(entry->ibv), ibv_get_device_name(ibv));
	return entry->index == index;
}

/* Short of descriptors or memory, libibverbs leaves devices out, or blames the kernel. */
static int scan_once(struct ibv_device ***scan)
{
	int ret = fd_check_room();

	if (!ret)
		ret = memory_check_room(SCAN_MEMORY);
	if (ret)
		return ret;
	errno = 0;
	*scan = ibv_get_device_list(NULL);
	if (*scan && is_exhaustion(-errno)) {
		const int cause = -errno;

		ibv_free_device_list(*scan);
		return cause;
	}
	if (!*scan && errno == ENOSYS)
		return refuse(NULL, ENODEV, "the kernel has no RDMA support loaded (ib_uverbs)");
	return *scan ? 0 : last_error();
}

static bool finds(struct ibv_device *const *scan, const struct entry *entry)
{
	while (*scan && !is_same_device(entry, *scan))
		scan++;
	return *scan;
}

static bool misses_a_device(struct ibv_device *const *scan)
{
	for (struct entry *entry = first_entry(); entry; entry = next_entry(entry))
		if (entry->listed && !finds(scan, entry))
			return true;
	return !scan[0];
}

/* Brief exhaustion leaves no trace in errno, so a second scan confirms that a device is gone. */
static int scan_devices(struct ibv_device ***scan)
{
	const int ret = scan_once(scan);

	if (ret || !misses_a_device(*scan))
		return ret;
	ibv_free_device_list(*scan);
	return scan_once(scan);
}

static int mark_listed(struct ibv_device *ibv)
{
	struct entry *entry = first_entry();

	while (entry && !is_same_device(entry, ibv))
		entry = next_entry(entry);
	if (!entry)
		return add_entry(ibv);
	entry->listed = true;
	entry->given_up = false;
	entry->scanned = ibv;
	/* The list is sorted by index, so a new index moves the entry. */
	if (entry->index != (uint32_t)ibv_get_device_index(ibv)) {
		list_remove(&devices.entries, &entry->node);
		insert_listed(entry, ibv);
	}
	return 0;
}

/* A scan can overlook a device, so sysfs has the last word wherever it has one. */
static void mark_missing(struct entry *entry, bool give_up)
{
	if (entry->device.verbs &&
	    (!entry->context.has_sysfs || context_is_removed(&entry->context, entry->device.verbs)))
		entry->removed = true;
	entry->given_up |= give_up;
}

/*
 * A scan that the library makes for its own purposes does not give a vanished device up, because
 * the program may be about to free its verbs objects there.
 */
static int rescan(bool give_up)
{
	struct ibv_device **scan;
	int ret = scan_devices(&scan);

	if (ret)
		return ret;
	forget_shortcuts();
	for (struct entry *entry = first_entry(); entry; entry = next_entry(entry))
		entry->listed = false;
	for (size_t i = 0; scan[i]; i++)
		if (mark_listed(scan[i]))
			ret = -ENOMEM;
	for (struct entry *entry = first_entry(), *next; entry; entry = next) {
		next = next_entry(entry);
		if (entry->listed)
			continue;
		mark_missing(entry, give_up);
		if (!entry->references)
			entry_release(entry, clock_now_ns());
	}

	if (devices.scan)
		ibv_free_device_list(devices.scan);
	devices.scan = scan;
	return scan[0] ? ret : refuse(NULL, ENODEV, "libibverbs finds no RDMA device");
}

int devices_init(void)
{
	int ret;

	if (atomic_load(&devices.ready) && !atomic_load(&devices.is_new_child))
		return 0;
	ret = ucma_node_find();
	if (ret)
		return ret;

	lock_acquire(&devices.lock);
	if (!atomic_load(&devices.ready)) {
		ret = rescan(true);
		atomic_store(&devices.ready, !ret);
	}
	devices.is_new_child = false;
	devices_release_and_unlock();
	return ret;
}

static uint8_t clamp_depth(int depth)
{
	if (depth < 0)
		return 0;
	return depth > UINT8_MAX ? UINT8_MAX : (uint8_t)depth;
}

/* The description is kept for good, so a query that fails from exhaustion fails the call. */
static int describe(struct ibv_context *verbs, bool is_iwarp, struct device *device)
{
	struct ibv_device_attr attr = { 0 };
	int ret = verbs_error(ibv_query_device(verbs, &attr));

	if (ret)
		return ret;
	*device = (struct device){
		.verbs = verbs,
		.max_responder_resources = clamp_depth(attr.max_qp_rd_atom),
		.max_initiator_depth = clamp_depth(attr.max_qp_init_rd_atom),
		.max_iwarp_private_data =
			attr.vendor_id == SIW_VENDOR_ID ? SIW_MAX_PRIVATE_DATA : UINT8_MAX,
		.is_iwarp = is_iwarp,
	};
	for (unsigned int number = 1; !is_iwarp && number <= attr.phys_port_cnt; number++) {
		struct ibv_port_attr port = { .link_layer = IBV_LINK_LAYER_UNSPECIFIED };

		ret = verbs_error(ibv_query_port(verbs, (uint8_t)number, &port));
		if (is_exhaustion(ret))
			return ret;
		device->is_infiniband[number] = !ret && port.link_layer != IBV_LINK_LAYER_ETHERNET;
		device->requires_grh[number] =
			device->is_infiniband[number] && port.flags & IBV_QPF_GRH_REQUIRED;
	}
	return 0;
}

static int open_entry(struct entry *entry)
{
	const bool is_iwarp = entry->ibv->transport_type == IBV_TRANSPORT_IWARP;
	struct ibv_context *verbs;
	struct device device;
	int ret;

	if (entry->device.verbs)
		return 0;

	verbs = verbs_new(ibv_open_device(entry->ibv));
	ret = verbs ? describe(verbs, is_iwarp, &device) : creation_error();
	if (verbs && !ret) {
		verbs->cmd_fd = fd_hide(verbs->cmd_fd);
		verbs->async_fd = fd_hide(verbs->async_fd);
		context_examine(&entry->context, verbs);
		doorbell_wrap(verbs, entry->context.driver);
		entry->device = device;
		entry->was_opened = true;
		return 0;
	}
	trace_error(NULL, "cannot open %s: %s", ibv_get_device_name(entry->ibv), trace_result(ret));
	if (verbs)
		ibv_close_device(verbs);
	return ret;
}

/* GUIDs can repeat, so the index counts too wherever both sides know it. */
static struct entry *find_entry(__be64 guid, uint32_t index)
{
	for (struct entry *entry = first_entry(); entry; entry = next_entry(entry))
		if (entry->listed && entry->guid == guid &&
		    (entry->index == index || entry->index == UCMA_NO_DEVICE_INDEX ||
		     index == UCMA_NO_DEVICE_INDEX))
			return entry;
	return NULL;
}

static void note_use(struct entry *entry)
{
	if (!entry->shown && devices.shown)
		entry->shown = true;
}

static int get_locked(__be64 guid, uint32_t index, struct device **device)
{
	struct entry *entry = find_entry(guid, index);
	int ret = 0;

	if (!entry) {
		ret = rescan(true);
		entry = find_entry(guid, index);
	}
	if (!entry)
		return ret ? ret
			   : refuse(NULL, ENODEV, "libibverbs has no device with GUID %016llx",
				    (unsigned long long)be64toh(guid));
	ret = open_entry(entry);
	if (ret)
		return ret;

	/* The PD outlasts its ids, which halves the cost of creating a lone id. */
	if (!entry->device.pd)
		entry->device.pd = verbs_new(ibv_alloc_pd(entry->device.verbs));
	if (!entry->device.pd)
		return last_error();

	entry->references++;
	note_use(entry);
	atomic_store(&devices.shortcuts[index % SHORTCUTS], entry);
	*device = &entry->device;
	return 0;
}

/* Adds 1 or -1 to the references without the lock, unless they are or would become 0. */
static bool share(struct entry *entry, int change)
{
	size_t count = atomic_load(&entry->references);

	while (count && count + (size_t)change)
		if (atomic_compare_exchange_weak(&entry->references, &count,
						 count + (size_t)change))
			return true;
	return false;
}

int device_get(__be64 guid, uint32_t index, struct device **device)
{
	struct entry *known = atomic_load(&devices.shortcuts[index % SHORTCUTS]);
	int ret;

	if (!guid)
		return refuse(NULL, ENODEV, "the kernel names no device, or one whose GUID is 0");
	if (known && known->guid == guid && known->index == index && share(known, 1)) {
		note_use(known);
		*device = &known->device;
		return 0;
	}
	lock_acquire(&devices.lock);
	devices_forget_former_users();
	ret = get_locked(guid, index, device);
	devices_release_and_unlock();
	return ret;
}

void device_put(struct device *device)
{
	struct entry *entry = container_of(device, struct entry, device);

	if (share(entry, -1))
		return;
	lock_acquire(&devices.lock);
	entry->references--;
	devices_release_and_unlock();
}

int device_get_xrcd(struct device *device, struct ibv_xrcd **xrcd)
{
	struct entry *entry = container_of(device, struct entry, device);
	struct ibv_xrcd_init_attr attr = {
		.comp_mask = IBV_XRCD_INIT_ATTR_FD | IBV_XRCD_INIT_ATTR_OFLAGS,
		.fd = -1,
		.oflags = O_CREAT,
	};
	int ret;

	lock_acquire(&devices.lock);
	if (!entry->xrcd)
		entry->xrcd = verbs_new(ibv_open_xrcd(device->verbs, &attr));
	ret = entry->xrcd ? 0 : last_error();
	*xrcd = entry->xrcd;
	lock_release(&devices.lock);
	return ret;
}

/* Returns the length of the list, or a negative errno. */
static int list_locked(bool for_program, struct ibv_context ***result)
{
	struct ibv_context **list;
	size_t room = 1;
	int count = 0;
	int exhaustion = 0;
	int ret = rescan(for_program);

	if (ret)
		return ret;
	for (struct entry *entry = first_entry(); entry; entry = next_entry(entry))
		room++;
	list = calloc(room, sizeof(struct ibv_context *));
	if (!list)
		return -ENOMEM;

	for (struct entry *entry = first_entry(); entry; entry = next_entry(entry)) {
		ret = entry->listed ? open_entry(entry) : -ENODEV;
		/* ENOMEM may be the device's own, and lasting. A second try tells. */
		if (ret == -ENOMEM)
			ret = open_entry(entry);
		if (is_exhaustion(ret))
			exhaustion = ret;
		/* A list that omits a device because the process is exhausted would be wrong. */
		if (ret == -ENOMEM ? memory_check_room(SCAN_MEMORY) : is_exhaustion(ret)) {
			count = 0;
			break;
		}
		if (!ret)
			list[count++] = entry->device.verbs;
	}
	if (!count) {
		free(list);
		return exhaustion ? exhaustion : -ENODEV;
	}
	for (struct entry *entry = first_entry(); entry; entry = next_entry(entry))
		if (entry->listed && entry->device.verbs) {
			entry->references++;
			entry->shown = entry->shown || for_program;
		}
	*result = list;
	return count;
}

static int get_list(bool for_program, struct ibv_context ***list)
{
	int ret = ucma_node_find();

	if (ret)
		return ret;
	lock_acquire(&devices.lock);
	ret = list_locked(for_program, list);
	devices_release_and_unlock();
	return ret;
}

int device_list_get(struct ibv_context ***list)
{
	return get_list(false, list);
}

void device_list_put(struct ibv_context **list)
{
	lock_acquire(&devices.lock);
	for (size_t i = 0; list[i]; i++) {
		struct entry *entry = first_entry();

		while (entry && entry->device.verbs != list[i])
			entry = next_entry(entry);
		if (entry)
			entry->references--;
	}
	devices_release_and_unlock();
	free(list);
}

API struct ibv_context **rdma_get_devices(int *num_devices)
{
	struct ibv_context **list = NULL;
	const int ret = get_list(true, &list);

	if (num_devices)
		*num_devices = list ? ret : 0;
	api_result(NULL, list ? 0 : ret);
	return list;
}

API void rdma_free_devices(struct ibv_context **list)
{
	if (list)
		device_list_put(list);
	api_result(NULL, 0);
}
