// SPDX-License-Identifier: BSD-2-Clause
#include "preload/direct/handover.h"

#include <stdlib.h>

#include "common/clock.h"
#include "common/fd.h"
#include "common/fork.h"
#include "common/last_thread.h"
#include "common/preload_hooks.h"
#include "common/thread.h"
#include "preload/base/deferral.h"
#include "preload/base/hidden_fd.h"
#include "preload/base/real.h"
#include "preload/base/rsocket_calls.h"

enum {
	/* The wait is bounded, since the process that created the listener may be stopped. */
	LONGEST_REQUEST_MS = 5000
};

struct handover {
	int creator_fd; /* the end of the listener's creator; -1 in a descendant */
	int descendant_fd;
	pthread_t thread;
};

static void answer(void *argument)
{
	struct direct_socket *listener = argument;
	const int fd = listener->handover->creator_fd;
	char request;

	if (REAL(read)(fd, &request, 1) != 1)
		return;
	lock_acquire(&listener->lock);
	if (!listener->in_use && listener->rsocket >= 0)
		rclose(atomic_exchange(&listener->rsocket, -1));
	lock_release(&listener->lock);
	/* The end of file answers this request and all later ones. */
	REAL(shutdown)(fd, SHUT_RDWR);
}

static void *run(void *listener)
{
	preload_adopt_thread();
	run_until_program_ends("rdmacm-handover", answer, listener, NULL);
	return NULL;
}

static void offer(struct direct_socket *listener)
{
	struct handover *handover = heap_alloc(sizeof(*handover));
	int ends[2];

	if (!handover || socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends)) {
		heap_free(handover);
		return;
	}
	*handover = (struct handover){ .creator_fd = fd_hide(ends[0]),
				       .descendant_fd = fd_hide(ends[1]) };
	listener->handover = handover;
	if (thread_start_joinable(&handover->thread, run, listener))
		handover_free(listener);
}

static void prepare_socket(struct object *object, int fd)
{
	struct direct_socket *sock = direct_of(object);

	(void)fd;
	sock->was_forked = true;
	if (sock->state != DIRECT_LISTENING)
		return;
	lock_acquire(&sock->lock);
	if (!sock->in_use && !sock->handover && sock->rsocket >= 0 &&
	    sock->generation == fork_generation())
		offer(sock);
	lock_release(&sock->lock);
}

static void reset_in_child(struct object *object, int fd)
{
	struct direct_socket *sock = direct_of(object);

	(void)fd;
	sock->lock = (struct lock){ 0 };
	sock->in_use = false;
	if (sock->handover && sock->handover->creator_fd >= 0) {
		hidden_fd_close(sock->handover->creator_fd);
		sock->handover->creator_fd = -1;
	}
}

static void before_fork(void)
{
	direct_for_each(prepare_socket);
}

static void in_child(void)
{
	direct_for_each(reset_in_child);
}

static void add_handlers(void)
{
	deferral_check_handlers();
	pthread_atfork(before_fork, NULL, in_child);
}

/* This is not a constructor, because before_fork() must run before the handlers that take locks. */
void handover_prepare(void)
{
	static pthread_once_t once = PTHREAD_ONCE_INIT;

	signals_hold();
	pthread_once(&once, add_handlers);
	signals_release();
}

void handover_request(struct direct_socket *listener)
{
	const struct handover *handover = listener->handover;

	if (handover && handover->creator_fd < 0 &&
	    REAL(send)(handover->descendant_fd, "", 1, MSG_NOSIGNAL | MSG_DONTWAIT) == 1)
		fd_await_readable(handover->descendant_fd,
				  clock_ns_after(LONGEST_REQUEST_MS * NS_PER_MS));
}

void handover_stop(struct direct_socket *sock)
{
	struct handover *handover = sock->handover;

	if (!handover || handover->creator_fd < 0)
		return;
	REAL(shutdown)(handover->creator_fd, SHUT_RD);
	ON_PRIVATE_HEAP(pthread_join(handover->thread, NULL));
}

void handover_free(struct direct_socket *sock)
{
	struct handover *handover = sock->handover;

	if (!handover)
		return;
	if (handover->creator_fd >= 0)
		hidden_fd_close(handover->creator_fd);
	hidden_fd_close(handover->descendant_fd);
	heap_free(handover);
	sock->handover = NULL;
}
