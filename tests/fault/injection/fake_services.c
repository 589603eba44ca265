// SPDX-License-Identifier: BSD-2-Clause
#include "fake_services.h"

#include <unistd.h>

#include "suites.h"

enum {
	RESOLVE_IB_SERVICE = 23,
	WRITE_CM_EVENT = 24,
	QUERY_IB_SERVICE = 3,
	RECORD_SIZE = 176,
	MAX_HANDLES = 64,
};

struct fake_services fake_services;

static struct fake_id {
	uint64_t cookie;
	bool asking;
	bool answered;
} ids[MAX_HANDLES];

/* One queued event is enough for these tests. */
static struct ucma_abi_event_resp queued;

static struct fake_id *id_with(uint32_t handle)
{
	require(handle < MAX_HANDLES, "handle %u is too high", handle);
	return &ids[handle];
}

static uint32_t word_at(const struct command *command, size_t offset)
{
	uint32_t word;

	memcpy(&word, (const char *)command->request + offset, sizeof(word));
	return word;
}

static void note_id(struct command *command)
{
	const struct ucma_abi_create_id *request = command->request;
	const struct ucma_abi_create_id_resp *response = command->response;

	*id_with(response->id) = (struct fake_id){ .cookie = request->uid };
}

static void queue(uint32_t handle, uint32_t type, uint32_t status)
{
	require(!queued.uid, "an event is queued already");
	queued = (struct ucma_abi_event_resp){
		.uid = id_with(handle)->cookie, .id = handle, .event = type, .status = status
	};
}

static void write_event(struct command *command)
{
	const uint32_t type = word_at(command, 16);

	require(command->size >= 328 && (type == 18 || type == 19), "the kernel would refuse it");
	queue(word_at(command, 8), type, word_at(command, 20));
	memcpy((char *)&queued + 20, (const char *)command->request + 24, sizeof(uint64_t));
	command->result = (ssize_t)command->size;
}

static void hand_out_queued(struct command *command)
{
	if (!queued.uid)
		return;
	memcpy(command->response, &queued, sizeof(queued));
	queued.uid = 0;
	command->result = (ssize_t)command->size;
}

/* The real kernel gives the id the first record's address, and its event is renamed. */
static void resolve_first_record(int fd, uint32_t handle)
{
	union address address = fabric_address(OTHER_DEVICE, AF_IB);
	struct ucma_abi_resolve_addr request = {
		.cmd = UCMA_CMD_RESOLVE_ADDR,
		.in = sizeof(request) - sizeof(struct ucma_abi_cmd_hdr),
		.id = handle,
		.timeout_ms = RESOLVE_TIMEOUT_MS,
		.dst_size = sizeof(address.sib),
	};

	address.sib.sib_sid = htobe64(FIRST_SERVICE_ID);
	address.sib.sib_sid_mask = UINT64_MAX;
	request.dst_addr = address.storage;
	id_with(handle)->asking = true;
	require(write(fd, &request, sizeof(request)) > 0, "cannot resolve: %s", strerror(errno));
}

static void rename_event(struct command *command)
{
	struct ucma_abi_event_resp *event = command->response;
	struct fake_id *id = id_with(event->id);

	if (id->asking && event->event == RDMA_CM_EVENT_ADDR_RESOLVED) {
		event->event = 16;
		id->asking = false;
		id->answered = true;
	}
}

static void resolve_service(struct command *command)
{
	const char *request = command->request;
	const uint32_t handle = word_at(command, 8);

	require(command->size == 96 && word_at(command, 4) == 88 && !word_at(command, 12),
		"the command is malformed");
	memcpy(&fake_services.id, request + 16, sizeof(fake_services.id));
	memcpy(fake_services.name, request + 24, sizeof(fake_services.name));
	fake_services.flags = word_at(command, 88);

	command->result = (ssize_t)command->size;
	if (id_with(handle)->answered)
		command->result = -EINVAL;
	else if (fake_services.misses-- > 0)
		queue(handle, 17, (uint32_t)-ENOENT);
	else
		resolve_first_record(command->fd, handle);
}

static void query_records(struct command *command)
{
	const struct ucma_abi_query *request = command->request;
	char *record = (char *)command->response + 8;
	const char *end = (char *)command->response + request->out;

	if (request->option != QUERY_IB_SERVICE)
		return;
	if (!id_with(request->id)->answered) {
		command->result = -ENODATA;
		return;
	}
	memcpy(command->response, &fake_services.records, sizeof(fake_services.records));
	for (uint32_t n = 0; n < fake_services.records && end - record >= RECORD_SIZE; n++) {
		const union address host = fabric_address(OTHER_DEVICE, AF_IB);
		const __be64 service_id = htobe64(FIRST_SERVICE_ID + n);

		memcpy(record, &service_id, sizeof(service_id));
		memcpy(record + 8, &host.sib.sib_addr, sizeof(host.sib.sib_addr));
		memcpy(record + 24, &host.sib.sib_pkey, sizeof(host.sib.sib_pkey));
		record += RECORD_SIZE;
	}
	command->result = (ssize_t)command->size;
}

void pretend_linux_6_18(void)
{
	fake_services = (struct fake_services){ .records = 1 };
	inject_after(UCMA_CMD_CREATE_ID, note_id);
	inject_before(WRITE_CM_EVENT, write_event);
	inject_before(RESOLVE_IB_SERVICE, resolve_service);
	inject_before(UCMA_CMD_QUERY, query_records);
	inject_before(UCMA_CMD_GET_EVENT, hand_out_queued);
	inject_after(UCMA_CMD_GET_EVENT, rename_event);
}
