/* SPDX-License-Identifier: BSD-2-Clause */
/* Who carries a call: the rsocket or the kernel. Finding out may finish what is under way. */
#ifndef PRELOAD_CARRIER_H
#define PRELOAD_CARRIER_H

#include "preload/conduit.h"
#include "preload/real.h"
#include "util/macros.h"

enum purpose {
	TO_ASK, /* never waits */
	TO_RECEIVE,
	TO_SEND,
};

/* The rsocket, BY_KERNEL, or a negative errno. `flags` may have MSG_DONTWAIT. */
int carrier_for(struct conduit *conduit, int fd, enum purpose purpose, int flags);

/* Under the lock, before the socket is waited on. */
void carrier_prepare_wait(struct conduit *conduit, int fd);

/* Under the lock. Returns false for events that only concern the choice of transport. */
bool carrier_screen(struct conduit *conduit, int fd, uint32_t events);

/* Evaluates `expression` with a reference to the descriptor's conduit, if there is one. */
#define with_conduit(fd, conduit, expression)                                               \
	__extension__({                                                                     \
		struct conduit *const conduit = object_exists(fd) ? conduit_get(fd) : NULL; \
		volatile ssize_t outcome = BY_KERNEL;                                       \
                                                                                            \
		if (conduit) {                                                              \
			pthread_cleanup_push(conduit_put, conduit);                         \
			outcome = (expression);                                             \
			pthread_cleanup_pop(1);                                             \
		}                                                                           \
		outcome;                                                                    \
	})

/* A wrapper's result: that of `ours`, or if that is BY_KERNEL, of the real call. */
#define ours_or(ours, real_call)                                                      \
	__extension__({                                                               \
		const ssize_t result = (ours);                                        \
                                                                                      \
		result == BY_KERNEL ? (ssize_t)(real_call)                            \
				    : (result < 0 ? api_errno((int)result) : result); \
	})

/* For a call that returns -1 with errno set. */
static inline ssize_t negative_errno(ssize_t result)
{
	return result < 0 ? last_error() : result;
}

#endif
