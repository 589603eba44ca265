/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * What streams and datagram sockets have in common: the lock, the options, and waking the waiters.
 * A socket changes only under its lock, and rsock_unlock() tells the waiters of the change. So no
 * wake-up depends on which thread polled a completion or read a CM event.
 */
#ifndef RSOCKET_CORE_SOCKET_H
#define RSOCKET_CORE_SOCKET_H

#include <rdma/rdma_cma.h>
#include <semaphore.h>

#include "common/cleanup.h"
#include "common/cursor.h"
#include "common/event_loop.h"
#include "common/macros.h"
#include "common/sockaddr.h"
#include "common/stat_file.h"
#include "rsocket/core/config.h"
#include "rsocket/core/spin.h"
#include "rsocket/core/table.h"
#include "rsocket/core/watch.h"

#define READABLE (EPOLLIN | EPOLLRDNORM)
#define WRITABLE (EPOLLOUT | EPOLLWRNORM)

/* The data of one send or receive. */
struct transfer {
	struct cursor cursor;
	int flags;
	union sockaddr_any addr; /* the destination or the sender, or AF_UNSPEC */
	bool truncated;
};

/* A CM event, copied so that it can be acknowledged before the socket is locked. */
struct cm_event {
	struct rdma_cm_id *id;
	enum rdma_cm_event_type type;
	int status;
	struct rdma_conn_param conn;
	uint8_t private_data[UINT8_MAX];
};

/* All but `free` run under the socket's lock. An operation that a socket does not need is NULL. */
struct rsock_ops {
	/* Polls for completions, without sleeping. */
	void (*progress)(struct rsock *sock);
	/* Makes the next completion turn wake_fd readable. */
	void (*arm)(struct rsock *sock);
	/* Runs when wake_fd is readable. */
	void (*on_wake)(struct rsock *sock);
	/* Runs instead of on_wake() in the CM thread. */
	void (*on_background_wake)(struct rsock *sock);
	void (*on_cm_event)(struct rsock *sock, const struct cm_event *event);
	void (*on_timer)(struct rsock *sock);
	void (*on_option)(struct rsock *sock);
	/* As rsock_sleep(), but a completion also ends the sleep. */
	int (*sleep)(struct rsock *sock, int64_t deadline);
	uint32_t (*readiness)(const struct rsock *sock);
	/* Brings the socket's record up to date. */
	void (*report)(struct rsock *sock);
	/* Returns the fast paths that the next calls may take, as bits that only they read. */
	unsigned int (*plan_fast_paths)(struct rsock *sock);

	int (*bind)(struct rsock *sock, const union sockaddr_any *addr);
	int (*connect)(struct rsock *sock, const union sockaddr_any *addr);
	int (*shutdown)(struct rsock *sock, int how);
	ssize_t (*send)(struct rsock *sock, struct transfer *transfer);
	ssize_t (*receive)(struct rsock *sock, struct transfer *transfer);
	bool (*has_peer)(const struct rsock *sock);
	/* Waits, for a bounded time from `since`, until what was sent has left. */
	void (*flush)(struct rsock *sock, int64_t since);
	void (*close)(struct rsock *sock);
	void (*free)(struct rsock *sock);
};

/*
 * Copies of the options that rsockets act on. The descriptor's kernel socket keeps the originals.
 */
struct socket_options {
	int64_t receive_timeout; /* or NEVER */
	int64_t send_timeout;
	struct linger linger;
	int receive_low_water;
	int keepalive;
	int64_t keepalive_idle;
	int64_t user_timeout; /* TCP_USER_TIMEOUT, which limits rconnect(); or 0 */
	int reuse_address;
	int reuse_port;
	int v6_only; /* -1 for the system's default */
	int tos;
};

/* An option that was set on a listener, for the sockets that it accepts. */
struct saved_option {
	struct list_node node;
	int level;
	int name;
	socklen_t size;
	uint8_t value[];
};

struct sleeper {
	struct list_node node;
	struct rsock *sock;
	sem_t wakeup;
};

struct rsock {
	struct table_entry entry;
	const struct rsock_ops *ops;
	int family;
	int type;
	struct cm_channel *cm_channel;
	/*
	 * Counts the ids that the socket has destroyed, so that their stale events can be dropped.
	 */
	atomic_uint ids_retired;

	/* Owned by cm_thread.c, which registers them with the event loop. */
	struct timer timer;
	struct fd_watch wake_watch;

	/* The CM thread awaits the lock, which a thread that polls would take back too quickly. */
	atomic_bool is_wanted;

	struct lock lock;
	unsigned int fast_paths; /* what plan_fast_paths() gave at the last rsock_notify() */
	bool closed;
	bool is_orphan; /* closed, but still sending; see rsock_add_orphan() */
	struct list_node in_orphans;
	bool nonblocking;
	bool sizes_fixed;
	bool for_preload; /* the preload hides the descriptor */
	int error;	  /* for SO_ERROR; positive */
	union sockaddr_any local;
	union sockaddr_any peer;
	struct sizes sizes;
	struct socket_options options;
	struct list saved_options;

	int wake_fd;	      /* readable when on_wake() has work; or -1 */
	uint32_t ready;	      /* the events that the watches were last told of */
	uint32_t retriggered; /* see rsock_mark_changed() */
	bool changed;
	struct list watches;
	struct list sleepers;
	struct spin spin;

	/* For rdma_stat. `unpublished` stands in for a missing record, so no writer has to check.
	 */
	struct stat_record *record;
	const struct ibv_context *reported_verbs;
	const char *reported_reason;
	struct stat_record unpublished;
};

/* How long one blocking call may still wait. The first wait sets `at`. */
struct deadline {
	int64_t timeout;       /* ns; 0 for a call that must not block */
	bool is_interruptible; /* the caller passes -EINTR on, and ends with rsock_leave() */
	bool waited;
	bool has_result;    /* a partial result: any signal ends the call, even with SA_RESTART */
	int64_t spin_until; /* a call that has made progress sets this to 0, to poll anew */
	int64_t at;
};

extern __attribute__((visibility("hidden"))) const struct entry_type rsock_type;

/* The socket has no descriptor until rsock_publish(). */
void rsock_init(struct rsock *sock, const struct rsock_ops *ops, int family, int type);

static inline struct rsock *rsock_of(struct table_entry *entry)
{
	return (struct rsock *)(void *)entry;
}

/*
 * Gives the socket its descriptor and rsocket()'s flags, and returns `fd`. A failure frees the
 * socket and closes `fd`.
 */
int rsock_publish(struct rsock *sock, int fd, int flags);

/* Closes a socket that is not in the table, and drops the reference. */
void rsock_discard(struct rsock *sock);

static inline void rsock_lock(struct rsock *sock)
{
	lock_acquire(&sock->lock);
}

/* Tells the watches and the sleeping threads what has changed. */
void rsock_notify(struct rsock *sock);

/* Does that, and releases the lock. */
void rsock_unlock(struct rsock *sock);

/* Finds the socket, and takes a reference and the lock. */
int rsock_enter(int fd, struct rsock **sock);
void rsock_leave(struct rsock *sock);

/*
 * Finds the socket, and takes its lock as lock_acquire_briefly() does. Returns NULL if that would
 * need a wait. The slot's count of readers keeps the socket in the table until it is locked, and a
 * close needs the lock before it drops the table's reference.
 */
static ALWAYS_INLINE struct rsock *rsock_try_enter(int fd)
{
	struct fd_slot *slot = fd_map_slot(&table_map, fd);
	struct rsock *sock;
	atomic_uint *references;
	bool holds_signals;

	if (unlikely(!slot))
		return NULL;
	holds_signals = signals_hold_for_lock();
	slot->readers++;
	references = slot->object;
	sock = (struct rsock *)((uintptr_t)references - offsetof(struct rsock, entry.references));
	if (unlikely(!references || sock->entry.type != &rsock_type ||
		     entry_is_inherited(&sock->entry) || !mutex_try(&sock->lock.mutex))) {
		slot->readers--;
		signals_release_if(holds_signals);
		return NULL;
	}
	slot->readers--;
	sock->lock.holds_signals = holds_signals;
	return sock;
}

/* As rsock_leave(), in the middle of a wait for several sockets. */
void rsock_unlock_and_put(struct rsock *sock);

/* The functions from here to rsock_sleep() need the socket's lock. */

/*
 * Makes the next rsock_unlock() wake the sleepers. `retriggered` are the events that an
 * edge-triggered watch should get again.
 */
static inline void rsock_mark_changed(struct rsock *sock, uint32_t retriggered)
{
	sock->retriggered |= retriggered;
	sock->changed = true;
}

/* Returns the pending error, negative, and clears it. */
static inline int rsock_take_error(struct rsock *sock)
{
	const int error = sock->error;

	sock->error = 0;
	return -error;
}

int rsock_set_wake_fd(struct rsock *sock, int fd);
void rsock_clear_wake_fd(struct rsock *sock);

/* Needs the watcher's lock too. */
void rsock_detach(struct rsock *sock, struct watch *watch);

struct deadline rsock_deadline(const struct rsock *sock, int flags, int64_t timeout);

/*
 * Releases the lock until the socket may have changed, and polls for completions. Fails with
 * -EAGAIN once the deadline has passed, -EINTR, or -EBADF if the socket was closed meanwhile. A
 * thread that is cancelled here, or jumps out of a handler, leaves the socket as rsock_leave()
 * does.
 */
int rsock_await(struct rsock *sock, struct deadline *deadline);

/* Releases the lock until another thread changes the socket. Also returns 0 at the deadline. */
int rsock_sleep(struct rsock *sock, int64_t deadline);

/*
 * Keeps a closed socket and its timer alive until it has sent its data, and lets exit() wait for
 * it. Both need the socket's lock, and the caller of the second must have a reference of its own.
 */
void rsock_add_orphan(struct rsock *sock);
void rsock_remove_orphan(struct rsock *sock);

/* report.c. `reason` is static text that says why RDMA does not carry the socket, or NULL. */
void rsock_report_identity(struct rsock *sock, enum stat_state state,
			   const struct ibv_context *verbs, const char *reason);
void rsock_release_record(struct rsock *sock);

/* Queries to the host's IP stack. Each uses a temporary socket, and sends nothing. */

/* The address from which the kernel would send to `to`, with port 0. False if there is none. */
bool host_find_source(const union sockaddr_any *to, union sockaddr_any *from);

/* The result of binding a TCP socket to `addr`: 0 or a negative errno. */
int host_try_bind(const union sockaddr_any *addr);

#endif
