// SPDX-License-Identifier: BSD-2-Clause
#include <endian.h>
#include <errno.h>
#include <poll.h>
#include <stdarg.h>
#include <stdio.h>

#include "protocol.h"
#include "side.h"

#define RESEND_MS 200

void skip(struct side *side, const char *reason)
{
	side->ending = OUTCOME_SKIPPED;
	attempt_fail(EOPNOTSUPP, reason);
}

void abandon(struct side *side)
{
	side->ending = OUTCOME_ABANDONED;
	attempt_fail(ECANCELED, "the other side has ended");
}

void fail_with(const char *format, ...)
{
	char cause[TEXT_SIZE];
	va_list arguments;

	va_start(arguments, format);
	vsnprintf(cause, sizeof(cause), format, arguments);
	va_end(arguments);
	attempt_fail(EPROTO, cause);
}

void tell(struct side *side, uint64_t value)
{
	send_message(side->control, MESSAGE_STEP, value, "");
}

uint64_t hear(struct side *side, uint64_t max)
{
	struct message message;
	uint64_t value;

	/* A verdict stays in the socket, for the parent. */
	if (recv(side->control, &message, sizeof(message), MSG_PEEK | MSG_WAITALL) !=
		    sizeof(message) ||
	    be32toh(message.type) == MESSAGE_VERDICT)
		abandon(side);
	attempt_check(recv(side->control, &message, sizeof(message), MSG_WAITALL) < 0);
	value = be64toh(message.value);
	if (be32toh(message.type) != MESSAGE_STEP || value > max)
		fail_with("the other side broke the self-test's protocol");
	return value;
}

bool has_spoken(struct side *side)
{
	return poll(&(struct pollfd){ .fd = side->control, .events = POLLIN }, 1, RESEND_MS) > 0;
}

uint64_t exchange(struct side *side, uint64_t value, uint64_t max)
{
	tell(side, value);
	return hear(side, max);
}

void await_other_side(struct side *side)
{
	exchange(side, 0, 0);
}

void await_fd(struct side *side, int fd)
{
	struct pollfd fds[] = {
		{ .fd = fd, .events = POLLIN },
		{ .fd = side->control, .events = POLLRDHUP },
	};

	attempt_check(poll(fds, 2, -1) < 0);
	if (!fds[0].revents)
		abandon(side);
}

void share_port(struct side *side, uint16_t port)
{
	if (side->is_listener) {
		tell(side, port);
		return;
	}
	attempt_step("learn the listener's port");
	set_address_port(&side->other, side->space, (uint16_t)hear(side, UINT16_MAX));
}

static uint8_t message_byte(const struct side *side, bool from_listener, size_t size, size_t offset)
{
	uint64_t mix = side->seed + ((uint64_t)size << 32 | offset << 1 | from_listener);

	mix *= 0x9e3779b97f4a7c15;
	return (uint8_t)((mix ^ mix >> 32) * 0xd6e8feb86659fd93 >> 56);
}

void fill_message(const struct side *side, uint8_t *buffer, size_t size)
{
	for (size_t i = 0; i < size; i++)
		buffer[i] = message_byte(side, side->is_listener, size, i);
}

void verify_message(const struct side *side, const uint8_t *buffer, size_t size)
{
	for (size_t i = 0; i < size; i++) {
		const uint8_t expected = message_byte(side, !side->is_listener, size, i);

		if (buffer[i] != expected)
			fail_with("byte %zu of %zu is 0x%02x instead of 0x%02x", i, size, buffer[i],
				  expected);
	}
}
