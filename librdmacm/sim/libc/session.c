// SPDX-License-Identifier: BSD-2-Clause
#include "sim/libc/session.h"

#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/stat.h>

#include "common/fd.h"
#include "common/fork.h"
#include "common/macros.h"
#include "common/preload_hooks.h"
#include "common/trace.h"
#include "sim/common/sockets.h"

static struct {
	struct lock lock;
	const struct sim_topology_page *_Atomic page;
	char fabric[SIM_FABRIC_SIZE];
	unsigned int host;
	bool shares_namespace; /* with the daemon */
	uint32_t number;
	ino_t inode;
	int fd;
} session = { .fd = -1 };

/* Checks the inode: a program that daemonizes closes every descriptor, and numbers are reused. */
static bool is_open(void)
{
	struct stat status;

	return session.fd >= 0 && !fstat(session.fd, &status) && S_ISSOCK(status.st_mode) &&
	       status.st_ino == session.inode;
}

/* The session's lock nests inside others, so fork() cannot wait for it. The child resets it. */
static void forget_in_child(void)
{
	session.lock = (struct lock){ 0 };
	if (is_open())
		fd_close(session.fd);
	session.fd = -1;
}

static void read_environment(void)
{
	const char *fabric = secure_getenv(SIM_FABRIC_VARIABLE);

	snprintf(session.fabric, sizeof(session.fabric), "%s", fabric ? fabric : "");
	pthread_atfork(NULL, NULL, forget_in_child);
}

/* Runs early, since a program may clear its environment. */
__attribute__((constructor(101))) static void prepare(void)
{
	static pthread_once_t once = PTHREAD_ONCE_INIT;

	pthread_once(&once, read_environment);
}

const char *session_fabric(void)
{
	prepare();
	return session.fabric[0] ? session.fabric : NULL;
}

static int map_page(int fd)
{
	const void *page;

	if (session.page)
		return 0;
	page = mmap(NULL, sizeof(struct sim_topology_page), PROT_READ, MAP_SHARED, fd, 0);
	if (page == MAP_FAILED)
		return last_error();
	session.page = page;
	return 0;
}

static int open_locked(void)
{
	struct sim_welcome welcome = { 0 };
	struct stat status;
	int page_fd = -1;
	int fd;
	int ret;

	if (is_open())
		return 0;
	if (!session_fabric())
		return refuse(NULL, ENODEV, "rdma-sim: %s is not set", SIM_FABRIC_VARIABLE);
	fd = sim_open_session(session.fabric, &welcome, &page_fd);
	if (fd < 0)
		return refuse(NULL, -fd,
			      "rdma-sim: the fabric has ended, or is not this user's: %s",
			      trace_result(fd));
	session.host = welcome.host;
	session.shares_namespace = welcome.origin == SIM_FROM_OWN;
	ret = fstat(fd, &status) ? last_error() : map_page(page_fd);
	fd_close(page_fd);
	if (ret) {
		fd_close(fd);
		return ret;
	}
	session.fd = fd;
	session.inode = status.st_ino;
	session.number = welcome.session;
	return 0;
}

int session_call(enum sim_call call, struct sim_exchange *exchange)
{
	const int error = errno;
	int ret;

	lock_acquire(&session.lock);
	ret = open_locked();
	if (!ret)
		ret = sim_call_on(session.fd, call, exchange);
	else
		exchange->reply_size = 0;
	lock_release(&session.lock);
	errno = error;
	return ret;
}

int64_t session_number(void)
{
	const int error = errno;
	int64_t ret;

	lock_acquire(&session.lock);
	ret = open_locked();
	if (!ret)
		ret = session.number;
	lock_release(&session.lock);
	errno = error;
	return ret;
}

unsigned int session_host(void)
{
	return session.host;
}

int session_socket(int type)
{
	const int32_t request = type;
	int fd = -1;
	struct sim_exchange exchange = { .request = &request,
					 .request_size = sizeof(request),
					 .reply_fd = &fd };
	int ret;

	if (session.shares_namespace)
		return sim_socket(type);
	ret = session_call(SIM_CALL_OPEN_SOCKET, &exchange);
	if (ret)
		return ret;
	fd = fd_hide(fd);
	return fd < 0 ? last_error() : fd;
}

int session_renumber(void)
{
	struct sim_welcome welcome = { 0 };
	struct sim_exchange exchange = { .reply = &welcome, .reply_size = sizeof(welcome) };
	const int ret = session_call(SIM_CALL_RENUMBER, &exchange);

	lock_acquire(&session.lock);
	if (!ret)
		session.number = welcome.session;
	lock_release(&session.lock);
	return ret;
}

const struct sim_topology_page *session_topology_page(void)
{
	if (!session.page)
		session_number();
	return session.page;
}

unsigned int topology_page_copy(const struct sim_topology_page *page, struct sim_topology *copy)
{
	/* Bounded, since the daemon may have been killed in the middle of a change. */
	enum {
		MOST_TRIES = 100000
	};
	unsigned int sequence = 0;

	for (unsigned int i = 0; i < MOST_TRIES; i++) {
		sequence = atomic_load(&page->sequence);
		topology_copy(copy, &page->topology);
		if (!(sequence & 1) && sequence == atomic_load(&page->sequence))
			break;
		sched_yield();
	}
	return sequence;
}
