/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * A stream socket's state, and how news changes it.
 *
 * A send accepts only what it can post at once. So accepted data needs nothing more from either
 * application to reach the peer's memory, and no thread has to push it there.
 */
#ifndef RSOCKET_STREAM_STREAM_H
#define RSOCKET_STREAM_STREAM_H

#include "rsocket/core/socket.h"
#include "rsocket/stream/qp.h"

enum stream_state {
	STREAM_IDLE, /* bound or not */
	STREAM_LISTENING,
	STREAM_LISTEN_SHUT, /* a listener after rshutdown() */
	STREAM_CONNECTING,
	STREAM_FAILED, /* to connect */
	STREAM_REQUESTED,
	STREAM_CONNECTED, /* for good, whatever becomes of the connection */
};

/* The last messages, in the order in which they are sent. */
enum close_message {
	CLOSE_FIN = 1 << 0,
	CLOSE_RESET = 1 << 1,
	CLOSE_DISCONNECT = 1 << 2,
};

struct stream_queue {
	struct list streams;
	uint32_t count;
};

/* The connections that raccept() has not returned yet. Each queue holds references. */
struct backlog {
	uint32_t limit;
	struct stream_queue waiting;  /* for room in the other two */
	struct stream_queue answered; /* and not yet confirmed */
	struct stream_queue complete;
};

/* Watches the use of the outbox, so that an idle stream can do without most of it. */
struct idle_shrink {
	int64_t check_at;   /* 0 while there is nothing to look for */
	uint32_t bytes;	    /* that had passed through the outbox at the last look */
	uint32_t signals;   /* asked for since then, for short sends */
	unsigned int count; /* each doubles the time between looks, up to a limit */
};

struct iomaps {
	struct list mappings; /* by index in the peer's table */
	uint32_t unannounced;
};

struct stream {
	struct rsock sock;
	enum stream_state state;
	struct rdma_cm_id *id;
	struct rdma_cm_id *ipv4_id; /* a dual-stack listener's second */
	union sockaddr_any bound;   /* by rbind(), or AF_UNSPEC */
	struct ibv_path_data *route;
	size_t route_size;
	bool connect_unreported;
	bool worker_has_id; /* a worker is using the id */
	int deferred_error; /* that came meanwhile; negative */

	struct backlog backlog;
	/* A reference until the request is settled. The listener's lock is taken first. */
	struct stream *listener;
	/* Under the listener's lock. */
	struct stream_queue *queue;
	struct list_node in_queue;

	struct stream_qp qp;
	struct flow flow;
	struct iomaps iomaps;
	struct idle_shrink shrink;
	int64_t probe_at;    /* the end of the hold, or the next keepalive; or 0 */
	bool armed;	     /* a completion event is due, or lies in the channel */
	bool channel_blocks; /* the mode of its descriptor */
	bool has_reader;     /* a thread sleeps on the channel, and alone may read it */

	bool awaits_first_message; /* it may not send yet */
	bool read_shut;
	bool write_shut;
	bool reset;
	bool disconnected; /* rdma_disconnect() has been called */
	unsigned int close_due;
	unsigned int close_sent;
	bool unconfirmed; /* data may still be on its way */
	int64_t close_by; /* 0 for the usual bound */
};

static inline struct stream *stream_of(struct rsock *sock)
{
	return (struct stream *)(void *)sock;
}

static inline const struct stream *const_stream_of(const struct rsock *sock)
{
	return (const struct stream *)(const void *)sock;
}

/* All of these need the lock. */

/* Gives the id a QP, and prepares `flow` as far as it can be without the peer's hello. */
int stream_open_qp(struct stream *stream);
void stream_start_flow(struct stream *stream, const struct hello *peer);
void stream_establish(struct stream *stream);

/* Frees the id and the link, unless another thread uses them. That one calls this again. */
void stream_release(struct stream *stream);

/* These two return false if there was no news. */
bool stream_progress(struct stream *stream);
bool stream_arm(struct stream *stream);

/* Sends the updates and farewells that are due. */
void stream_send_control(struct stream *stream);

void stream_disconnect(struct stream *stream);

/* Ends the connection with this errno, unless it has had one. */
void stream_reset(struct stream *stream, int error);

void stream_on_disconnect(struct stream *stream, int status);
void stream_set_timer(struct stream *stream);
void stream_on_timer(struct rsock *sock);

/* Whether to ask for the completion of a send of this size that ends in the outbox. */
bool stream_wants_completion(struct stream *stream, size_t size);

/* Call after writing through the outbox. */
void stream_schedule_shrink(struct stream *stream);

static inline bool stream_at_eof(const struct stream *stream)
{
	return stream->flow.finished || stream->read_shut || stream->reset;
}

/* As TCP's state CLOSE. */
static inline bool stream_is_over(const struct stream *stream)
{
	return stream->reset || (stream->flow.finished && stream->write_shut);
}

/* The unread bytes that make it readable. */
uint32_t stream_low_water(const struct stream *stream);

uint32_t stream_readiness(const struct rsock *sock);

/* Binding a stream, and connecting it. All need the lock. */

int stream_bind(struct rsock *sock, const union sockaddr_any *addr);

/* Gives it an id on the address that it was bound to, or else on this family's wildcard. */
int stream_autobind(struct stream *stream);

/* If it is bound to the wildcard of both families, moves IPv4 to `ipv4_id`. */
int stream_split_families(struct stream *stream);

int stream_connect(struct rsock *sock, const union sockaddr_any *addr);
void stream_on_connect_event(struct stream *stream, const struct cm_event *event);

/* Ends an attempt to connect with this errno. */
void stream_fail(struct stream *stream, int error);

/* Ends an attempt at the application's wish, and leaves the socket as it was before. */
void stream_cancel_connect(struct stream *stream);

/* Listeners. Requests are answered as they arrive, so a connect does not wait for raccept(). */

/* A stream with these operations, and no descriptor yet. */
int stream_create(const struct rsock_ops *ops, int family, struct stream **stream);

/* The rest need the lock of their argument. */

int stream_listen(struct stream *stream, int backlog);
void stream_on_listener_event(struct stream *listener, const struct cm_event *event);

/* For a stream that is STREAM_REQUESTED. Gives its lock up for a while. */
void stream_on_request_event(struct stream *stream, const struct cm_event *event);

/* Once the first has returned 0, the second hands over a reference. */
int stream_await_connection(struct stream *listener);
struct stream *stream_take_connection(struct stream *listener);

/* Aborts the connections that have not been accepted, all by this deadline. */
void stream_stop_listening(struct stream *listener, int64_t deadline);

/* Moving a stream's bytes. All need the lock. */

ssize_t stream_receive(struct rsock *sock, struct transfer *transfer);
ssize_t stream_send(struct rsock *sock, struct transfer *transfer);

/* As stream_send(), but into the regions that the peer has mapped. */
ssize_t stream_write_at(struct stream *stream, struct transfer *transfer, uint64_t offset);

/* The application's buffers that the peer of a stream may write to. */

/* `room` is the size of the peer's table. With a NULL `pd` the buffer is only remembered. */
int iomaps_add(struct iomaps *maps, struct ibv_pd *pd, uint32_t room, void *buffer, size_t size,
	       uint64_t offset);
int iomaps_remove(struct iomaps *maps, const void *buffer, size_t size);
void iomaps_clear(struct iomaps *maps);

/* Tells the peer of as many as there are credits for. True if none is left. */
bool iomaps_announce(struct iomaps *maps, struct stream_qp *qp, struct flow *flow);

/*
 * Sleeping on a stream. One thread leads: it blocks on the completion channel, so news reaches it
 * with no thread in between and signals act as on a socket. Any others doze until it has woken.
 * Whoever changes what the leader waits for must therefore cause a completion.
 */

int stream_sleep(struct rsock *sock, int64_t deadline);
void stream_on_wake(struct rsock *sock);

/* Ending a stream. All need the lock. */

int stream_shutdown(struct rsock *sock, int how);
void stream_flush(struct rsock *sock, int64_t since);
void stream_close(struct rsock *sock);

extern const struct rsock_ops stream_ops;

#endif
