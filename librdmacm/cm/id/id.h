/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * The state behind an rdma_cm_id, and its lifetime.
 *
 * The kernel names an id by its address in every event, and counts the events that it hands out.
 * An id is freed only when as many have been acknowledged, so whoever has read an event may use
 * its id. Anyone else must expect an asynchronous id to be destroyed, by the thread that handles
 * its events, as soon as the id's lock is released.
 */
#ifndef CM_ID_ID_H
#define CM_ID_ID_H

#include <rdma/rdma_cma.h>
#include <semaphore.h>
#include <stdatomic.h>
#include <stdbool.h>

#include "cm/acm/path_cache.h"
#include "cm/device/device.h"
#include "cm/kernel/synthetic_event.h"
#include "cm/kernel/ucma.h"
#include "common/lock.h"
#include "common/macros.h"
#include "common/sockaddr.h"

/*
 * The kernel answers some calls in the wrong state by rejecting the peer, and others by never
 * sending an event, so the library follows the connection too.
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
	ID_FAILED,    /* the library reported CONNECT_ERROR, and hides how the peer then ends it */
	ID_DESTROYED, /* the kernel's handle is gone, and its number may be another id's */
};

enum route_state {
	ROUTE_WITH_KERNEL, /* only the kernel knows whether a route can be asked for */
	ROUTE_WANTED,	   /* the address is resolved, and the route is not */
	ROUTE_WITH_THREAD, /* which is waiting for ibacm, or for another id's query */
};

enum step_kind {
	STEP_NONE,
	STEP_BIND,
	STEP_LISTEN,
	STEP_ADDR,
	STEP_ROUTE,
	STEP_CONNECT,
	STEP_ACCEPT,
	STEP_DISCONNECT,
	STEP_JOIN,
	STEP_LOOKUP,
};

/* A call that changes the id in the kernel. See wait.h. */
struct step {
	enum step_kind kind;
	union sockaddr_any addr;
	int64_t began_at; /* a deadline counts from here */
};

struct membership {
	struct membership *next;
	struct id *id;
	void *context;
	union sockaddr_any addr;
	uint32_t handle;
	uint32_t events_acked;
	bool send_only;
	bool leaving;
	bool joined; /* gid and lid are known */
	union ibv_gid gid;
	uint16_t lid;
};

/* A channel that a listener has left, kept open for the requests that were queued then. */
struct former_channel {
	struct former_channel *next;
	int fd;
};

/* What the library set when it moved a QP to INIT. */
struct qp_start {
	uint32_t qp_number;
	uint16_t access_flags;
	uint16_t pkey_index;
	uint8_t port_number;
	uint8_t mask;
	bool is_final; /* the connection was known by then */
};

struct cached_route {
	struct path_key key;
	/* When its query was last known to have no answer; 0 unless one is awaited for the cache.
	 */
	int64_t pending_at;
};

/* Programs hold 100,000 of these, so the fields are ordered to leave no holes. */
struct id {
	struct rdma_cm_id pub;

	/* Guards what follows, and the library's use of pub. Never held while awaiting an event. */
	struct lock lock;
	pthread_cond_t acked;
	uint32_t events_acked;
	uint32_t events_due; /* the kernel's final count, once the id is destroyed */
	struct event *unacked;
	unsigned int waiters;	 /* threads in id_await_acks() */
	unsigned int sleepers;	 /* threads in id_sleep() */
	atomic_uint pins;	 /* see id_pin() */
	unsigned int generation; /* of the process that made it */

	struct step step; /* the latest */
	bool step_awaited;
	bool step_unfinished;
	bool interrupted;      /* a signal ended the latest wait */
	bool ownerless;	       /* destroyed, and freed by the last thread to leave it */
	int64_t timeout;       /* RDMA_OPTION_ID_TIMEOUT, or -1 */
	sem_t turn;	       /* to read the private channel; see wait.c */
	int64_t wait_began_at; /* of the latest wait */

	uint32_t handle;
	enum id_state state;
	enum route_state route_state;
	bool synchronous; /* owns pub.channel */
	bool has_cookie;  /* the kernel can name it in events */
	bool device_removed;
	bool lookup_running; /* for rdma_resolve_addrinfo() */
	struct device *device;
	struct ibv_sa_path_rec paths[UCMA_MAX_PATHS];
	struct membership *memberships;
	struct former_channel *former_channels;
	struct notice *notices;

	/* The loopback addresses that the application gave, or AF_UNSPEC. See loopback.h. */
	union sockaddr_any shown_src;
	union sockaddr_any shown_dst;

	struct cached_route *cached; /* NULL unless the route goes through the path cache */
	struct qp_start qp_start;

	/* See qkey.h. */
	uint32_t qkey; /* 0 until one is chosen */
	uint32_t qp_qkey;
	bool qkey_settled;

	uint8_t type_of_service;

	/* From the request, for rdma_accept(). */
	uint8_t requested_responder_resources;
	uint8_t requested_initiator_depth;

	struct ibv_ece local_ece;
	struct ibv_ece remote_ece;

	/* From rdma_resolve_addrinfo(). */
	struct rdma_addrinfo *addrinfo;

	/* From rdma_create_ep(). */
	struct ibv_qp_init_attr *child_qp_attr;
	uint8_t *connect_prefix;
	size_t connect_prefix_size;
};

struct event {
	struct rdma_cm_event pub;
	/* Whose counts the acknowledgement goes to; either may be NULL. */
	struct id *owner;
	struct membership *membership;
	/* In the owner's list, so that the trace can say what a destroy waits for. */
	struct event *next;
	struct event **link;
	uint8_t private_data[RDMA_MAX_PRIVATE_DATA];
};

/* Both keep NULL, since pub comes first. */
static inline struct id *id_of(struct rdma_cm_id *pub)
{
	return (struct id *)(void *)pub;
}

static inline struct event *event_of(struct rdma_cm_event *pub)
{
	return (struct event *)(void *)pub;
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

static inline bool id_awaits_path(const struct id *id)
{
	return id->cached && id->cached->pending_at;
}

static inline struct ucma_handle id_handle(const struct id *id)
{
	return (struct ucma_handle){ id->pub.channel->fd, id->handle, id, &id->pub.route.addr };
}

/* The parent's. Its lock may be held for ever, and its QP must be left alone. */
bool id_is_inherited(const struct id *id);

/* Takes the lock. Fails for NULL and for an inherited id. */
int id_lock(struct id *id);

/* As id_lock(), but fails also for an id that is being destroyed. */
int id_enter(struct id *id);

/* Releases the lock, and passes `ret` on. Frees a destroyed id that nobody else uses. */
int id_leave(struct id *id, int ret);

/* Evaluates `expression`, a negative errno or 0, under the lock of `id`, which may be NULL. */
#define id_locked(id, expression)                             \
	__extension__({                                       \
		const int entered = id_enter(id);             \
                                                              \
		entered ? entered : id_leave(id, expression); \
	})

/* Fails, with an explanation, if the id has no device yet. */
int id_need_device(const struct id *id);

enum ibv_qp_type id_default_qp_type(enum rdma_port_space ps);

/* An id that the kernel does not know yet. A NULL channel makes it synchronous. */
int id_alloc(struct rdma_event_channel *channel, void *context, enum rdma_port_space ps,
	     enum ibv_qp_type qp_type, struct id **result);
void id_free(struct id *id);

int id_create(struct rdma_event_channel *channel, void *context, enum rdma_port_space ps,
	      enum ibv_qp_type qp_type, struct id **result);
int id_destroy(struct id *id);

/* Counts an event as acknowledged, without freeing it. Takes the lock of its owner. */
void event_settle(struct event *event);

/* Keeps the lock and the state readable even if the id is destroyed, which it does not delay. */
void id_pin(struct id *id);
void id_unpin(struct id *id);

/* The rest need the lock. */

/* Notes an event that goes to the application. */
void id_lend_event(struct id *id, struct event *event);

/* As event_settle(), for an event of this id. */
void id_settle_event(struct id *id, struct event *event);

/* Acknowledges and frees pub.event, if there is one. */
void id_drop_held_event(struct id *id);

/* Gives the lock up until `*acked`, the id's or a membership's count, has reached `read`. */
void id_await_acks(struct id *id, const uint32_t *acked, uint32_t read);

/* Gives the lock up while `wait` blocks, and returns its result. The id may be destroyed by then.
 */
int id_sleep(struct id *id, int (*wait)(void *argument), void *argument);

/* A connection has failed or was given up, so the next one must ask for its route again. */
void id_distrust_path(const struct id *id);

/* Closes the former channels from `*list` on. */
void id_close_former_channels(struct former_channel **list);

#endif
