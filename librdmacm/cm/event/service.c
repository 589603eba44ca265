// SPDX-License-Identifier: BSD-2-Clause
#include "cm/event/event.h"

#include <stdio.h>
#include <stdlib.h>
#include <sys/param.h>

#include "cm/id/parts.h"
#include "cm/wire/wire.h"

enum {
	USUAL_RECORDS = 6,
	/* A command has 16 bits for the size of its response. */
	MAX_RECORDS = (UINT16_MAX - sizeof(struct ucma_abi_query_ib_service_resp)) /
		      sizeof(struct ucma_user_service_rec),
};

static struct ucma_abi_ib_service parse(const char *text)
{
	struct ucma_abi_ib_service service = { .flags = UCMA_IB_SERVICE_FLAG_ID };
	char *end;

	errno = 0;
	service.service_id = strtoull(text, &end, 0);
	if (*text >= '0' && *text <= '9' && !*end && !errno)
		return service;

	service = (struct ucma_abi_ib_service){ .flags = UCMA_IB_SERVICE_FLAG_NAME };
	snprintf((char *)service.service_name, sizeof(service.service_name), "%s", text);
	return service;
}

int service_check_kernel(const struct id *id)
{
	const int ret = ucma_check_service_commands(id_handle(id));

	return ret == -ENOSYS ? refuse(id, EOPNOTSUPP, "RAI_SA needs Linux 6.18 or later") : ret;
}

bool service_query_is(const struct id *id, const char *service, enum service_query state)
{
	return id->lookup.service_query == state && strcmp(id->lookup.service, service) == 0;
}

static int send_query(struct id *id, const char *service)
{
	const struct ucma_abi_ib_service wanted = parse(service);
	char *copy;
	int ret = service_check_kernel(id);

	if (ret)
		return ret;
	if (id->lookup.service_query == SERVICE_OVERDUE)
		return refuse(id, EBUSY, "the kernel is still asking for another service");
	copy = strdup(service);
	ret = copy ? ucma_resolve_service(id_handle(id), &wanted) : -ENOMEM;
	if (!ret) {
		free(id->lookup.service);
		id->lookup.service = copy;
		return 0;
	}
	free(copy);
	if (ret == -EINVAL)
		return refuse(id, EINVAL,
			      "RAI_SA needs an id that is bound to a port, and no more");
	return ret == -EOPNOTSUPP ? refuse(id, EOPNOTSUPP, "RAI_SA needs InfiniBand") : ret;
}

int service_start(struct id *id, const char *service)
{
	const int ret =
		service_query_is(id, service, SERVICE_OVERDUE) ? 0 : send_query(id, service);

	if (ret)
		return ret;
	id->lookup.service_query = SERVICE_AWAITED;
	id->lookup.is_running = true;
	return 0;
}

/* Returns how many records the buffer now holds, or a negative errno. */
static int fetch(const struct id *id, uint32_t room,
		 struct ucma_abi_query_ib_service_resp **records)
{
	const size_t size = sizeof(**records) + room * sizeof((*records)->recs[0]);
	int ret;

	free(*records);
	*records = malloc(size);
	if (!*records)
		return -ENOMEM;
	ret = ucma_query_service(id_handle(id), *records, (uint16_t)size);
	return ret ? ret : (int)MIN((*records)->num_service_recs, room);
}

static int prepend(struct rdma_addrinfo **list, const struct ucma_user_service_rec *record)
{
	static const struct rdma_addrinfo model = { .ai_flags = RAI_SA,
						    .ai_family = AF_IB,
						    .ai_port_space = RDMA_PS_IB };
	union sockaddr_any addr = sockaddr_from_host(AF_IB, record->gid);
	struct rdma_addrinfo *info = addrinfo_like(&model);

	if (!info)
		return -ENOMEM;
	info->ai_next = *list;
	*list = info;
	addr.ib.sib_pkey = record->pkey;
	addr.ib.sib_sid = record->id;
	addr.ib.sib_sid_mask = htobe64(UINT64_MAX);
	return addrinfo_fill_addr(&info->ai_dst_addr, &info->ai_dst_len, &addr.sa, sizeof(addr.ib));
}

static int list_records(struct id *id)
{
	struct rdma_addrinfo *list = NULL;
	struct ucma_abi_query_ib_service_resp *records = NULL;
	int count = fetch(id, USUAL_RECORDS, &records);
	int ret;

	if (count > 0 && records->num_service_recs > (uint32_t)count)
		count = fetch(id, MIN(records->num_service_recs, MAX_RECORDS), &records);
	ret = count ? MIN(count, 0) : -ENOENT;
	while (!ret && count)
		ret = prepend(&list, &records->recs[--count]);
	free(records);

	if (ret)
		addrinfo_free(list);
	else
		id->lookup.result = list;
	return ret;
}

/*
 * The kernel has made the first record the id's destination. In that state it refuses to be given
 * a path, so the route stays ROUTE_WITH_KERNEL: it is not built locally, nor taken from a cache.
 */
static int collect(struct id *id)
{
	const int ret = query_resolved(id, AF_IB);

	return ret ? ret : list_records(id);
}

int service_handle_event(struct id *id, struct event *event)
{
	const bool is_overdue = id->lookup.service_query == SERVICE_OVERDUE;
	const bool is_answered = event->pub.event == RDMA_CM_EVENT_ADDRINFO_RESOLVED;

	id->lookup.service_query = is_answered ? SERVICE_ANSWERED : SERVICE_NONE;
	if (is_overdue)
		return EVENT_HIDDEN;
	id->lookup.is_running = false;
	if (is_answered)
		event->pub.status = collect(id);
	/* The kernel's word for an empty table of records. */
	else if (event->pub.status == -ENODATA)
		event->pub.status = -ENOENT;

	if (event->pub.status)
		event->pub.event = RDMA_CM_EVENT_ADDRINFO_ERROR;
	else
		id->lookup.service_query = SERVICE_NONE;
	return 0;
}

int service_repeat_answer(struct id *id)
{
	int ret = collect(id);

	if (ret)
		return ret;
	ret = post_event(id, RDMA_CM_EVENT_ADDRINFO_RESOLVED, 0);
	if (ret)
		addrinfo_free(lookup_swap_result(id, NULL));
	else
		id->lookup.service_query = SERVICE_NONE;
	return ret;
}
