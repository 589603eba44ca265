// SPDX-License-Identifier: BSD-2-Clause
#include "cm/acm/acm.h"

#include <stdatomic.h>
#include <sys/param.h>

#include "common/clock.h"
#include "common/fd.h"
#include "common/lock.h"
#include "common/macros.h"
#include "common/settings.h"
#include "common/trace.h"

/* A Unix socket cannot be polled for room in the listener's queue. */
#define RECONNECT_INTERVAL (10 * NS_PER_MS)

static atomic_bool was_absent;

int acm_begin(struct acm_lookup *lookup, const struct acm_question *question, int64_t limit)
{
	static atomic_uint transactions;
	const int64_t allowed = settings_acm_timeout();

	if (!allowed)
		return -ENOTCONN;
	*lookup = (struct acm_lookup){
		.deadline = clock_ns_after(MIN(allowed, limit)),
		.fd = -1,
	};
	return acm_encode(question, atomic_fetch_add(&transactions, 1) + 1, &lookup->request);
}

void acm_abandon(struct acm_lookup *lookup)
{
	if (lookup->fd >= 0)
		fd_close(lookup->fd);
	lookup->fd = -1;
	lookup->sent = false;
	lookup->received = 0;
}

static int open_connection(struct acm_lookup *lookup)
{
	int fd = lookup->reused ? -1 : acm_socket_reuse();

	lookup->reused = fd >= 0;
	if (fd < 0)
		fd = acm_socket_connect();
	if (fd < 0)
		return fd;
	lookup->fd = fd;
	return 0;
}

static int send_request(struct acm_lookup *lookup)
{
	const size_t size = lookup->request.header.length;
	const ssize_t sent = send(lookup->fd, &lookup->request, size, MSG_NOSIGNAL);

	if (sent < 0)
		return last_error();
	lookup->sent = true;
	/* The daemon reads each request in one piece, so the rest cannot follow. */
	return (size_t)sent == size ? 0 : -EIO;
}

static int receive_reply(struct acm_lookup *lookup)
{
	int missing;

	while ((missing = acm_missing(&lookup->reply, lookup->received)) > 0) {
		const ssize_t got = recv(lookup->fd, (char *)&lookup->reply + lookup->received,
					 (size_t)missing, 0);

		if (got <= 0)
			return got ? last_error() : -ECONNRESET;
		lookup->received += (size_t)got;
	}
	return missing;
}

static int exchange(struct acm_lookup *lookup, struct acm_answer *answer)
{
	int ret = lookup->fd < 0 ? open_connection(lookup) : 0;

	if (ret)
		return ret;
	ret = lookup->sent ? 0 : send_request(lookup);
	if (ret)
		return ret;
	ret = receive_reply(lookup);
	if (ret)
		return ret;

	ret = acm_decode(&lookup->reply, lookup->received, lookup->request.header.transaction,
			 answer);
	if (ret != -EPROTO) {
		acm_socket_keep(lookup->fd);
		lookup->fd = -1;
	}
	return ret;
}

static bool means_absent(int ret)
{
	return ret == -ENOENT || ret == -ECONNREFUSED;
}

bool acm_was_absent(void)
{
	return atomic_load(&was_absent);
}

static void report(const struct acm_lookup *lookup, int ret)
{
	if (!ret)
		trace_info(NULL, "ibacm has a route");
	else if (means_absent(ret))
		trace_debug(NULL, "ibacm is not running");
	else if (ret == -EHOSTUNREACH)
		trace_info(NULL, "ibacm has no route, status %u", lookup->reply.header.status);
	else
		trace_error(NULL,
			    "ibacm gave no usable answer: %s; restart it, or set "
			    "RDMACM_ACM_TIMEOUT_MS=0",
			    trace_result(ret));
}

int acm_advance(struct acm_lookup *lookup, struct acm_answer *answer)
{
	const int state = cancel_disable();
	int ret = exchange(lookup, answer);

	/* The daemon may have been restarted since the reused connection was made. */
	if (ret != -EAGAIN && lookup->fd >= 0 && lookup->reused) {
		acm_abandon(lookup);
		ret = exchange(lookup, answer);
	}
	if (ret == -EAGAIN)
		ret = clock_ns_until(lookup->deadline) ? -EINPROGRESS : -ETIMEDOUT;
	if (ret != -EINPROGRESS) {
		atomic_store(&was_absent, means_absent(ret));
		report(lookup, ret);
		acm_abandon(lookup);
	}
	cancel_restore(state);
	return ret;
}

int64_t acm_interest(const struct acm_lookup *lookup, struct pollfd *interest)
{
	*interest = (struct pollfd){ .fd = lookup->fd, .events = lookup->sent ? POLLIN : POLLOUT };
	if (lookup->fd >= 0)
		return lookup->deadline;
	return MIN(lookup->deadline, clock_ns_after(RECONNECT_INTERVAL));
}

static void abandon_on_cancel(void *lookup)
{
	acm_abandon(lookup);
}

static int advance_to_end(struct acm_lookup *lookup, struct acm_answer *answer)
{
	int ret;

	while ((ret = acm_advance(lookup, answer)) == -EINPROGRESS) {
		struct pollfd interest;
		const int64_t due = acm_interest(lookup, &interest);

		poll(&interest, 1, clock_poll_timeout(due));
	}
	return ret;
}

int acm_await(struct acm_lookup *lookup, struct acm_answer *answer)
{
	int ret;

	pthread_cleanup_push(abandon_on_cancel, lookup);
	ret = advance_to_end(lookup, answer);
	pthread_cleanup_pop(0);
	return ret;
}
