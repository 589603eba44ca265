/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * Assertions about calls and events. Unlike Check's own, these cost no system call when they
 * hold, so they leave errno alone and suit long loops.
 */
#ifndef TEST_ASSERTIONS_H
#define TEST_ASSERTIONS_H

#include <check.h>
#include <errno.h>
#include <rdma/rdma_cma.h>
#include <stdbool.h>
#include <string.h>

#include "old_libc.h"

#define ARRAY_SIZE(array) (sizeof(array) / sizeof((array)[0]))

/* Bounds every wait. Only a failing test waits this long. */
#define WAIT_LIMIT_MS 60000

struct place {
	const char *file;
	int line;
};

#define HERE ((struct place){ __FILE__, __LINE__ })

_Noreturn void fail_at(struct place place, const char *format, ...)
	__attribute__((format(printf, 2, 3)));

#define require(condition, ...) ((condition) ? (void)0 : fail_at(HERE, __VA_ARGS__))

/* The call returns 0. */
#define assert_ok(call) assert_ok_at(HERE, #call, (call))
/* The call returns -1 and sets errno. */
#define assert_fails(call, error) (errno = 0, assert_fails_at(HERE, #call, (call), (error)))
/* The call returns NULL and sets errno. */
#define assert_fails_null(call, error) \
	(errno = 0, assert_fails_at(HERE, #call, (call) ? 0 : -1, (error)))

/* Waits for the channel's next event, which has this type. The caller acknowledges it. */
#define take_event(channel, type) take_event_at(HERE, (channel), (type))
/* The next event on the id's channel is for that id, with this type and status. Acknowledges it. */
#define expect_status(id, type, status) expect_event_at(HERE, (id), (type), (status))
#define expect_event(id, type)		expect_status(id, type, 0)
/* Nothing is queued at this moment. */
#define assert_no_event(channel) require(!is_readable((channel)->fd, 0), "an event is queued")

bool is_readable(int fd, int timeout_ms);

void assert_ok_at(struct place place, const char *call, int result);
void assert_fails_at(struct place place, const char *call, int result, int error);
struct rdma_cm_event *take_event_at(struct place place, struct rdma_event_channel *channel,
				    enum rdma_cm_event_type type);
void expect_event_at(struct place place, struct rdma_cm_id *id, enum rdma_cm_event_type type,
		     int status);

#endif
