// SPDX-License-Identifier: BSD-2-Clause
/* Many connections on one event channel: the server sends, the client answers, both disconnect. */
#include <errno.h>
#include <stdio.h>

#include "batch.h"

#define DEFAULT_PORT	7471
#define MAX_ACK_TIMEOUT 31

static const char help[] =
	"Usage: ucmatose [OPTION]...            (server)\n"
	"       ucmatose -s SERVER [OPTION]...  (client)\n"
	"Exchange messages over RC connections. Give both sides the same counts and size.\n"
	"\n" BATCH_CLIENT_HELP BATCH_HELP "  -p PORT     the server's port (default 7471)\n"
	"  -P SPACE    port space: tcp (default) or ib\n"
	"  -a N        wait 4.096 * 2^N microseconds for each acknowledgement, 0 to 31\n"
	"  -m          move to a new event channel before disconnecting\n";

static int await_all(struct batch *batch, enum rdma_cm_event_type type)
{
	for (uint32_t i = 0; i < batch->ep_count; i++) {
		if (ep_await_event(&batch->eps[i], type))
			return -1;
	}
	return 0;
}

static void disconnect_all(struct batch *batch)
{
	/* This can fail only for a connection that has ended already. */
	for (uint32_t i = 0; i < batch->ep_count; i++)
		rdma_disconnect(batch->eps[i].id);
}

/* Events that are still queued move along with their ids. */
static int migrate_all(struct batch *batch, struct rdma_event_channel *channel)
{
	for (uint32_t i = 0; i < batch->ep_count; i++) {
		if (rdma_migrate_id(batch->eps[i].id, channel))
			return fail_call("rdma_migrate_id", errno);
	}
	puts("migrated to a new event channel");
	return 0;
}

static int exchange(struct batch *batch)
{
	if (batch->spec.remote)
		return batch_connect(batch) || batch_receive(batch, NULL) || batch_send(batch);
	return batch_accept(batch) || await_all(batch, RDMA_CM_EVENT_ESTABLISHED) ||
	       batch_send(batch) || batch_receive(batch, NULL);
}

/* The server disconnects first, since only it knows when the last answer has arrived. */
static int disconnect(struct batch *batch)
{
	if (!batch->spec.remote)
		disconnect_all(batch);
	if (await_all(batch, RDMA_CM_EVENT_DISCONNECTED))
		return -1;
	if (batch->spec.remote)
		disconnect_all(batch);
	puts("disconnected");
	return 0;
}

int main(int argc, char **argv)
{
	static const char *const spaces[] = { "tcp", "ib", NULL };
	struct batch batch = {
		BATCH_DEFAULTS,
		.spec = { .port = DEFAULT_PORT, .port_space = RDMA_PS_TCP, .qp_type = IBV_QPT_RC },
	};
	struct rdma_event_channel *new_channel = NULL;
	bool migrate = false;
	int option, result;

	while ((option = next_option(argc, argv, "s:f:t:b:c:C:S:p:P:a:m", help)) != -1) {
		if (option == 'p')
			batch.spec.port = port_argument();
		else if (option == 'P')
			batch.spec.port_space = word_argument(spaces) ? RDMA_PS_IB : RDMA_PS_TCP;
		else if (option == 'a')
			batch.ack_timeout = (int)number_argument(0, MAX_ACK_TIMEOUT);
		else if (option == 'm')
			migrate = true;
		else
			batch_option(&batch, option);
	}

	result = batch_start(&batch) || exchange(&batch);
	if (!result && migrate) {
		new_channel = ep_create_channel();
		result = !new_channel || migrate_all(&batch, new_channel);
	}
	result = batch_finish(&batch, result || disconnect(&batch));
	/* A channel must outlive its ids. */
	if (new_channel)
		rdma_destroy_event_channel(new_channel);
	return result;
}
