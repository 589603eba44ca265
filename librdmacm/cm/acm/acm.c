// SPDX-License-Identifier: BSD-2-Clause
#include "cm/acm/acm.h"

#include <stdatomic.h>
#include <sys/param.h>

#include "cm/acm/acm_socket.h"
#include "common/clock.h"
#include "common/fd.h"
#include "common/lock.h"
#include "common/macros.h"
#include "common/settings.h"
#include "common/trace.h"

/* A Unix socket cannot be polled for room in the listener's queue. */
enum {
	RECONNECT_MS = 10
};

static atomic_bool was_absent;

int acm_begin(struct acm_lookup *lookup, const struct acm_question *question, int limit_ms)
{
	static atomic_uint transactions;
	const int allowed_ms = settings_acm_timeout_ms();

	if (!allowed_ms)
		return -ENOTCONN;
	*lookup = (struct acm_lookup){
		.deadline = clock_now_ms() + MIN(allowed_ms, limit_ms),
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

static int connect_step(struct acm_lookup *lookup)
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

static int send_step(struct acm_lookup *lookup)
{
	const size_t size = lookup->request.header.length;
	const ssize_t sent = send(lookup->fd, &lookup->request, size, MSG_NOSIGNAL);

	if (sent < 0)
		return last_error();
	lookup->sent = true;
	/* The daemon reads each request in one piece, so the rest cannot follow. */
	return (size_t)sent == size ? 0 : -EIO;
}

static int receive_step(struct acm_lookup *lookup)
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
	int ret = lookup->fd < 0 ? connect_step(lookup) : 0;

	if (!ret && !lookup->sent)
		ret = send_step(lookup);
	if (!ret)
		ret = receive_step(lookup);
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

	/* The daemon may have been restarted since that connection was made. */
	if (ret != -EAGAIN && lookup->fd >= 0 && lookup->reused) {
		acm_abandon(lookup);
		ret = exchange(lookup, answer);
	}
	if (ret == -EAGAIN)
		ret = clock_ms_until(lookup->deadline) ? -EINPROGRESS : -ETIMEDOUT;
	if (ret != -EINPROGRESS) {
		atomic_store(&was_absent, means_absent(ret));
		report(lookup, ret);
		acm_abandon(lookup);
	}
	cancel_restore(state);
	return ret;
}

int acm_interest(const struct acm_lookup *lookup, struct pollfd *interest)
{
	const int left = clock_ms_until(lookup->deadline);

	*interest = (struct pollfd){ .fd = lookup->fd, .events = lookup->sent ? POLLIN : POLLOUT };
	return lookup->fd < 0 ? MIN(left, RECONNECT_MS) : left;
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
		const int wait_ms = acm_interest(lookup, &interest);

		poll(&interest, 1, wait_ms);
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
