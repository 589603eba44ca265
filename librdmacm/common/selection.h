/* SPDX-License-Identifier: BSD-2-Clause */
/* select(), in terms of some kind of poll(). */
#ifndef COMMON_SELECTION_H
#define COMMON_SELECTION_H

#include <poll.h>
#include <signal.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdlib.h>
#include <sys/select.h>

enum {
	SELECTION_KINDS = 3
};

/* Waits until clock_now_ns() reaches the deadline. Returns a count, or a negative errno. */
typedef int poll_function(struct pollfd *fds, nfds_t count, int64_t deadline, const sigset_t *mask);

struct selection {
	int end;
	unsigned long *sets[SELECTION_KINDS];
	poll_function *poll;
	const sigset_t *mask;
	/* Memory for many requests. The defaults are calloc() and free(). */
	void *(*allocate)(size_t count, size_t size);
	void (*release)(void *memory);
	struct pollfd *fds;
	nfds_t count;
};

static inline struct selection selection_of(int end, fd_set *read, fd_set *write, fd_set *except,
					    poll_function *function)
{
	return (struct selection){ .end = end,
				   .sets = { (void *)read, (void *)write, (void *)except },
				   .poll = function,
				   .allocate = calloc,
				   .release = free };
}

/* Call this first. If the sets hold no special descriptor, the kernel's select() will do. */
bool selection_has(struct selection *selection, bool (*is_special)(int fd), int special_end);

/* Both return as the poll_function does. `timeout` receives the time that is left. */
int selection_await(struct selection *selection, int64_t deadline);
int selection_await_within(struct selection *selection, struct timeval *timeout);

#endif
