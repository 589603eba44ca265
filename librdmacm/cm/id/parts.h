/* SPDX-License-Identifier: BSD-2-Clause */
/* The modules that look after the parts of an id. A function that takes an id needs its lock. */
#ifndef CM_ID_PARTS_H
#define CM_ID_PARTS_H

#include "cm/id/id.h"
#include "common/settings.h"
#include "common/timer_heap.h"

/* channel.c: event channels, each of which is one open file of the kernel's device. */

int channel_open(struct rdma_event_channel **channel);

/* Ignores NULL. */
void channel_close(struct rdma_event_channel *channel);

/* A channel that a listener has left, kept open for the requests that were queued on it. */
struct former_channel {
	struct list_node node;
	int fd;
};

/* Adds a duplicate of the id's current channel to the front of id->former_channels. */
int former_channel_add(struct id *id, struct former_channel **added);
void former_channel_close(struct id *id, struct former_channel *former);

/* Closes all of the id's former channels but `kept`, which may be NULL. */
void former_channels_close(struct id *id, const struct former_channel *kept);

/* Rejects a request by destroying its new id, which may still be on a former channel. */
void listener_reject(const struct id *listener, struct ucma_handle handle);

/*
 * synthetic_event.c: events that the library raises where the kernel has no command for that. Only
 * the kernel can make a channel readable, so a hidden id resolves an address, and the reader swaps
 * the hidden id's event for the synthetic one.
 */

/* What the kernel's command for writing an event would carry. */
struct event_payload {
	enum rdma_cm_event_type type;
	int status;
	uint64_t arg;
};

struct synthetic_event {
	struct list_node node;
	struct id *owner; /* a reference */
	struct event_payload payload;
	struct ucma_handle hidden;
	bool retired;	/* the payload has been delivered or cancelled */
	bool destroyed; /* the hidden id is gone */
	/* The hidden id has a second event if its device is removed. */
	uint32_t events_read;
	uint32_t events_taken;
};

enum {
	/* Set in the cookie of a hidden id. Every other cookie is an aligned pointer. */
	SYNTHETIC_TAG = 1
};

int synthetic_event_post(struct id *id, struct event_payload payload);

/* Returns the synthetic event that an event's cookie names, or NULL if it names something else. */
static inline struct synthetic_event *synthetic_event_from_cookie(uint64_t cookie)
{
	/* NOLINTNEXTLINE(performance-no-int-to-ptr): the kernel's cookie is our pointer */
	return cookie & SYNTHETIC_TAG
		       ? (struct synthetic_event *)(uintptr_t)(cookie - SYNTHETIC_TAG)
		       : NULL;
}

/* Counts an event of the hidden id, and may free `event`. Returns whether to deliver it. */
bool synthetic_event_take(struct synthetic_event *event);

/* Wakes the threads that sleep on the id's channel, and leaves no event behind. */
void synthetic_event_wake_readers(struct id *id);

/* Moves the unread events, in order, to the end of the channel that the id has just joined. */
void synthetic_events_migrate(struct id *id);

/* Drops the unread events. One that another thread has just read stays until it is taken. */
void synthetic_events_cancel(struct id *id);

/* Drops the unread event of type RDMA_CM_EVENT_INTERNAL that has this argument, if there is one. */
void synthetic_event_withdraw(struct id *id, uint64_t arg);

/*
 * deadline.c: the timers that limit an asynchronous id's operations. One that expires queues a
 * synthetic event whose argument is the deadline's address.
 */

struct deadline {
	struct list_node node;
	struct timer timer;
	struct id *id;		       /* a reference */
	struct membership *membership; /* of a join; its caller sets this */
	enum operation_kind kind;
	bool has_expired; /* its event is queued */
	bool has_ended;
};

/* Searching the environment for each operation would be a large part of a connection's cost. */
extern __attribute__((visibility("hidden"))) _Atomic int64_t asynchronous_timeout;

/* The longest that an operation on the id may take, or 0 for no limit. */
static inline int64_t id_timeout(const struct id *id)
{
	if (id->timeout >= 0)
		return id->timeout;
	return id->synchronous ? settings_timeout() : asynchronous_timeout;
}

/* Reads RDMACM_TIMEOUT_MS for asynchronous ids. */
void deadlines_read_default(void);

/* Does nothing if the id has no time-out. */
int deadline_start(struct id *id, enum operation_kind kind, struct deadline **started);

/* Returns the id's running deadline of that kind, or NULL. */
struct deadline *deadline_find(const struct id *id, enum operation_kind kind);

/* Withdraws the deadline's event too. Ignores NULL. */
void deadline_end(struct deadline *deadline);

/* Ends the deadline of one membership, or all of the id's deadlines if `only` is NULL. */
void deadlines_end(struct id *id, const struct membership *only);

/* post.c: queues an event that does not come from the network, by a command or synthetically. */

#define POST_RETRY_INTERVAL (50 * NS_PER_MS)

/* When the event is read, it goes through the same handler as the kernel's event of that type. */
int post_event(struct id *id, enum rdma_cm_event_type type, int status);

/* Whether post_event() may succeed later, after it has failed with `ret`. */
bool post_can_be_retried(int ret);

/* For a worker thread, which has no caller to fail: retries, unlocked, while resources lack. */
void post_event_with_retries(struct id *id, enum rdma_cm_event_type type, int status);

/*
 * returned_event.c: events that a thread had taken from the kernel when it was cancelled. The id
 * keeps them unhandled, and a hidden placeholder for each keeps the channel readable. `raw` is an
 * event of the id that has just been read, and that id_add_event() has not seen.
 */

int returned_event_add(struct id *id, const struct ucma_abi_event_resp *raw, bool is_synthetic);

/*
 * Keeps the id's events in order: if any has been returned, puts the oldest in `raw` and returns
 * true. That event counts as synthetic.
 */
bool returned_event_exchange(struct id *id, struct ucma_abi_event_resp *raw, bool is_synthetic);

/* Drops the returned events of one membership or deadline, or all if `subject` is NULL. */
void returned_events_drop(struct id *id, const void *subject);

/* query.c: copies what the kernel knows of an id into the id's public fields. */

/* Fetches both addresses and the pkey; also the device, its PD and the port, once there is one. */
int query_addresses(struct id *id);

int query_paths(struct id *id);

/* As query_addresses(), with the GIDs. `family` is the id's, or AF_UNSPEC if that is unknown. */
int query_bound(struct id *id, int family);
/* As query_bound(), but an iWARP id gets no GIDs. */
int query_resolved(struct id *id, int family);
/* As query_bound(), with the request's paths. */
int query_requested(struct id *id, int family);

/*
 * loopback.c: the kernel takes loopback addresses for wildcards, so it accepts anyone on them and
 * cannot connect to them. The library swaps them for a port's own address, and shows the program
 * the address that it asked for.
 */

struct mapped_addr {
	union sockaddr_any real; /* for the kernel */
	struct loopback_alias shown;
};

struct mapped_addr loopback_for_bind(const struct sockaddr *addr);
int loopback_for_resolve(const struct id *id, const struct sockaddr *src_addr,
			 const struct sockaddr *dst_addr, struct mapped_addr *src,
			 struct mapped_addr *dst);

/* Keeps the aliases of addresses that the kernel has accepted. `dst` is NULL after a bind. */
void loopback_keep(struct id *id, const struct mapped_addr *src, const struct mapped_addr *dst);

/* Stores the kernel's addresses in the id's public fields, with any aliases in their place. */
void loopback_show(struct id *id, const union sockaddr_any *src, const union sockaddr_any *dst);

/* Whether the listener may see this request. `data` is the request's private data. */
bool loopback_admits(const struct id *listener, const struct id *child, const void *data,
		     size_t size);

/*
 * conn_param.c: checks the program's connection parameters, and puts them in the kernel's form. The
 * kernel would answer a bad accept by rejecting the peer. The id must have a device.
 */

/* `given` may be NULL, and `param` must be zeroed. */
int conn_param_for_connect(const struct id *id, const struct rdma_conn_param *given,
			   struct ucma_abi_conn_param *param);
int conn_param_for_accept(const struct id *id, const struct rdma_conn_param *given,
			  struct ucma_abi_conn_param *param);

int conn_param_check_reject(const struct id *id, size_t size);

/* Keeps the read depths of a request, which are the defaults of the reply. */
void conn_param_note_request(struct id *id, const struct ucma_abi_conn_param *request);

/* Keeps a copy of ai_connect, to precede the private data of the id's request. */
int conn_param_keep_prefix(struct id *id, const void *prefix, size_t size);
void conn_param_drop_prefix(struct id *id);

/*
 * qkey.c: the qkey of a datagram id on AF_IB, the only kind for which the kernel honours one. The
 * INIT_QP_ATTR command would pin the id to the default, so the library sets such QPs up itself.
 */

static inline bool qkey_applies(const struct id *id)
{
	return id_is_datagram(id) && id->pub.route.addr.src_addr.sa_family == AF_IB &&
	       id_is_infiniband(id);
}

/* The id's qkey, or the default if it has none. */
uint32_t qkey_current(const struct id *id);

/* Sets RDMA_OPTION_ID_QKEY, and applies it to id->qp at once. */
int qkey_choose(struct id *id, uint32_t qkey);

/* Stands in for INIT_QP_ATTR. */
int qkey_fill_qp_attr(const struct id *id, struct ibv_qp_attr *attr, int *mask);

/* Notes that a new id->qp has the current qkey. */
void qkey_note_qp(struct id *id);

/* Notes that the kernel has sent a request. A qkey that was chosen before is now final. */
void qkey_note_connect(struct id *id);

/* The next three do nothing for an id to which qkeys do not apply. */

/* Fails unless the id has the default qkey, which multicast groups use. */
int qkey_check_join(const struct id *id);

/* Notes that the kernel has the current qkey, which is now final. */
void qkey_finalize(struct id *id);

/* Adopts the service's qkey. Fails with -EINVAL if the program expected another. */
int qkey_adopt(struct id *id, uint32_t qkey);

#endif
