/* SPDX-License-Identifier: BSD-2-Clause */
#include "sim/verbs/shm_channel.h"

#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/stat.h>

#include "sim/libc/session.h"
#include "sim/verbs/poller.h"
#include "sim/verbs/syscalls.h"

struct link *links;

static const struct sleep_set *sleep_set;
static enum attention announced;
static uint32_t own_session;
static int listener = -1;

struct role {
	char text[16];
};

static struct role role_of(uint32_t session)
{
	struct role role;

	snprintf(role.text, sizeof(role.text), "l%u", session);
	return role;
}

int links_open(const struct sleep_set *set)
{
	const int64_t session = session_number();
	int ret;

	if (session < 0)
		return (int)session;
	own_session = (uint32_t)session;
	sleep_set = set;
	announced = ATTENTION_WAKE_THREAD;
	ret = sim_listen(session_fabric(), role_of(own_session).text, SOCK_SEQPACKET);
	if (ret < 0)
		return ret;
	listener = ret;
	ret = sleep_set_add(set, listener, true);
	return ret ? ret : bell_open(own_session);
}

void links_close(void)
{
	const int fd = listener;

	listener = -1;
	sleep_set_discard(sleep_set, fd);
}

static void free_link(struct link *link)
{
	if (link->memory)
		munmap(link->memory, sizeof(*link->memory));
	free(link);
}

void links_forget(void)
{
	while (links) {
		struct link *link = links;

		links = link->next;
		while (qp_list_first(&link->waiting))
			qp_list_remove(link->waiting.next);
		kernel_close(link->fd);
		free_link(link);
	}
	kernel_close(listener);
	listener = -1;
}

void link_close(struct link *link)
{
	struct link **place = &links;

	while (*place != link)
		place = &(*place)->next;
	*place = link->next;
	if (link->memory)
		atomic_store(&link->own->has_closed, 1);
	sleep_set_discard(sleep_set, link->fd);
	free_link(link);
}

/* Takes over the socket, even if it fails. */
static struct link *add_link(int fd, bool is_outbound)
{
	struct link *link = calloc(1, sizeof(*link));

	if (!link || sleep_set_add(sleep_set, fd, false)) {
		kernel_close(fd);
		free(link);
		return NULL;
	}
	link->fd = fd;
	link->is_outbound = is_outbound;
	link->next = links;
	/* Another thread may fork at any moment. */
	atomic_thread_fence(memory_order_release);
	links = link;
	return link;
}

static int map_memory(struct link *link, int fd, uint32_t session)
{
	struct link_memory *memory =
		mmap(NULL, sizeof(*memory), PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);

	if (memory == MAP_FAILED)
		return last_error();
	link->own = link->is_outbound ? &memory->requester : &memory->responder;
	link->peer = link->is_outbound ? &memory->responder : &memory->requester;
	link->out.memory = &link->own->written;
	link->in.memory = &link->peer->written;
	link->session = session;
	link->bell = bell_name(session);
	link->memory = memory;
	atomic_store(&link->own->attention, announced);
	return 0;
}

static int offer_memory(struct link *link, uint32_t session)
{
	const int fd = memfd_create(LINK_MEMORY_NAME, MFD_CLOEXEC | MFD_ALLOW_SEALING);
	int ret;

	if (fd < 0 || ftruncate(fd, sizeof(struct link_memory)) ||
	    fcntl(fd, F_ADD_SEALS, LINK_SEALS))
		ret = last_error();
	else
		ret = map_memory(link, fd, session);
	if (!ret)
		ret = sim_send(link->fd,
			       &(struct sim_message){ .word = (int32_t)own_session, .fd = fd });
	kernel_close(fd);
	return ret;
}

static int take_memory(struct link *link)
{
	struct sim_message offer = { 0 };
	struct stat status;
	int ret = sim_receive(link->fd, &offer);
	int seals;

	if (ret)
		return ret;
	seals = fcntl(offer.fd, F_GET_SEALS);
	if (seals < 0 || (seals & LINK_SEALS) != LINK_SEALS || fstat(offer.fd, &status) ||
	    status.st_size != sizeof(struct link_memory))
		ret = -EPROTO;
	else
		ret = map_memory(link, offer.fd, (uint32_t)offer.word);
	kernel_close(offer.fd);
	return ret;
}

struct link *link_to(uint32_t session, const char **why)
{
	struct link *link;
	int ret;

	for (link = links; link; link = link->next) {
		if (!link->is_outbound || link->session != session)
			continue;
		if (!link->peer->has_closed)
			return link;
		/* So that it goes even if that is not true. */
		syscall(SYS_shutdown, (long)link->fd, (long)SHUT_RD);
	}
	ret = session ? sim_connect(session_fabric(), role_of(session).text,
				    SOCK_SEQPACKET | SOCK_NONBLOCK)
		      : -ECONNREFUSED;
	if (ret >= 0) {
		link = add_link(ret, true);
		ret = link ? offer_memory(link, session) : -ENOMEM;
	}
	if (!ret)
		return link;
	if (link)
		link_close(link);
	*why = is_exhaustion(ret) ? "this process lacks the descriptors or memory to reach its peer"
				  : "the destination QP does not exist, or its process has ended";
	return NULL;
}

bool link_hear(struct link *link)
{
	char byte;
	long ret;

	if (link->memory) {
		ret = kernel_receive(link->fd, &byte, 1);
		return ret > 0 || ret == -EAGAIN;
	}
	ret = take_memory(link);
	if (ret && ret != -EAGAIN && ret != -ECONNRESET)
		explain("a new peer is turned away: %s", trace_result((int)ret));
	return !ret || ret == -EAGAIN;
}

bool links_is_listener(int fd)
{
	return fd == listener;
}

bool links_accept(void)
{
	for (int i = 0; i < MAX_READY; i++) {
		const int fd = sim_accept(listener, NULL);
		struct link *link;

		if (fd == -EAGAIN || is_exhaustion(fd))
			return fd == -EAGAIN;
		link = fd < 0 ? NULL : add_link(fd, false);
		if (link && !link_hear(link))
			link_close(link);
	}
	return false;
}

void links_announce(enum attention attention)
{
	announced = attention;
	for (struct link *link = links; link; link = link->next)
		if (link->memory && atomic_load(&link->own->attention) != attention)
			atomic_store(&link->own->attention, attention);
}

static bool claim_wakeup(struct link *link, unsigned int expected)
{
	return atomic_compare_exchange_strong(&link->peer->attention, &expected, ATTENTION_WOKEN);
}

void link_wake(struct link *link)
{
	unsigned int attention;

	link->owes_wakeup = false;
	atomic_thread_fence(memory_order_seq_cst);
	attention = atomic_load(&link->peer->attention);
	/* If it has changed meanwhile, the peer looks at the link afterwards. */
	if (attention > ATTENTION_WAKE_WAITER || !claim_wakeup(link, attention))
		return;
	if (attention == ATTENTION_WAKE_THREAD || !bell_ring(&link->bell))
		kernel_ring(link->fd);
}

void link_nudge(struct link *link)
{
	if (atomic_load(&link->peer->attention) == ATTENTION_POLLING &&
	    claim_wakeup(link, ATTENTION_POLLING))
		kernel_ring(link->fd);
}
