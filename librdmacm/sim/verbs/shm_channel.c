/* SPDX-License-Identifier: BSD-2-Clause */
#include "sim/verbs/shm_channel.h"

#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/stat.h>

#include "sim/libc/session.h"
#include "sim/verbs/link.h"
#include "sim/verbs/poller.h"
#include "sim/verbs/syscalls.h"

struct list shm_channels;

static const struct poller *poller;
static enum wake_mode published_mode;
static uint32_t own_session;
static int listener = -1;

static struct sim_socket_name listener_name(uint32_t session)
{
	char role[16];

	snprintf(role, sizeof(role), "l%u", session);
	return sim_socket_name(session_fabric(), role);
}

int shm_listen(const struct poller *engine_poller)
{
	const int64_t session = session_number();
	const struct sim_socket_name name = listener_name((uint32_t)session);
	int ret;

	if (session < 0)
		return (int)session;
	own_session = (uint32_t)session;
	poller = engine_poller;
	published_mode = WAKE_THREAD;
	ret = sim_listen_on(session_socket(SOCK_SEQPACKET), &name);
	if (ret < 0)
		return ret;
	listener = ret;
	ret = poller_add(poller, listener, true);
	return ret ? ret : doorbell_open(own_session);
}

void shm_stop_listening(void)
{
	const int fd = listener;

	listener = -1;
	poller_discard(poller, fd);
}

static void free_channel(struct shm_channel *shm)
{
	if (shm->memory)
		munmap(shm->memory, sizeof(*shm->memory));
	munmap(shm, sizeof(*shm));
}

void shm_forget_all(void)
{
	struct shm_channel *shm, *next;

	list_for_each_safe(shm, next, &shm_channels, node) {
		qp_list_forget(&shm->waiting);
		raw_close(shm->fd);
		free_channel(shm);
	}
	shm_channels = (struct list){ 0 };
	raw_close(listener);
	listener = -1;
}

void shm_hang_up(struct shm_channel *shm)
{
	const int fd = shm->fd;

	shm->fd = -1;
	poller_discard(poller, fd);
}

void shm_close(struct shm_channel *shm)
{
	list_remove(&shm_channels, &shm->node);
	if (shm->memory)
		atomic_store(&shm->own->has_closed, 1);
	poller_discard(poller, shm->fd);
	arrival_discard(shm);
	free_channel(shm);
}

/* Takes ownership of `fd`, even on failure. */
static struct shm_channel *add_channel(int fd, bool is_outbound)
{
	/* Posting and polling open channels, and must not call malloc(). */
	struct shm_channel *shm = mmap(NULL, sizeof(*shm), PROT_READ | PROT_WRITE,
				       MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

	if (shm == MAP_FAILED || poller_add(poller, fd, false)) {
		raw_close(fd);
		if (shm != MAP_FAILED)
			free_channel(shm);
		return NULL;
	}
	shm->fd = fd;
	shm->is_outbound = is_outbound;
	/* Another thread may fork now, so the node must be complete before the list shows it. */
	shm->node.next = shm_channels.first;
	atomic_thread_fence(memory_order_release);
	list_prepend(&shm_channels, &shm->node);
	return shm;
}

static int map_memory(struct shm_channel *shm, int fd, uint32_t session)
{
	struct shm_layout *memory =
		mmap(NULL, sizeof(*memory), PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);

	if (memory == MAP_FAILED)
		return last_error();
	shm->own = shm->is_outbound ? &memory->requester : &memory->responder;
	shm->peer = shm->is_outbound ? &memory->responder : &memory->requester;
	shm->out.memory = &shm->own->written;
	shm->in.memory = &shm->peer->written;
	shm->front = &shm->in;
	shm->session = session;
	shm->doorbell = doorbell_name(session);
	shm->memory = memory;
	atomic_store(&shm->own->wake_mode, published_mode);
	return 0;
}

static int offer_memory(struct shm_channel *shm, uint32_t session)
{
	const int fd = memfd_create(SHM_MEMFD_NAME, MFD_CLOEXEC | MFD_ALLOW_SEALING);
	int ret;

	if (fd < 0 || ftruncate(fd, sizeof(struct shm_layout)) || fcntl(fd, F_ADD_SEALS, SHM_SEALS))
		ret = last_error();
	else
		ret = map_memory(shm, fd, session);
	if (!ret)
		ret = sim_send(shm->fd,
			       &(struct sim_message){ .word = (int32_t)own_session, .fd = fd });
	raw_close(fd);
	return ret;
}

static int take_memory(struct shm_channel *shm)
{
	struct sim_message offer = { 0 };
	struct stat status;
	int ret = sim_receive(shm->fd, &offer);
	int seals;

	if (ret)
		return ret;
	seals = fcntl(offer.fd, F_GET_SEALS);
	if (seals < 0 || (seals & SHM_SEALS) != SHM_SEALS || fstat(offer.fd, &status) ||
	    status.st_size != sizeof(struct shm_layout))
		ret = -EPROTO;
	else
		ret = map_memory(shm, offer.fd, (uint32_t)offer.word);
	raw_close(offer.fd);
	return ret;
}

struct shm_channel *shm_connect(uint32_t session, const char **why)
{
	struct sim_socket_name name;
	struct shm_channel *shm;
	int ret;

	list_for_each(shm, &shm_channels, node) {
		if (!shm->is_outbound || shm->session != session)
			continue;
		if (!shm->peer->has_closed)
			return shm;
		/* Force a hang-up, so that the channel closes even if the peer has lied. */
		syscall(SYS_shutdown, (long)shm->fd, (long)SHUT_RD);
	}
	name = listener_name(session);
	ret = session ? sim_connect_to(session_socket(SOCK_SEQPACKET | SOCK_NONBLOCK), &name)
		      : -ECONNREFUSED;
	if (ret >= 0) {
		shm = add_channel(ret, true);
		ret = shm ? offer_memory(shm, session) : -ENOMEM;
	}
	if (!ret)
		return shm;
	if (shm)
		shm_close(shm);
	*why = is_exhaustion(ret) ? "this process lacks the descriptors or memory to reach its peer"
				  : "the destination QP does not exist, or its process has ended";
	return NULL;
}

bool shm_read_socket(struct shm_channel *shm)
{
	char byte;
	long ret;

	if (shm->memory) {
		ret = raw_receive(shm->fd, &byte, 1);
		return ret > 0 || ret == -EAGAIN;
	}
	ret = take_memory(shm);
	if (ret && ret != -EAGAIN && ret != -ECONNRESET)
		verbs_trace("a new peer is turned away: %s", trace_result((int)ret));
	return !ret || ret == -EAGAIN;
}

bool shm_is_listener(int fd)
{
	return fd == listener;
}

bool shm_accept(void)
{
	for (int i = 0; i < MAX_READY; i++) {
		/* Even a failing accept() briefly occupies the lowest free descriptor. */
		const int fd = raw_is_readable(listener) ? sim_accept(listener, NULL) : -EAGAIN;
		struct shm_channel *shm;

		if (fd == -EAGAIN || is_exhaustion(fd))
			return fd == -EAGAIN;
		shm = fd < 0 ? NULL : add_channel(fd, false);
		if (shm && !shm_read_socket(shm))
			shm_close(shm);
	}
	return false;
}

void shm_publish_wake_mode(enum wake_mode wake_mode)
{
	struct shm_channel *shm;

	published_mode = wake_mode;
	list_for_each(shm, &shm_channels, node)
		if (shm->memory && atomic_load(&shm->own->wake_mode) != wake_mode)
			atomic_store(&shm->own->wake_mode, wake_mode);
}

static bool claim_wakeup(struct shm_channel *shm, unsigned int expected)
{
	return atomic_compare_exchange_strong(&shm->peer->wake_mode, &expected, WAKE_PENDING);
}

void shm_wake(struct shm_channel *shm)
{
	unsigned int wake_mode;

	shm->needs_wakeup = false;
	atomic_thread_fence(memory_order_seq_cst);
	wake_mode = atomic_load(&shm->peer->wake_mode);
	/* If the mode has changed meanwhile, the peer checks the channel afterwards anyway. */
	if (wake_mode > WAKE_WAITER || !claim_wakeup(shm, wake_mode))
		return;
	if (wake_mode == WAKE_THREAD || !doorbell_wake(&shm->doorbell))
		raw_wake(shm->fd);
}

void shm_wake_if_polling(struct shm_channel *shm)
{
	if (atomic_load(&shm->peer->wake_mode) == WAKE_POLLING && claim_wakeup(shm, WAKE_POLLING))
		raw_wake(shm->fd);
}
