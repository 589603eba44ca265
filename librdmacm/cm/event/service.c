// SPDX-License-Identifier: BSD-2-Clause
#include "cm/event/event.h"

#include <stdio.h>
#include <stdlib.h>
#include <sys/param.h>

#include "cm/wire/wire.h"

enum {
	USUAL_RECORDS = 6,
	/* A command has 16 bits for the size of its response. */
	MAX_RECORDS = (UINT16_MAX - sizeof(struct ucma_abi_query_ib_service_resp)) /
		      sizeof(struct ucma_user_service_rec),
};

void lookup_set_running(struct id *id, bool is_running)
{
	id->lookup.is_running = is_running;
}

struct rdma_addrinfo *lookup_swap_result(struct id *id, struct rdma_addrinfo *result)
{
	struct rdma_addrinfo *previous = id->lookup.result;

	id->lookup.result = result;
	return previous;
}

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

int service_start(struct id *id, const char *service)
{
	const struct ucma_abi_ib_service wanted = parse(service);
	const int ret = service_check_kernel(id);

	return ret ? ret : ucma_resolve_service(id_handle(id), &wanted);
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

int service_collect(struct id *id)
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
