// SPDX-License-Identifier: BSD-2-Clause
#include "assertions.h"

#include <poll.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

void fail_at(struct place place, const char *format, ...)
{
	char message[512];
	va_list arguments;

	va_start(arguments, format);
	vsnprintf(message, sizeof(message), format, arguments);
	va_end(arguments);
	/* With CK_FORK=no, Check would jump onto the main thread's stack. */
	if (gettid() != getpid()) {
		fprintf(stderr, "%s:%d: in a thread: %s\n", place.file, place.line, message);
		abort();
	}
	_ck_assert_failed(place.file, place.line, "", "%s", message);
	abort();
}

void assert_ok_at(struct place place, const char *call, int result)
{
	if (result != 0)
		fail_at(place, "%s returned %d (%s)", call, result, strerror(errno));
}

void assert_fails_at(struct place place, const char *call, int result, int error)
{
	int actual = errno;

	if (result != -1)
		fail_at(place, "%s returned %d, but should fail with '%s'", call, result,
			strerror(error));
	if (actual != error)
		fail_at(place, "%s set errno %d (%s), not %d (%s)", call, actual, strerror(actual),
			error, strerror(error));
}

bool is_readable(int fd, int timeout_ms)
{
	struct pollfd watch = { .fd = fd, .events = POLLIN };
	int ready;

	do
		ready = poll(&watch, 1, timeout_ms);
	while (ready < 0 && errno == EINTR);
	require(ready >= 0 && !(watch.revents & POLLNVAL), "cannot poll descriptor %d", fd);
	return watch.revents & POLLIN;
}

struct rdma_cm_event *take_event_at(struct place place, struct rdma_event_channel *channel,
				    enum rdma_cm_event_type type)
{
	struct rdma_cm_event *event;

	if (!is_readable(channel->fd, WAIT_LIMIT_MS))
		fail_at(place, "%s did not arrive", rdma_event_str(type));
	assert_ok_at(place, "rdma_get_cm_event", rdma_get_cm_event(channel, &event));
	if (event->event != type)
		fail_at(place, "got %s with status %d, not %s", rdma_event_str(event->event),
			event->status, rdma_event_str(type));
	return event;
}

void expect_event_at(struct place place, struct rdma_cm_id *id, enum rdma_cm_event_type type,
		     int status)
{
	struct rdma_cm_event *event = take_event_at(place, id->channel, type);

	if (event->id != id)
		fail_at(place, "%s is for another id", rdma_event_str(type));
	if (event->status != status)
		fail_at(place, "%s has status %d, not %d", rdma_event_str(type), event->status,
			status);
	assert_ok_at(place, "rdma_ack_cm_event", rdma_ack_cm_event(event));
}
