// SPDX-License-Identifier: GPL-2.0
/* Service records, and the RMPP transfers that list them. */
#include "sa.h"

#define MAX_SERVICES  512
#define MAX_TRANSFERS 16

static struct registration {
	struct sa_service record;
	const struct memib_port *only_for; /* or NULL */
} services[MAX_SERVICES];
static unsigned int service_count;

/* The latest queries. An acknowledgement names its query only by the transaction ID. */
static struct transfer {
	__be64 tid;
	const struct memib_port *asker;
	ib_sa_comp_mask given;
	struct sa_service query;
	u32 sent; /* segments */
	u32 window_end;
} transfers[MAX_TRANSFERS];
static unsigned int transfer_count;

static int add_service(const char *text)
{
	struct registration *new = &services[service_count];
	unsigned int port, only_for;
	u16 pkey;
	u64 id;

	if (service_count == MAX_SERVICES)
		return -ENOSPC;
	memset(new, 0, sizeof(*new));
	if (sscanf(text, "%llx %63s %u %hx %u", &id, new->record.name, &port, &pkey, &only_for) !=
	    5)
		return -EINVAL;
	if (!port || port > MEMIB_PORTS || only_for > MEMIB_PORTS)
		return -EINVAL;
	new->record.id = cpu_to_be64(id);
	new->record.gid = memib_ports[port - 1].gid;
	new->record.pkey = cpu_to_be16(pkey);
	new->record.lease = cpu_to_be32(U32_MAX);
	new->only_for = only_for ? &memib_ports[only_for - 1] : NULL;
	service_count++;
	return 0;
}

static ssize_t services_store(struct device *device, struct device_attribute *file,
			      const char *text, size_t length)
{
	int error = 0;

	spin_lock_irq(&memib_lock);
	if (sysfs_streq(text, "none"))
		service_count = 0;
	else
		error = add_service(text);
	spin_unlock_irq(&memib_lock);
	return error ?: length;
}

struct device_attribute memib_sa_services_file = __ATTR_WO(services);

static bool is_listed(const struct registration *service, const struct transfer *transfer)
{
	const struct sa_service *record = &service->record, *query = &transfer->query;

	if (service->only_for && service->only_for != transfer->asker)
		return false;
	if ((transfer->given & IB_SA_SERVICE_REC_SERVICE_ID) && record->id != query->id)
		return false;
	return !(transfer->given & IB_SA_SERVICE_REC_SERVICE_NAME) ||
	       !strncmp(record->name, query->name, sizeof(record->name));
}

/* Copies the table's bytes from `start` on, as far as they fit. Returns the table's size. */
static u32 copy_table(struct sa_mad *mad, const struct transfer *transfer, u32 start)
{
	u32 size = 0;

	memset(mad->bytes, 0, sizeof(mad->bytes));
	for (unsigned int index = 0; index < service_count; index++) {
		const u32 from = max(size, start);
		const u32 to =
			min_t(u32, size + sizeof(struct sa_service), start + IB_MGMT_SA_DATA);

		if (!is_listed(&services[index], transfer))
			continue;
		if (from < to)
			memcpy(mad->bytes + (from - start),
			       (const u8 *)&services[index].record + (from - size), to - from);
		size += sizeof(struct sa_service);
	}
	return size;
}

static void write_segment(struct sa_mad *mad, struct transfer *transfer)
{
	const u32 start = transfer->sent++ * IB_MGMT_SA_DATA;
	const u32 size = copy_table(mad, transfer, start);
	u8 flags = IB_MGMT_RMPP_FLAG_ACTIVE;
	u32 payload = 0;

	/* The first segment has the whole payload's length, and the last one its own. */
	if (transfer->sent == 1) {
		flags |= IB_MGMT_RMPP_FLAG_FIRST;
		payload = size + DIV_ROUND_UP(size, IB_MGMT_SA_DATA) * sizeof(mad->sa);
	}
	if (size <= start + IB_MGMT_SA_DATA) {
		flags |= IB_MGMT_RMPP_FLAG_LAST;
		payload = size - min(size, start) + sizeof(mad->sa);
		transfer->asker = NULL;
	}
	memib_sa_frame_segment(mad, transfer->sent, flags, payload, sizeof(struct sa_service));
}

enum sa_status memib_sa_list_services(struct sa_mad *mad, const struct memib_port *asker)
{
	struct transfer *transfer = &transfers[transfer_count++ % MAX_TRANSFERS];

	memib_counters[MEMIB_SERVICE_QUERIES]++;
	*transfer = (struct transfer){ .tid = mad->header.tid,
				       .asker = asker,
				       .given = mad->sa.comp_mask,
				       .query = mad->service,
				       .window_end = 1 };
	write_segment(mad, transfer);
	return SA_OK;
}

bool memib_sa_next_segment(struct sa_mad *mad, const struct memib_port *asker)
{
	for (struct transfer *each = transfers; each < transfers + MAX_TRANSFERS; each++) {
		if (each->asker != asker || each->tid != mad->header.tid)
			continue;
		if (mad->rmpp.rmpp_type == IB_MGMT_RMPP_TYPE_ACK)
			each->window_end = be32_to_cpu(mad->rmpp.paylen_newwin);
		if (each->sent >= each->window_end)
			return false;
		mad->header.method = IB_SA_METHOD_GET_TABLE_RESP;
		write_segment(mad, each);
		return true;
	}
	return false;
}
