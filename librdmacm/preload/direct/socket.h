/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * A socket that an rsocket carries alone, for a peer that has no TCP. The program's descriptor is
 * an unconnected kernel socket, which keeps its flags, its options and its address. A call that
 * bypasses this library reaches that kernel socket, and so gets an error.
 */
#ifndef PRELOAD_DIRECT_SOCKET_H
#define PRELOAD_DIRECT_SOCKET_H

#include <sys/socket.h>

#include "common/sockaddr.h"
#include "preload/base/epoll_set.h"

enum direct_state {
	DIRECT_NEW,
	DIRECT_TRYING, /* TCP has refused, and that error stands unless RDMA connects */
	DIRECT_ON_RDMA,
	DIRECT_ON_KERNEL,
	DIRECT_LISTENING,
};

struct recorded_option {
	struct list_node node;
	int level;
	int name;
	socklen_t size;
	unsigned char value[];
};

struct direct_socket {
	struct object object;
	int family;
	int type;
	/*
	 * The next two fields change only under the lock. In DIRECT_ON_RDMA and DIRECT_ON_KERNEL,
	 * sends and receives read them without it.
	 */
	_Atomic enum direct_state state;
	atomic_int rsocket; /* or -1 */

	struct lock lock;
	struct list options;
	struct list registrations;
	unsigned int generation; /* fork generation of the process that made the rsocket */

	union sockaddr_any destination;
	atomic_bool is_bound;	/* the program called bind(); a failed connect shows a port too */
	atomic_bool has_stream; /* fdopen() has made a stream for the socket */
	atomic_bool was_used;	/* the program has sent or received */
	atomic_bool was_forked;
	atomic_int deferred_error; /* for the next receive; see socket_defer_error() */

	/* Only listeners use the remaining fields. See listener.h. */
	int backlog;
	bool hears_tcp;
	bool in_use;
	bool suspended; /* closed during a change of user */
	struct handover *handover;
};

extern const struct object_type direct_type;

/* The number of direct sockets in this process. */
extern atomic_uint direct_sockets;

/* Returns a socket with one reference, or NULL if there is no memory. */
struct direct_socket *direct_create(int family, int type, enum direct_state state);

static inline struct direct_socket *direct_of(struct object *object)
{
	return (struct direct_socket *)(void *)object;
}

static inline struct direct_socket *direct_get(int fd)
{
	return direct_of(object_get(fd, &direct_type));
}

static inline void direct_put(void *sock)
{
	object_put(sock);
}

/* A socket that has several descriptors is visited once for each descriptor. */
void direct_for_each(void (*visit)(struct object *object, int fd));

bool direct_has_own_rsocket(const struct direct_socket *sock);

/* Closes the connections of a process that is ending, so that their last bytes arrive. */
void direct_close_all(void);

/* The remaining functions need the socket's lock, once other threads can see the socket. */

/* Records an option for the rsockets that are created later. */
int direct_record(struct direct_socket *sock, int level, int name, const void *value,
		  socklen_t size);

/* Returns a new rsocket in blocking mode with the recorded options, or a negative errno. */
int direct_open_rsocket(const struct direct_socket *sock);
void direct_close_rsocket(struct direct_socket *sock);

/*
 * Binds the rsocket to the kernel socket's address, if it has one. Returns 0 or a negative errno.
 */
int direct_copy_address(int fd, int rsocket);
void direct_copy_flags(int fd, int rsocket);

/* Both functions change the state, and update the socket's epoll registrations. */
void direct_enter(struct direct_socket *sock, enum direct_state state);
void direct_use_rdma(struct direct_socket *sock, int fd, const char *reason);

/* io.c. Each call returns a count, a negative errno or BY_KERNEL. */

ssize_t direct_receive(struct direct_socket *sock, int fd, struct msghdr *message, int flags);
ssize_t direct_send(struct direct_socket *sock, int fd, const struct msghdr *message, int flags);

/* As FIONREAD. */
ssize_t direct_count_unread(struct direct_socket *sock, int fd);

/* As shutdown(). */
int direct_shut_down(struct direct_socket *sock, int fd, int how);

/* exec.c. An rsocket does not survive exec, so the new program traces each one that it has lost. */

/* Marks a kernel socket that is only a placeholder for an rsocket. */
void exec_mark(int fd);
void exec_unmark(int fd);

#endif
