/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * The state behind an rdma_cm_id, and its lifetime.
 *
 * One count of references keeps an id's memory. The program's reference lasts from creation until
 * the id is ID_DESTROYED. Each holder of the lock, background job and synthetic event has another.
 *
 * The kernel names an id by its address in every event, and counts the events that it hands out.
 * An id stays ID_DESTROYING until as many have been acknowledged, so the reader of an event may use
 * the event's id. Anyone else needs a reference, because the thread that handles an asynchronous
 * id's events may destroy the id as soon as its lock is free.
 */
#ifndef CM_ID_ID_H
#define CM_ID_ID_H

#include <rdma/rdma_cma.h>
#include <semaphore.h>
#include <stdatomic.h>
#include <stdbool.h>

#include "cm/acm/path_cache.h"
#include "cm/device/device.h"
#include "cm/kernel/ucma.h"
#include "common/api.h"
#include "common/clock.h"
#include "common/list.h"
#include "common/lock.h"
#include "common/sockaddr.h"

/*
 * The kernel answers some calls in the wrong state by rejecting the peer, and others by never
 * sending an event, so the library tracks the connection's state too.
 */
enum id_state {
	ID_IDLE, /* up to and including a resolved route */
	ID_LISTENING,
	ID_REQUESTED,  /* passive, and not yet accepted */
	ID_CONNECTING, /* active, and not yet answered */
	ID_REPLIED,    /* active, and waiting for rdma_establish() */
	ID_ACCEPTED,   /* passive, and waiting for the peer to confirm */
	ID_CONNECTED,
	ID_CLOSED,
	ID_FAILED,     /* the library reported CONNECT_ERROR, and hides the peer's reaction */
	ID_DESTROYING, /* the kernel's handle is gone, and its number may be another id's */
	ID_DESTROYED,  /* every event is acknowledged, too */
};

/* Acknowledgements of events. Owned by id.c. */
struct id_acks {
	struct condition changed;
	struct list unacked; /* of struct event, so that the trace can say what a destroy awaits */
	uint32_t count;
	uint32_t due; /* the kernel's final count of events, from ID_DESTROYING on */
};

enum operation_kind {
	OPERATION_NONE,
	OPERATION_BIND,
	OPERATION_LISTEN,
	OPERATION_ADDR,
	OPERATION_ROUTE,
	OPERATION_CONNECT,
	OPERATION_ACCEPT,
	OPERATION_DISCONNECT,
	OPERATION_JOIN,
	OPERATION_LOOKUP,
};

/* The pending operation, and a synchronous id's wait for its event. Owned by event/wait.c. */
struct id_wait {
	sem_t turn;	  /* the right to read the private channel */
	int64_t began_at; /* when the latest wait began */
	/* These two identify the latest operation. */
	union sockaddr_any addr;
	enum operation_kind kind;
	bool is_pending;      /* the operation's event has not been read yet */
	bool is_unfinished;   /* the kernel's part succeeded, but the library's part failed */
	bool was_interrupted; /* a signal ended the latest wait */
};

enum route_state {
	ROUTE_WITH_KERNEL, /* only the kernel knows whether a route can be asked for */
	ROUTE_WANTED,	   /* the address is resolved, and the route is not */
	ROUTE_WITH_JOB,	   /* a route job is waiting for ibacm, or for another id's query */
};

struct cached_route {
	struct path_key key;
	int64_t pending_at; /* when the id's SA query was last seen pending, or 0 if none is */
};

/* Route resolution. Owned by event/route.c, with event/shared_query.c. */
struct id_route {
	struct cached_route *cached; /* NULL unless the route goes through the path cache */
	enum route_state state;
	uint8_t type_of_service;
};

/* A loopback address that the program gave, and that the id shows in place of the real one. */
struct loopback_alias {
	uint64_t port_index;
	sa_family_t family; /* AF_UNSPEC if the id shows the real address */
} __attribute__((packed));

/* Owned by loopback.c. */
struct id_loopback {
	struct loopback_alias src;
	struct loopback_alias dst;
};

/* What the library adds to the program's connection parameters. Owned by conn_param.c. */
struct id_conn {
	uint8_t *prefix; /* ai_connect, which precedes the request's private data */
	uint8_t prefix_size;
	uint8_t requested_responder_resources;
	uint8_t requested_initiator_depth;
};

/* What the library set when it moved a QP to INIT. Owned by qp/qp_state.c. */
struct qp_start {
	uint32_t qp_number;
	uint16_t access_flags;
	uint16_t pkey_index;
	uint8_t port_number;
	uint8_t mask;
	bool is_final; /* the connection was known by then */
};

/* Owned by qp/ece.c. */
struct id_ece {
	struct ibv_ece local;
	struct ibv_ece remote;
};

/* Owned by qkey.c. */
struct id_qkey {
	uint32_t chosen; /* 0 until a qkey is chosen */
	uint32_t in_qp;
	bool is_final; /* the kernel has the qkey, and cannot change it */
};

/* How far the kernel has got with a query for service records, which it cannot be told to stop. */
enum service_query {
	SERVICE_NONE,
	SERVICE_AWAITED,
	SERVICE_OVERDUE,  /* the program has heard that the query timed out */
	SERVICE_ANSWERED, /* the kernel has the records, and the program has not got them */
};

/* The state of rdma_resolve_addrinfo(). Owned by event/lookup.c, with event/service.c. */
struct id_lookup {
	struct rdma_addrinfo *result;
	char *service;		    /* what the latest service query asked for */
	unsigned int timeouts : 29; /* a name lookup is overdue if this has grown since it began */
	unsigned int service_query : 2;
	unsigned int is_running : 1; /* the program awaits an outcome */
} __attribute__((packed, aligned(4)));

struct id;

/* The start of qp/peer_watch.c's state. The watch must end before the id's channel is closed. */
struct id_watch {
	void (*note_disconnect)(struct id *id);
	void (*end)(struct id *id);
};

/* Programs hold 100,000 ids, so id.c limits the size of this struct. */
struct id {
	struct rdma_cm_id pub;

	/* Guards the rest, and the library's use of pub. Never held while awaiting an event. */
	struct lock lock;
	atomic_uint references;
	unsigned int generation; /* fork_generation() of the process that created the id */
	enum id_state state;	 /* changed only by id_set_state() */
	unsigned int sleepers;	 /* threads in id_sleep() */
	uint32_t handle;
	bool synchronous; /* the id owns pub.channel */
	bool has_cookie;  /* the kernel can name the id in events */
	bool is_private;  /* the library uses the id for itself */
	bool device_removed;
	uint8_t overdue; /* event/expiry.c: the operation_kind whose late event is to be hidden */
	struct device *device;
	int64_t timeout; /* RDMA_OPTION_ID_TIMEOUT, or -1 until it is set */

	/* Only the file that owns a part writes to it, apart from creating and freeing the id. */
	struct id_acks acks;
	struct id_wait wait;
	struct id_route route;
	struct id_conn conn;
	struct id_lookup lookup;
	struct id_loopback loopback;
	struct qp_start qp_start;
	struct id_ece ece;
	struct id_qkey qkey;
	struct id_watch *peer_watch;		      /* or NULL */
	struct ibv_sa_path_rec paths[UCMA_MAX_PATHS]; /* query.c: behind pub.route.path_rec */
	struct list synthetic_events;		      /* synthetic_event.c: oldest first */
	struct list returned_events;		      /* returned_event.c: oldest first */
	struct list deadlines;			      /* deadline.c: those that have not ended */
	struct list memberships;		      /* api/multicast.c: newest first */
	struct list former_channels;		      /* channel.c: newest first */
	struct ibv_qp_init_attr *child_qp_attr;	      /* api/endpoint.c: for a listener's new ids */
};

struct membership {
	struct list_node node;
	struct id *id;
	void *context;
	union sockaddr_any addr;
	uint32_t handle;
	uint32_t events_acked;
	bool send_only;
	bool leaving;
	bool is_overdue; /* the program has heard that the join timed out */
	bool joined;	 /* gid and lid are known */
	union ibv_gid gid;
	uint16_t lid;
};

struct event {
	struct rdma_cm_event pub;
	/* The acknowledgement counts for these two. Both are NULL once it has been counted. */
	struct id *owner;
	struct membership *membership;
	struct list_node node; /* in owner->acks.unacked */
	uint8_t private_data[RDMA_MAX_PRIVATE_DATA];
};

/* Both casts keep NULL, since pub comes first. */
static inline struct id *id_of(struct rdma_cm_id *pub)
{
	return (struct id *)(void *)pub;
}

static inline struct event *event_of(struct rdma_cm_event *pub)
{
	return (struct event *)(void *)pub;
}

/* The kernel's cookie is a membership in a multicast event, and otherwise an id. */
static inline struct membership *membership_named_by(const struct ucma_abi_event_resp *raw)
{
	if (raw->event != RDMA_CM_EVENT_MULTICAST_JOIN &&
	    raw->event != RDMA_CM_EVENT_MULTICAST_ERROR)
		return NULL;
	/* NOLINTNEXTLINE(performance-no-int-to-ptr): the kernel's cookie is our pointer */
	return (struct membership *)(uintptr_t)raw->uid;
}

static inline bool id_is_destroyed(const struct id *id)
{
	return id->state >= ID_DESTROYING;
}

/* The kernel goes by the port space, and by the QP type only in RDMA_PS_IB. */
static inline bool id_is_datagram(const struct id *id)
{
	if (id->pub.ps == RDMA_PS_IB)
		return id->pub.qp_type == IBV_QPT_UD;
	return id->pub.ps != RDMA_PS_TCP;
}

static inline bool id_is_infiniband(const struct id *id)
{
	return id->device && id->device->is_infiniband[id->pub.port_num];
}

static inline bool id_is_roce(const struct id *id)
{
	return id->device && !id->device->is_iwarp && !id_is_infiniband(id);
}

static inline struct ucma_handle id_handle(const struct id *id)
{
	return (struct ucma_handle){ id->pub.channel->fd, id->handle, id };
}

enum ibv_qp_type id_default_qp_type(enum rdma_port_space ps);

/*
 * Allocates an id that the kernel does not know yet, and that id_put() frees. A NULL channel makes
 * the id synchronous.
 */
int id_alloc(struct rdma_event_channel *channel, void *context, enum rdma_port_space ps,
	     enum ibv_qp_type qp_type, struct id **result);

int id_create(struct rdma_event_channel *channel, void *context, enum rdma_port_space ps,
	      enum ibv_qp_type qp_type, struct id **result);

/* Locks and destroys an id that the program has never seen. */
void id_discard(struct id *id);

/* Only for id_put() and id_unlock(). */
void id_free(struct id *id);
void id_close_if_unused(struct id *id);

/* A reference keeps the memory, but does not delay the id's destruction. */
static inline void id_get(struct id *id)
{
	atomic_fetch_add_explicit(&id->references, 1, memory_order_relaxed);
}

static inline void id_put(struct id *id)
{
	if (atomic_fetch_sub(&id->references, 1) == 1)
		id_free(id);
}

/* Takes a reference and the lock. If the thread is cancelled in a wait, both are released. */
static ALWAYS_INLINE void id_lock(struct id *id)
{
	id_get(id);
	lock_acquire(&id->lock);
}

static ALWAYS_INLINE void id_unlock(struct id *id)
{
	if (unlikely(id->state == ID_DESTROYED))
		id_close_if_unused(id);
	lock_release(&id->lock);
	id_put(id);
}

/* Counts an event as acknowledged, without freeing it. Takes the lock of the event's owner. */
void event_count_ack(struct event *event);

/* The edge of the library for calls on an id, whose trace lines show the id's addresses. */

/* Locks the id for a public call. Returns false, with the failure traced and in errno, if not. */
bool call_enter_as(const char *call, struct id *id);
bool call_enter_for_cleanup_as(const char *call, struct id *id);

/* Unlocks the id, and then does as api_result() does. */
int call_leave_as(const char *call, struct id *id, int ret);

/* As call_leave_as(), for a call that fails before it has locked the id, which may be NULL. */
int call_fail_as(const char *call, struct id *id, int ret);

#define call_enter(id)	    call_enter_as(__func__, id)
#define call_leave(id, ret) call_leave_as(__func__, id, ret)
#define call_fail(id, ret)  call_fail_as(__func__, id, ret)
/* For clean-up, which the holder of an event may do while another thread destroys the id. */
#define call_enter_for_cleanup(id) call_enter_for_cleanup_as(__func__, id)

/* The remaining functions need the id's lock. */

/* Evicts the id's path from the cache, because a connection over it failed or was given up. */
void id_distrust_path(const struct id *id);

static inline void id_set_state(struct id *id, enum id_state state)
{
	/* A failed id has to go on hiding the events that end its connection. */
	if (id->state == ID_FAILED && state == ID_CLOSED)
		return;
	if (id->state == ID_CONNECTING && state == ID_DESTROYING)
		id_distrust_path(id);
	id->state = state;
	/* This drops the program's reference. The holder of the lock has another. */
	if (state == ID_DESTROYED)
		atomic_fetch_sub(&id->references, 1);
}

static inline void id_end_peer_watch(struct id *id)
{
	if (id->peer_watch)
		id->peer_watch->end(id);
}

/* Waits for the acknowledgements of the id's events, and gives the lock up meanwhile. */
int id_destroy(struct id *id);

/* Fails, with an explanation in the trace, if the id has no device yet. */
static inline int id_need_device(const struct id *id)
{
	if (id->device)
		return 0;
	return refuse(id, EINVAL, "the id has no device yet: bind or resolve an address first");
}

/* Makes the id the owner of an event that has just been read. */
static inline void id_add_event(struct id *id, struct event *event, bool is_synthetic)
{
	/* The kernel counts a synthetic event for the hidden id, but this id awaits the ack. */
	if (is_synthetic)
		id->acks.count--;
	event->owner = id;
	list_prepend(&id->acks.unacked, &event->node);
}

/* As event_count_ack(), for an event that the id owns. */
void id_count_ack(struct id *id, struct event *event);

/* Acknowledges and frees pub.event, if there is one. */
void id_drop_current_event(struct id *id);

/* Gives the lock up until `*acked`, the id's or a membership's count, has reached `read`. */
void id_await_acks(struct id *id, const uint32_t *acked, uint32_t read);

/* Gives the lock up while `wait` runs, and returns its result. The id may be destroyed by then. */
int id_sleep(struct id *id, int (*wait)(void *argument), void *argument);

#endif
