// SPDX-License-Identifier: BSD-2-Clause
#include "preload/handover.h"

#include <rdma/rsocket.h>
#include <stdlib.h>

#include "preload/real.h"
#include "util/clock.h"
#include "util/fd.h"
#include "util/fork.h"
#include "util/thread.h"

enum {
	/* The maker may be stopped. */
	LONGEST_REQUEST_MS = 5000
};

struct handover {
	int makers_end; /* -1 in a descendant */
	int askers_end;
	pthread_t thread;
};

static void *answer(void *argument)
{
	struct conduit *listener = argument;
	const int fd = listener->handover->makers_end;
	char request;

	pthread_setname_np(pthread_self(), "rdmacm-handover");
	if (REAL(read)(fd, &request, 1) != 1)
		return NULL;
	lock_acquire(&listener->lock);
	if (!listener->in_use && listener->rsocket >= 0)
		rclose(atomic_exchange(&listener->rsocket, -1));
	lock_release(&listener->lock);
	/* The end of file is the answer, to this asker and to all later ones. */
	REAL(shutdown)(fd, SHUT_RDWR);
	return NULL;
}

static void offer(struct conduit *listener)
{
	struct handover *handover = malloc(sizeof(*handover));
	int ends[2];

	if (!handover || socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends)) {
		free(handover);
		return;
	}
	*handover = (struct handover){ .makers_end = ends[0], .askers_end = ends[1] };
	listener->handover = handover;
	if (thread_start_joinable(&handover->thread, answer, listener))
		handover_free(listener);
}

static void offer_if_unused(struct conduit *conduit, int fd)
{
	(void)fd;
	if (conduit->state != LISTENING)
		return;
	lock_acquire(&conduit->lock);
	if (!conduit->in_use && !conduit->handover && conduit->rsocket >= 0 &&
	    conduit->generation == fork_generation())
		offer(conduit);
	lock_release(&conduit->lock);
}

static void reset_in_child(struct conduit *conduit, int fd)
{
	(void)fd;
	pthread_mutex_init(&conduit->lock.mutex, NULL);
	conduit->in_use = false;
	conduit->dialling = false;
	if (conduit->handover && conduit->handover->makers_end >= 0) {
		REAL(close)(conduit->handover->makers_end);
		conduit->handover->makers_end = -1;
	}
}

static void before_fork(void)
{
	for_each_conduit(offer_if_unused);
}

static void in_child(void)
{
	for_each_conduit(reset_in_child);
}

static void add_handlers(void)
{
	pthread_atfork(before_fork, NULL, in_child);
}

/* Not in a constructor: before_fork() must run ahead of the handlers that take locks. */
void handover_prepare(void)
{
	static pthread_once_t once = PTHREAD_ONCE_INIT;

	pthread_once(&once, add_handlers);
}

void handover_request(struct conduit *listener)
{
	const struct handover *handover = listener->handover;

	if (handover && handover->makers_end < 0 &&
	    REAL(send)(handover->askers_end, "", 1, MSG_NOSIGNAL | MSG_DONTWAIT) == 1)
		fd_await_readable(handover->askers_end, clock_now_ms() + LONGEST_REQUEST_MS);
}

bool handover_uses(const struct conduit *conduit, int fd)
{
	const struct handover *handover = conduit->handover;

	return handover && (handover->makers_end == fd || handover->askers_end == fd);
}

void handover_stop(struct conduit *conduit)
{
	struct handover *handover = conduit->handover;

	if (!handover || handover->makers_end < 0)
		return;
	REAL(shutdown)(handover->makers_end, SHUT_RD);
	pthread_join(handover->thread, NULL);
}

void handover_free(struct conduit *conduit)
{
	struct handover *handover = conduit->handover;

	if (!handover)
		return;
	if (handover->makers_end >= 0)
		REAL(close)(handover->makers_end);
	REAL(close)(handover->askers_end);
	free(handover);
	conduit->handover = NULL;
}
