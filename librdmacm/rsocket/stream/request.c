// SPDX-License-Identifier: BSD-2-Clause
/*
 * Sends a connection request. On iWARP that blocks in two places. Soft-iWARP makes its TCP
 * connection inside rdma_connect(), so a worker calls that. Destroying the id or its QP waits for
 * the answer, so a request that its stream abandons keeps both until then.
 */
#include "rsocket/stream/stream.h"

#include <assert.h>
#include <stdlib.h>

#include "common/worker.h"

enum {
	/* Soft-RoCE takes a retry count of 7 to mean for ever, so a lost link would end no call. */
	TRANSPORT_RETRIES = 6,
	ENDLESS_RNR_RETRIES = 7,
};

struct request_message {
	struct rdma_conn_param param;
	/* On AF_IB the caller supplies the IP header's bytes, and rsockets leave them zero. */
	uint8_t private_data[RDMA_IP_HEADER_SIZE + sizeof(struct wire_hello)];
};

/* An iWARP request. The id and the worker each hold a reference. */
struct request {
	struct rsock sock;     /* has no descriptor, and only receives the id's events */
	struct stream *stream; /* a reference */
	struct rdma_cm_id *id;
	struct task task;
	struct request_message message;

	/* Under the stream's lock. */
	struct stream_qp qp; /* once the stream has abandoned the request */
	bool has_worker;
	bool device_removed; /* no answer will come */
	bool has_ended;
};

static_assert(offsetof(struct request, sock) == 0, "request_of() is a cast");

static struct request *request_of(struct rsock *sock)
{
	return (struct request *)(void *)sock;
}

static void fill_message(struct request_message *message, const struct stream *stream)
{
	const struct wire_hello hello = wire_hello_build(&stream->flow.own);
	const size_t skip = stream->sock.family == AF_IB ? RDMA_IP_HEADER_SIZE : 0;

	*message = (struct request_message){
		.param = { .private_data = message->private_data,
			   .private_data_len = (uint8_t)(skip + sizeof(hello)),
			   .responder_resources = stream->qp.iwarp,
			   .initiator_depth = stream->qp.iwarp,
			   .flow_control = 1,
			   .retry_count = TRANSPORT_RETRIES,
			   .rnr_retry_count = ENDLESS_RNR_RETRIES },
	};
	memcpy(message->private_data + skip, &hello, sizeof(hello));
}

void stream_abandon_request(struct stream *stream)
{
	stream->request->qp = stream->qp;
	stream->request = NULL;
	stream->abandoned_requests++;
	stream->id = NULL;
	stream->qp = (struct stream_qp){ 0 };
	free(stream->flow.regions);
	stream->flow = (struct flow){ 0 };
}

/* The stream's lock is released meanwhile, and the caller has a reference of its own. */
static void destroy_abandoned(struct request *request)
{
	struct stream *stream = request->stream;

	request->has_ended = true;
	rsock_unlock(&stream->sock);
	stream_qp_close(&request->qp, request->id);
	rdma_destroy_id(request->id);
	entry_put(&request->sock.entry);
	rsock_lock(&stream->sock);
	stream->abandoned_requests--;
	rsock_mark_changed(&stream->sock, 0);
}

static void finish_task(struct request *request, int ret)
{
	struct stream *stream = request->stream;

	rsock_lock(&stream->sock);
	request->has_worker = false;
	if (ret && stream->request == request)
		stream_fail(stream, -ret);
	if ((ret || request->device_removed) && !request->has_ended)
		destroy_abandoned(request);
	rsock_unlock(&stream->sock);
	entry_put(&request->sock.entry);
}

static void connect_in_worker(struct task *task)
{
	struct request *request = container_of(task, struct request, task);

	cancel_disable();
	finish_task(request, rdma_connect(request->id, &request->message.param) ? last_error() : 0);
}

static void destroy_in_worker(struct task *task)
{
	cancel_disable();
	finish_task(container_of(task, struct request, task), 0);
}

static bool submit(struct request *request, void (*run)(struct task *task))
{
	request->task.run = run;
	request->has_worker = !worker_submit(TASK_CONNECTION, &request->task);
	/* The worker needs the stream's lock to finish, so its reference can be taken now. */
	if (request->has_worker)
		entry_get(&request->sock.entry);
	return request->has_worker;
}

static void on_removal(struct request *request)
{
	request->device_removed = true;
	if (request->stream->request == request)
		stream_fail(request->stream, ENODEV);
	if (!request->has_worker && !submit(request, destroy_in_worker))
		destroy_abandoned(request);
}

static void on_answer(struct request *request, const struct cm_event *event)
{
	struct stream *stream = request->stream;

	if (stream->request != request) {
		destroy_abandoned(request);
		return;
	}
	request->has_ended = true;
	request->id->context = &stream->sock;
	entry_put(&request->sock.entry);
	stream->request = NULL;
	stream_on_connect_event(stream, event);
}

static void on_cm_event(struct rsock *sock, const struct cm_event *event)
{
	struct request *request = request_of(sock);

	rsock_lock(&request->stream->sock);
	if (!request->has_ended && event->type == RDMA_CM_EVENT_DEVICE_REMOVAL)
		on_removal(request);
	else if (!request->has_ended && event->type != RDMA_CM_EVENT_ADDR_CHANGE)
		on_answer(request, event);
	rsock_unlock(&request->stream->sock);
}

static void free_request(struct rsock *sock)
{
	entry_put(&request_of(sock)->stream->sock.entry);
	free(request_of(sock));
}

/* Runs in the CM thread, which alone reads an id's context. */
static int start_request(struct stream *stream)
{
	static const struct rsock_ops ops = { .on_cm_event = on_cm_event, .free = free_request };
	struct request *request = calloc(1, sizeof(*request));

	if (!request)
		return -ENOMEM;
	rsock_init(&request->sock, &ops, stream->sock.family, SOCK_STREAM);
	request->stream = stream;
	request->id = stream->id;
	fill_message(&request->message, stream);
	if (!submit(request, connect_in_worker)) {
		free(request);
		return -ENOBUFS;
	}
	entry_get(&stream->sock.entry);
	stream->id->context = &request->sock;
	stream->request = request;
	return 0;
}

int stream_send_request(struct stream *stream)
{
	const int ret = stream_open_qp(stream);
	struct request_message message;

	if (ret)
		return ret;
	if (stream->qp.iwarp)
		return start_request(stream);
	fill_message(&message, stream);
	return rdma_connect(stream->id, &message.param) ? last_error() : 0;
}
