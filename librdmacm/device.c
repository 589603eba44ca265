// SPDX-License-Identifier: BSD-2-Clause
#include "device.h"

#include <fcntl.h>
#include <stdlib.h>

#include "ucma.h"
#include "ucma_node.h"
#include "util/api.h"
#include "util/fd.h"
#include "util/fork.h"
#include "util/macros.h"

/* Soft-iWARP adds 4 bytes to the private data, and sends garbage if the sum passes 255. */
enum {
	SIW_VENDOR_ID = 0x626d74,
	SIW_MAX_PRIVATE_DATA = UINT8_MAX - 4,
};

struct entry {
	struct device device;
	struct entry *next;
	struct ibv_device *ibv; /* valid while listed, and for ever once opened */
	struct ibv_xrcd *xrcd;
	__be64 guid;
	uint32_t index;
	size_t references;
	bool listed;   /* found by the latest scan */
	bool given_up; /* not listed, and to be retired after its last user */
};

static struct {
	struct lock lock;
	struct entry *entries;	  /* in the kernel's order */
	struct entry *retired;	  /* see retire() */
	struct ibv_device **scan; /* keeps the ibv_device of unopened entries alive */
	atomic_bool ready;
} devices = { .lock = LOCK_INITIALIZER };

/* libibverbs takes this mutex whenever a CQ comes or goes, and a child inherits the contexts. */
static void lock_contexts(void)
{
	for (const struct entry *entry = devices.entries; entry; entry = entry->next)
		if (entry->device.verbs)
			pthread_mutex_lock(&entry->device.verbs->mutex);
}

static void unlock_contexts(void)
{
	for (const struct entry *entry = devices.entries; entry; entry = entry->next)
		if (entry->device.verbs)
			pthread_mutex_unlock(&entry->device.verbs->mutex);
}

FORK_GUARD(.lock = &devices.lock, .before = lock_contexts, .after = unlock_contexts)

static bool sorts_before(const struct entry *a, const struct entry *b)
{
	return a->index != b->index ? a->index < b->index : be64toh(a->guid) < be64toh(b->guid);
}

static int add_entry(struct ibv_device *ibv)
{
	struct entry *entry = calloc(1, sizeof(*entry));
	struct entry **link = &devices.entries;

	if (!entry)
		return -ENOMEM;
	entry->ibv = ibv;
	entry->guid = ibv_get_device_guid(ibv);
	entry->index = (uint32_t)ibv_get_device_index(ibv); /* -1 is UCMA_NO_DEVICE_INDEX */
	entry->listed = true;

	while (*link && !sorts_before(entry, *link))
		link = &(*link)->next;
	entry->next = *link;
	*link = entry;
	return 0;
}

/*
 * Lets go of a vanished device. Some drivers cannot finish a removal while a descriptor is open,
 * yet the application may hold the context pointer for ever. So the descriptors are closed and the
 * memory stays: a late verbs call fails with EBADF and does not crash.
 */
static void retire(struct entry *entry)
{
	struct ibv_context *verbs = entry->device.verbs;
	int fds[2];

	if (!verbs) {
		free(entry);
		return;
	}
	trace_info(NULL, "%s is gone", ibv_get_device_name(entry->ibv));
	if (entry->xrcd)
		ibv_close_xrcd(entry->xrcd);
	if (entry->device.pd)
		ibv_dealloc_pd(entry->device.pd);

	fds[0] = verbs->cmd_fd;
	fds[1] = verbs->async_fd;
	verbs->cmd_fd = -1;
	verbs->async_fd = -1;
	for (size_t i = 0; i < ARRAY_SIZE(fds); i++)
		if (fds[i] >= 0)
			fd_close(fds[i]);

	entry->next = devices.retired;
	devices.retired = entry;
}

static void retire_unused(void)
{
	for (struct entry **link = &devices.entries; *link;) {
		struct entry *entry = *link;

		if (!entry->given_up || entry->references) {
			link = &entry->next;
		} else {
			*link = entry->next;
			retire(entry);
		}
	}
}

/* libibverbs keeps a device's address, unless one of its scans has overlooked the device. */
static bool is_same_device(const struct entry *entry, struct ibv_device *ibv)
{
	return entry->ibv == ibv || (entry->device.verbs && entry->index != UCMA_NO_DEVICE_INDEX &&
				     entry->index == (uint32_t)ibv_get_device_index(ibv) &&
				     entry->guid == ibv_get_device_guid(ibv));
}

/* Short of descriptors or memory, libibverbs leaves devices out, or blames the kernel. */
static int scan_devices(struct ibv_device ***scan)
{
	const int ret = fd_check_room();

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

static int mark_listed(struct ibv_device *ibv)
{
	for (struct entry *entry = devices.entries; entry; entry = entry->next)
		if (is_same_device(entry, ibv)) {
			entry->listed = true;
			return 0;
		}
	return add_entry(ibv);
}

/*
 * A scan that the library makes for its own purposes leaves a vanished device open, because the
 * program may be about to free its verbs objects there.
 */
static int rescan(bool give_up)
{
	struct ibv_device **scan;
	int ret = scan_devices(&scan);

	if (ret)
		return ret;
	for (struct entry *entry = devices.entries; entry; entry = entry->next)
		entry->listed = false;
	for (size_t i = 0; scan[i]; i++)
		if (mark_listed(scan[i]))
			ret = -ENOMEM;
	for (struct entry *entry = devices.entries; entry; entry = entry->next)
		entry->given_up =
			!entry->listed && (entry->given_up || give_up || !entry->device.verbs);
	retire_unused();

	if (devices.scan)
		ibv_free_device_list(devices.scan);
	devices.scan = scan;
	return scan[0] ? ret : refuse(NULL, ENODEV, "libibverbs finds no RDMA device");
}

int devices_init(void)
{
	int ret;

	if (atomic_load(&devices.ready))
		return 0;
	ret = ucma_node_find();
	if (ret)
		return ret;

	lock_acquire(&devices.lock);
	if (!atomic_load(&devices.ready)) {
		ret = rescan(true);
		atomic_store(&devices.ready, !ret);
	}
	lock_release(&devices.lock);
	return ret;
}

static uint8_t clamp_depth(int depth)
{
	if (depth < 0)
		return 0;
	return depth > UINT8_MAX ? UINT8_MAX : (uint8_t)depth;
}

static int open_entry(struct entry *entry)
{
	struct ibv_device_attr attr = { 0 };
	struct ibv_context *verbs;
	int ret;

	if (entry->device.verbs)
		return 0;

	verbs = ibv_open_device(entry->ibv);
	ret = verbs ? verbs_error(ibv_query_device(verbs, &attr)) : last_error();
	if (ret) {
		trace_error(NULL, "cannot open %s: %s", ibv_get_device_name(entry->ibv),
			    trace_result(ret));
		if (verbs)
			ibv_close_device(verbs);
		return ret;
	}
	entry->device = (struct device){
		.verbs = verbs,
		.max_responder_resources = clamp_depth(attr.max_qp_rd_atom),
		.max_initiator_depth = clamp_depth(attr.max_qp_init_rd_atom),
		.max_iwarp_private_data =
			attr.vendor_id == SIW_VENDOR_ID ? SIW_MAX_PRIVATE_DATA : UINT8_MAX,
		.is_iwarp = entry->ibv->transport_type == IBV_TRANSPORT_IWARP,
	};
	for (unsigned int number = 1; number <= attr.phys_port_cnt; number++) {
		struct ibv_port_attr port = { .link_layer = IBV_LINK_LAYER_UNSPECIFIED };

		entry->device.is_infiniband[number] =
			!entry->device.is_iwarp && !ibv_query_port(verbs, (uint8_t)number, &port) &&
			port.link_layer != IBV_LINK_LAYER_ETHERNET;
	}
	return 0;
}

/* GUIDs can repeat, so the index counts too wherever both sides know it. */
static struct entry *find_entry(__be64 guid, uint32_t index)
{
	for (struct entry *entry = devices.entries; entry; entry = entry->next)
		if (entry->listed && entry->guid == guid &&
		    (entry->index == index || entry->index == UCMA_NO_DEVICE_INDEX ||
		     index == UCMA_NO_DEVICE_INDEX))
			return entry;
	return NULL;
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

	/* The PD outlasts its ids, which halves the cost of a lone one. */
	if (!entry->device.pd)
		entry->device.pd = ibv_alloc_pd(entry->device.verbs);
	if (!entry->device.pd)
		return last_error();

	entry->references++;
	*device = &entry->device;
	return 0;
}

int device_get(__be64 guid, uint32_t index, struct device **device)
{
	int ret;

	if (!guid)
		return refuse(NULL, ENODEV, "the kernel names no device, or one whose GUID is 0");
	lock_acquire(&devices.lock);
	ret = get_locked(guid, index, device);
	lock_release(&devices.lock);
	return ret;
}

static void put_locked(struct entry *entry)
{
	if (!--entry->references && entry->given_up)
		retire_unused();
}

void device_put(struct device *device)
{
	lock_acquire(&devices.lock);
	put_locked(container_of(device, struct entry, device));
	lock_release(&devices.lock);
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
		entry->xrcd = ibv_open_xrcd(device->verbs, &attr);
	ret = entry->xrcd ? 0 : last_error();
	*xrcd = entry->xrcd;
	lock_release(&devices.lock);
	return ret;
}

/* Returns the length of the list, or a negative errno. */
static int list_locked(bool give_up, struct ibv_context ***result)
{
	struct ibv_context **list;
	size_t room = 1;
	int count = 0;
	int ret = rescan(give_up);

	if (ret)
		return ret;
	for (const struct entry *entry = devices.entries; entry; entry = entry->next)
		room++;
	list = calloc(room, sizeof(struct ibv_context *));
	if (!list)
		return -ENOMEM;

	for (struct entry *entry = devices.entries; entry; entry = entry->next) {
		ret = entry->listed ? open_entry(entry) : -ENODEV;
		/* A list that lacks a device for this reason would be a wrong answer. */
		if (ret == -EMFILE || ret == -ENFILE)
			break;
		if (!ret)
			list[count++] = entry->device.verbs;
	}
	if (!count || ret == -EMFILE || ret == -ENFILE) {
		free(list);
		return is_exhaustion(ret) ? ret : -ENODEV;
	}
	for (struct entry *entry = devices.entries; entry; entry = entry->next)
		if (entry->listed && entry->device.verbs)
			entry->references++;
	*result = list;
	return count;
}

static int get_list(bool give_up, struct ibv_context ***list)
{
	int ret = ucma_node_find();

	if (ret)
		return ret;
	lock_acquire(&devices.lock);
	ret = list_locked(give_up, list);
	lock_release(&devices.lock);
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
		struct entry *entry = devices.entries;

		while (entry && entry->device.verbs != list[i])
			entry = entry->next;
		if (entry)
			put_locked(entry);
	}
	lock_release(&devices.lock);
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
