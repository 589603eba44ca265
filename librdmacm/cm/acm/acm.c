// SPDX-License-Identifier: BSD-2-Clause
#include "cm/acm/acm.h"

#include <semaphore.h>
#include <sys/param.h>

#include "common/clock.h"
#include "common/compat.h"
#include "common/lock.h"
#include "common/macros.h"
#include "common/settings.h"
#include "common/stat.h"
#include "common/trace.h"

/*
 * A process that is killed, or calls _exit() or exec(), cannot withdraw its request. So a request
 * that a stalled daemon leaves unread for this long is withdrawn, and repeated when it reads again.
 */
#define UNREAD_LIMIT (500 * NS_PER_MS)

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
	acm_pool_leave(lookup, false);
	lookup->received = 0;
}

static int send_request(struct acm_lookup *lookup)
{
	const int ret = acm_pool_send(lookup);

	if (!ret)
		lookup->due = clock_ns_after(UNREAD_LIMIT);
	return ret;
}

static void withdraw_if_unread(struct acm_lookup *lookup)
{
	lookup->due = NEVER;
	if (!acm_socket_is_unread(lookup->fd))
		return;
	trace_debug(NULL, "ibacm is not reading, so the request is withdrawn until it does");
	acm_pool_withdraw(lookup);
	lookup->may_repeat = true;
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
	int ret = lookup->fd < 0 ? send_request(lookup) : 0;

	if (ret)
		return ret;
	ret = receive_reply(lookup);
	if (ret == -EAGAIN && !clock_ns_until(lookup->due))
		withdraw_if_unread(lookup);
	if (ret)
		return ret;

	ret = acm_decode(&lookup->reply, lookup->received, lookup->request.header.transaction,
			 answer);
	if (ret != -EPROTO)
		acm_pool_leave(lookup, true);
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

	/* The daemon may have been restarted since an old connection was made. */
	if (ret != -EAGAIN && lookup->fd >= 0 && lookup->may_repeat) {
		acm_abandon(lookup);
		lookup->is_repeated = true;
		ret = exchange(lookup, answer);
	}
	if (ret == -EAGAIN)
		ret = clock_ns_until(lookup->deadline) ? -EINPROGRESS : -ETIMEDOUT;
	lookup->due = MIN(lookup->due, lookup->deadline);
	if (ret != -EINPROGRESS) {
		atomic_store(&was_absent, means_absent(ret));
		report(lookup, ret);
		if (!ret)
			stat_count(STAT_IBACM_HITS);
		acm_abandon(lookup);
	}
	cancel_restore(state);
	return ret;
}

struct waiter {
	struct acm_lookup lookup;
	sem_t woken;
};

static void wake_waiter(struct acm_lookup *lookup)
{
	sem_post(&container_of(lookup, struct waiter, lookup)->woken);
}

static void abandon_on_cancel(void *lookup)
{
	acm_abandon(lookup);
}

static int advance_to_end(struct waiter *waiter, struct acm_answer *answer)
{
	struct acm_lookup *lookup = &waiter->lookup;
	int ret;

	while ((ret = acm_advance(lookup, answer)) == -EINPROGRESS) {
		struct pollfd reply = { .fd = lookup->fd, .events = POLLIN };
		const struct timespec due = clock_timespec(lookup->due);

		if (lookup->fd >= 0)
			poll(&reply, 1, clock_poll_timeout(lookup->due));
		else
			sem_clockwait(&waiter->woken, CLOCK_MONOTONIC, &due);
	}
	return ret;
}

int acm_await(const struct acm_lookup *lookup, struct acm_answer *answer)
{
	struct waiter waiter = { .lookup = *lookup };
	int ret;

	sem_init(&waiter.woken, 0, 0);
	waiter.lookup.wake = wake_waiter;
	pthread_cleanup_push(abandon_on_cancel, &waiter.lookup);
	ret = advance_to_end(&waiter, answer);
	pthread_cleanup_pop(0);
	sem_destroy(&waiter.woken);
	return ret;
}
