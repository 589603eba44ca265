/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * A stream socket's state, and the functions of the files that implement it.
 *
 * Accepted data needs nothing more from either application to reach the peer's memory. A send
 * accepts what it has posted. Rather than fail or wait long, it also queues what the peer's library
 * has promised room for, and the CM thread posts that.
 */
#ifndef RSOCKET_STREAM_STREAM_H
#define RSOCKET_STREAM_STREAM_H

#include "common/clock.h"
#include "rsocket/core/byte_queue.h"
#include "rsocket/core/socket.h"
#include "rsocket/stream/qp.h"

/* How often the CM thread looks after an active stream. */
#define STREAM_TICK (20 * NS_PER_MS)
/* A confirmation takes one round trip, so these limits are met only if the link has stalled. */
#define LONGEST_CONFIRMATION		 (NS_PER_S / 4)
#define LONGEST_NONBLOCKING_CONFIRMATION (10 * NS_PER_MS)

enum {
	/* What each direction buffers in unlocked memory, unless the application has set a size. */
	DEFAULT_BUFFERING = 4 * 1024 * 1024,
	/* A result that is not an errno: a send or receive is over, and returns what it has. */
	CALL_FINISHED = 1,
	/* The calls after which a run of them is a burst. */
	BURST = 16,
};

enum stream_state {
	STREAM_IDLE, /* bound or not */
	STREAM_LISTENING,
	STREAM_LISTEN_SHUT, /* a listener after rshutdown() */
	STREAM_CONNECTING,
	STREAM_FAILED,	  /* the attempt to connect has failed */
	STREAM_REQUESTED, /* in a backlog, and not yet established */
	STREAM_CONNECTED, /* even once the connection has ended */
};

/* The control messages that end a stream, in the order in which they are sent. */
enum close_message {
	CLOSE_FIN = 1 << 0,
	CLOSE_RESET = 1 << 1,
	CLOSE_DISCONNECT = 1 << 2,
};

enum fast_path {
	FAST_RECEIVE = 1 << 0,
	FAST_SEND = 1 << 1,
	FAST_MERGE = 1 << 2,
};

struct stream_queue {
	struct list streams;
	uint32_t count;
};

/* The connections that raccept() has not returned yet. Each queue holds references. */
struct backlog {
	uint32_t limit;
	struct stream_queue waiting;  /* for room in the other two queues */
	struct stream_queue answered; /* accepted, but not yet established */
	struct stream_queue complete;
	int64_t retry_until; /* while the first waiting request lacks resources; otherwise 0 */
};

enum cq_arming {
	CQ_UNARMED,
	CQ_ARMED_SOLICITED,
	CQ_ARMED,
};

/* A run of calls with less than a tick between them. */
struct burst {
	unsigned int calls;
	int64_t last_call;
};

/* What this end tells the peer in case it dies. See summary.c. */
struct summary {
	uint64_t position; /* how far the application has read, as last told */
	bool is_streaming;
	bool is_in_send; /* which the peer cannot tell from streaming */
	bool is_due;
	bool is_awaited;	 /* a call will wait for the completion of the next summary */
	bool skips_confirmation; /* the peer knows that this end is streaming */
	bool waited_briefly;	 /* the latest send to await its confirmation could not block */
	struct qp_mark posted;
	struct burst sends;
	struct burst receives;
	uint32_t sent_at_tick; /* qp.writes */
};

/* A summary that says that data may be in flight. See warning.c. */
struct warning {
	bool is_required; /* the peer has this library, and is on another port */
	bool is_missing;  /* it is required, and the peer may not have one */
	bool is_posted;	  /* the latest summary is one */
	bool is_late;	  /* a send that could not block has stopped waiting for it */
	bool needs_loss_probe;
	uint8_t expiries; /* since a send last took bytes */
	struct qp_mark posted;
	int64_t expires_at; /* unless a send uses it; or 0 */
};

/* How many of the calls in fast.h can follow with no further check. */
struct fast_plan {
	uint32_t sends;
	uint32_t receives;
	struct ibv_sge sge;
	struct ibv_send_wr write;
};

/* Waits for data that began just where a buffer ended, where the peer probably had to stop. */
struct ring_stalls {
	int64_t began_at;      /* or 0 */
	uint64_t counted_from; /* a position in the stream */
	unsigned int count;
};

struct iomaps {
	struct list mappings; /* by index in the peer's table */
	uint32_t unannounced;
	uint64_t pinned;
	uint64_t bytes_written; /* by riowrite() */
};

struct stream {
	struct rsock sock;
	enum stream_state state;
	struct rdma_cm_id *id;
	struct rdma_cm_id *ipv4_id; /* a dual-stack listener's second */
	union sockaddr_any bound;   /* by rbind(), or AF_UNSPEC */
	struct shared_port *port;   /* has the ids instead, for SO_REUSEPORT */
	struct list_node in_port;   /* under the port's lock */
	struct ibv_path_data *route;
	size_t route_size;
	bool connect_unreported;
	int64_t connect_by;
	struct request *request; /* iWARP: the unanswered request, which borrows `id` */
	unsigned int abandoned_requests;
	unsigned int stale_rejections; /* of this attempt to connect */

	struct backlog backlog;
	/* A reference, until the request is established or fails. The listener is locked first. */
	struct stream *listener;
	/* Under the listener's lock. */
	struct stream_queue *queue;
	struct list_node in_queue;

	/* From here on the fields describe one connection, and start as zeros. */
	struct stream_qp qp;
	struct flow flow;
	struct fast_plan fast;
	struct iomaps iomaps;
	struct byte_queue overflow; /* unread bytes that come before the ring's */
	struct byte_queue unsent;
	struct sending *partial_send; /* a send that has begun, and waits for room; or NULL */
	uint32_t queued_in_burst;     /* bytes that have gone through `unsent` */
	bool is_merging; /* `unsent` has only short sends that found the queue backed up */
	uint32_t merges; /* how often that has begun in this burst */
	struct summary summary;
	struct warning warning;
	struct qp_mark awaited; /* the last data, summary or close message */

	/* A time of 0 means that the timer is stopped. */
	int64_t tick_at;
	int64_t idle_check_at;
	int64_t merge_check_at;
	int64_t probe_at;    /* or the time-out for the first message */
	int64_t probe_delay; /* the interval from which `probe_at` was set */
	uint64_t read_at_tick;
	uint64_t stalled_at; /* the read position at the last tick that found little progress */
	uint64_t received_at_check;
	struct ring_stalls stalls;
	uint32_t merges_at_check;

	enum cq_arming arming; /* a CQ event is requested, or lies in the channel */
	bool is_watched;       /* the CM thread waits for the next CQ event */
	bool is_attended;      /* the application has made a transfer since that watch began */
	bool event_was_left;   /* a watcher has yet to take the CQ event that was left for it */
	bool channel_blocks;   /* the completion channel's descriptor is blocking */
	bool has_reader;       /* a thread sleeps on the channel, and alone may read it */
	bool reader_must_wake; /* it has slept since before an rshutdown() */

	bool awaits_first_message; /* iWARP: the accepting end may not send yet */
	bool read_shut;
	bool write_shut;
	bool reset;
	bool disconnected;	/* rdma_disconnect() has been called, or must not be */
	bool is_abandoned;	/* the timer is to destroy the id; see abandon() */
	bool has_silent_loss;	/* data has failed, and the peer has not been warned */
	unsigned int close_due; /* enum close_message bits, as is close_sent */
	unsigned int close_sent;
	bool unconfirmed;	/* data may still be on its way */
	bool unconfirmed_iomap; /* and some of it is from riowrite() */
	int64_t close_by;	/* the deadline of rclose(), or 0 for the default */
};

static inline struct stream *stream_of(struct rsock *sock)
{
	return (struct stream *)(void *)sock;
}

static inline const struct stream *const_stream_of(const struct rsock *sock)
{
	return (const struct stream *)(const void *)sock;
}

/* Except for stream_create(), every function in this header needs the stream's lock. */

/* Gives the id a QP, and prepares `flow` as far as it can be without the peer's hello. */
int stream_open_qp(struct stream *stream);
void stream_start_flow(struct stream *stream, const struct hello *peer);
void stream_establish(struct stream *stream);

/* Frees the id and the QP. If another thread is using them, that thread calls this again. */
void stream_release(struct stream *stream);

/* These two return false if the CQ was empty. */
bool stream_progress(struct stream *stream);
bool stream_arm(struct stream *stream, enum cq_arming arming);

/* The end of file counts too, as an edge for a reader that has left bytes unread. */
static inline uint64_t stream_count_arrivals(const struct stream *stream)
{
	return stream->flow.received + stream->flow.finished;
}

/* Call after a poll that found completions. `arrived` is the count from before it. */
void stream_handle_completions(struct stream *stream, uint64_t arrived);

/* Makes room for the peer, and posts the queued data and control messages that are due. */
void stream_send_control(struct stream *stream);

/* The stream stays usable, since other threads and libc's streams may still send. */
void stream_announce_exit(struct stream *stream);

void stream_disconnect(struct stream *stream);

/* Frees the id and the QP of an abandoned stream, and keeps its unread data. */
void stream_release_abandoned(struct stream *stream);

/* Ends the connection with this errno, unless it has been reset already. */
void stream_reset(struct stream *stream, int error);

void stream_on_disconnect(struct stream *stream, int status);

static inline uint32_t stream_unread(const struct stream *stream)
{
	return stream->overflow.size + flow_unread(&stream->flow);
}

static inline uint64_t stream_read_position(const struct stream *stream)
{
	return stream->flow.consumed - stream->overflow.size;
}

static inline bool stream_at_eof(const struct stream *stream)
{
	return stream->flow.finished || stream->read_shut || stream->reset;
}

/* True where TCP would be in its state CLOSE. */
static inline bool stream_is_over(const struct stream *stream)
{
	return stream->reset || (stream->flow.finished && stream->write_shut);
}

/* The number of unread bytes that makes the stream readable. */
uint32_t stream_low_water(const struct stream *stream);

uint32_t stream_readiness(const struct rsock *sock);

/* bind.c: giving a stream its address and its ids. */

int stream_bind(struct rsock *sock, const union sockaddr_any *addr);

/* Gives the stream an id on the address that it was bound to, or else on its family's wildcard. */
int stream_autobind(struct stream *stream);

/* As stream_autobind(), but may also set `ipv4_id`, or `port` instead of any id. */
int stream_bind_listener(struct stream *stream);

/* Gives the stream an id that can connect to an address of this family. */
int stream_bind_client(struct stream *stream, int family);

/* Takes the address away again, unless rbind() gave it. */
void stream_undo_autobind(struct stream *stream);

/* Whether this address stands for both IP families on this socket. */
bool stream_is_dual_stack(const struct rsock *sock, const union sockaddr_any *addr);

/* shared_port.c: the streams of this process that are bound to one address with SO_REUSEPORT. */

int shared_port_join(struct stream *stream, const union sockaddr_any *addr);
int shared_port_listen(struct shared_port *port);

/* Lets a member bind an id of its own to the address. */
int shared_port_admit_client(struct shared_port *port);

/* Does nothing to a stream that is no member. */
void shared_port_leave(struct stream *stream);

/* connect.c: connecting a stream. */

int stream_connect(struct rsock *sock, const union sockaddr_any *addr);
void stream_on_connect_event(struct stream *stream, const struct cm_event *event);

/* Ends an attempt to connect with this errno. */
void stream_fail(struct stream *stream, int error);

/* Ends an attempt at the application's wish, and leaves the socket as it was before. */
void stream_cancel_connect(struct stream *stream);

/* request.c: sending the connection request. */

int stream_send_request(struct stream *stream);

/* Leaves the id and the QP to stream->request. */
void stream_abandon_request(struct stream *stream);

/* listen.c: requests are accepted as they arrive, so a connect does not wait for raccept(). */

/* Creates a stream with these operations, and no descriptor yet. */
int stream_create(const struct rsock_ops *ops, int family, struct stream **stream);

int stream_listen(struct stream *stream, int backlog);
void stream_on_listener_timer(struct stream *listener);
void stream_on_listener_event(struct stream *listener, const struct cm_event *event);

/* For a stream in STREAM_REQUESTED. Releases the stream's lock for a while. */
void stream_on_request_event(struct stream *stream, const struct cm_event *event);

/* Once stream_await_connection() has returned 0, stream_take_connection() returns a reference. */
int stream_await_connection(struct stream *listener);
struct stream *stream_take_connection(struct stream *listener);

/* Aborts the unaccepted connections, all by this deadline. Releases the lock meanwhile. */
void stream_stop_listening(struct stream *listener, int64_t deadline);

/* Turns a listener back into an idle socket. Releases the lock meanwhile. */
void stream_dissolve_listener(struct stream *listener);

/* timer.c. A running timer stays as it is, unless the probes' interval has changed. */

void stream_on_timer(struct rsock *sock);
void stream_schedule_tick(struct stream *stream);
void stream_schedule_idle_check(struct stream *stream);
void stream_schedule_merge_check(struct stream *stream);
void stream_schedule_probe(struct stream *stream);

/* receive_ring.c: room for incoming bytes. */

void stream_start_receive_ring(struct stream *stream);

/* What this end would take beyond the buffers on offer, if its application never read again. */
uint32_t stream_window(const struct stream *stream);

/* True if nothing more can arrive until the application reads. */
bool stream_is_full(const struct stream *stream);

/* Grows the ring, or moves its bytes to the overflow queue, if the peer is short of room. */
void stream_make_room(struct stream *stream);

/* Call after a read, and after new data has come. Together they double a ring that is too small. */
void stream_note_ring_read(struct stream *stream);
void stream_end_stall(struct stream *stream);

/* Stops early if memory is short. */
void stream_empty_ring(struct stream *stream);

/* The idle check. Returns true if another must follow. */
bool stream_shrink_receive_ring(struct stream *stream);
/* Does nothing until a change of ring has taken effect. */
void stream_free_unused_rings(struct stream *stream);

/* summary.c: letting the peer tell an orderly death from one that loses data. */

static inline bool stream_confirms_sends(const struct stream *stream)
{
	return stream->flow.peer.is_extended && !stream->summary.skips_confirmation;
}

static inline bool summary_warns(const struct summary *summary)
{
	return summary->is_streaming || summary->is_in_send;
}

static inline void summary_set_in_send(struct summary *summary, bool is_under_way)
{
	summary->is_due |= summary->is_in_send != is_under_way;
	summary->is_in_send = is_under_way;
}

/* In a burst, a call needs none of the functions below. An upstream peer gets no summary. */
static inline bool stream_is_in_burst_of_sends(const struct stream *stream)
{
	const struct summary *summary = &stream->summary;

	return !stream->flow.peer.is_extended ||
	       (summary->skips_confirmation && summary->sends.calls == BURST &&
		!summary->is_in_send && !stream->warning.is_missing);
}

static inline bool stream_is_in_burst_of_receives(const struct stream *stream)
{
	return (stream->summary.receives.calls == BURST && stream->tick_at) ||
	       !stream->flow.peer.is_extended;
}

/* A send calls the first as it starts, and the second just before its first write. */
void stream_begin_send(struct stream *stream, int64_t timeout);
void stream_announce_send(struct stream *stream, size_t size);

/* Each may release the lock for a round trip. `timeout` is that of the application's call. */
void stream_confirm_send(struct stream *stream, size_t size, int64_t timeout);
void stream_confirm_shutdown(struct stream *stream, int64_t timeout);

/*
 * Posts any summary that is due, and waits for all that has been posted. Neither a signal nor a
 * cancellation ends the wait. Returns false after `limit`.
 */
bool stream_await_confirmation(struct stream *stream, int64_t limit);
void stream_probe_for_loss(struct stream *stream);

/* True if no summary is due, and the requests up to the mark are complete or never will be. */
bool stream_is_confirmed(struct stream *stream, struct qp_mark mark);

void stream_note_receive(struct stream *stream);
void stream_note_drained(struct stream *stream);
void stream_send_summary(struct stream *stream);

/* Ends any burst, and tells the peer. */
void stream_update_summary(struct stream *stream);

/* Returns true if another tick must follow. */
bool stream_tick_summary(struct stream *stream, bool has_read);

/* True if the peer may take a disconnect for an orderly end. */
bool stream_disconnect_would_mislead(const struct stream *stream);

/* For a peer that has disconnected without a close. Returns what was lost, or NULL. */
const char *stream_find_loss(const struct stream *stream, int status);

/* warning.c: making sure that the peer expects data before any crosses a link. */

static inline bool stream_may_take_data(const struct stream *stream)
{
	return !stream->warning.is_required ||
	       (summary_warns(&stream->summary) && !stream->warning.is_missing);
}

static inline bool stream_awaits_warning(const struct stream *stream)
{
	return stream->warning.is_missing && summary_warns(&stream->summary);
}

void stream_start_warnings(struct stream *stream);

/*
 * Call this unless stream_may_take_data(). It sends the warning, and releases the lock briefly.
 * Returns false at once if that has been done, so that only the application's own wait is left.
 */
bool stream_warn_peer(struct stream *stream, bool can_block);

/* Call the first after posting any summary, and the second after each poll while one is missing. */
void stream_note_summary(struct stream *stream);
void stream_check_warning(struct stream *stream);

/* Leaves the warning with the peer for a while, for the next try of a send that took no bytes. */
void stream_keep_warning(struct stream *stream);

/* The tick, and the idle check. The second returns true if another check must follow. */
void stream_tick_warning(struct stream *stream);
bool stream_expire_warning(struct stream *stream);

/* receive.c and send.c: moving a stream's bytes. */

ssize_t stream_receive(struct rsock *sock, struct transfer *transfer);
ssize_t stream_send(struct rsock *sock, struct transfer *transfer);

/* As stream_send(), but into the regions that the peer has mapped. */
ssize_t stream_write_at(struct stream *stream, struct transfer *transfer, uint64_t offset);

void stream_post_unsent(struct stream *stream);

/* Whether a send of this size may join those in `unsent`, to go with them as one write. */
bool stream_can_merge(const struct stream *stream, size_t size);

/* fast.c. Returns enum fast_path bits. */
unsigned int stream_plan_fast_paths(struct rsock *sock);

/* iomap.c: the application's buffers that the peer may write to. */

/* `room` is the size of the peer's table. With a NULL `pd` the buffer is only remembered. */
int iomaps_add(struct iomaps *maps, struct ibv_pd *pd, uint32_t room, void *buffer, size_t size,
	       uint64_t offset);
int iomaps_remove(struct iomaps *maps, const void *buffer, size_t size);
void iomaps_clear(struct iomaps *maps);

/* Tells the peer of as many new mappings as there are credits for. True if none is left. */
bool iomaps_announce(struct iomaps *maps, struct stream_qp *qp, struct flow *flow);

/*
 * wait.c: sleeping on a stream. One thread, the reader, blocks on the completion channel, so a
 * completion reaches it with no thread in between and signals act as on a socket. Other threads
 * sleep in rsock_sleep() until the reader has woken. So whoever changes what the reader waits for
 * must cause a completion.
 */

int stream_sleep(struct rsock *sock, int64_t deadline);
void stream_on_wake(struct rsock *sock);

/*
 * Has the CM thread wait for what cannot wait for the application's next call: a peer that is out
 * of room, or room for queued data.
 */
void stream_watch_in_background(struct stream *stream);
void stream_on_background_wake(struct rsock *sock);

/* close.c: ending a stream. */

int stream_shutdown(struct rsock *sock, int how);
void stream_flush(struct rsock *sock, int64_t since);
void stream_close(struct rsock *sock);

/* Resets the connection, and leaves the socket idle. Releases the lock meanwhile. */
int stream_dissolve(struct stream *stream);

/* Ends an orphan once it has sent its data, or never will. */
void stream_finish_orphan(struct stream *stream);

/* report.c */
void stream_report(struct rsock *sock);

/* ops.c: the stream's implementation of struct rsock_ops. */
extern const struct rsock_ops stream_ops;

#endif
