/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * The receiving end of a slow link. Packets wait in the channel's ring until they arrive. More can
 * be on their way than the ring holds, so the oldest move to private rings when it fills up.
 */
#include "sim/verbs/link.h"

#include <sys/mman.h>
#include <sys/param.h>

enum {
	NEARLY_FULL = RING_SIZE - 2 * MAX_PAYLOAD,
	MAX_OVERFLOWS = (256 << 20) / RING_SIZE, /* of one channel; beyond that the sender waits */
	MAX_SPARES = 8,
};

struct overflow {
	struct list_node node;
	struct ring writer;
	struct ring reader;
	struct ring_memory memory;
};

struct arrivals arrivals = { .next = NEVER };

/* Fresh pages cost more than the copy, so a few empty rings are kept while any is in use. */
static struct list spares;
static unsigned int spare_count;
static unsigned int users;

static struct overflow *overflow_of(struct list_node *node)
{
	return list_entry(node, struct overflow, node);
}

static struct overflow *add_overflow(struct shm_channel *shm)
{
	struct overflow *overflow;

	if (shm->overflow_count == MAX_OVERFLOWS)
		return NULL;
	overflow = overflow_of(list_pop(&spares));
	if (overflow) {
		spare_count--;
	} else {
		/* Polling gets here, and must not call malloc(). */
		overflow = mmap(NULL, sizeof(*overflow), PROT_READ | PROT_WRITE,
				MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
		if (overflow == MAP_FAILED)
			return NULL;
		madvise(overflow, sizeof(*overflow), MADV_DONTFORK);
		overflow->writer.memory = overflow->reader.memory = &overflow->memory;
	}
	users += !shm->has_overflowed;
	shm->has_overflowed = true;
	list_append(&shm->overflows, &overflow->node);
	if (!shm->overflow_count++)
		shm->front = &overflow->reader;
	return overflow;
}

static void remove_first_overflow(struct shm_channel *shm, bool is_empty)
{
	struct overflow *overflow = overflow_of(list_pop(&shm->overflows));

	shm->front = --shm->overflow_count ? &overflow_of(shm->overflows.first)->reader : &shm->in;
	if (is_empty && spare_count < MAX_SPARES) {
		list_prepend(&spares, &overflow->node);
		spare_count++;
	} else {
		munmap(overflow, sizeof(*overflow));
	}
}

static bool move_packet(struct shm_channel *shm)
{
	struct overflow *last = overflow_of(shm->overflows.last);
	struct packet packet;
	const void *payload;
	void *copy;

	if (ring_peek(&shm->in, &packet, &payload))
		return false;
	copy = last ? ring_reserve(&last->writer, packet.size) : NULL;
	if (!copy) {
		last = add_overflow(shm);
		if (!last)
			return false;
		copy = ring_reserve(&last->writer, packet.size);
	}
	memcpy(copy, payload, packet.size);
	ring_write(&last->writer, &packet);
	ring_refresh(&last->reader);
	ring_consume(&shm->in, &packet);
	return true;
}

static void make_room(struct shm_channel *shm)
{
	if (shm->in.other - shm->in.position <= NEARLY_FULL)
		return;
	while (shm->in.other - shm->in.position > RING_SIZE / 2 && move_packet(shm))
		;
}

/* Returns 0 once the announced packet has arrived, and -EAGAIN until then. */
static int take_announcement(struct shm_channel *shm, const struct packet *packet)
{
	const int64_t time = (int64_t)packet->address;

	if (!arrivals.now)
		arrivals.now = clock_now_ns();
	if (packet->from_port >= SIM_MAX_HOSTS || packet->to_port >= SIM_MAX_HOSTS ||
	    time > arrivals.now + 2 * SIM_LONGEST_TRANSIT_NS)
		return -EPROTO;
	if (time > arrivals.now) {
		arrivals.next = MIN(arrivals.next, time);
		shm->awaits_arrival = true;
		make_room(shm);
		return -EAGAIN;
	}
	shm->hosts = (struct host_pair){ (uint8_t)packet->from_port, (uint8_t)packet->to_port };
	shm->has_hosts = true;
	ring_consume(shm->front, packet);
	return 0;
}

int arrival_peek_slowly(struct shm_channel *shm, struct packet *packet, const void **payload)
{
	for (;;) {
		int ret = ring_peek(shm->front, packet, payload);

		if (ret == -EAGAIN && shm->overflow_count) {
			remove_first_overflow(shm, true);
			continue;
		}
		if (ret || packet->kind != PACKET_ARRIVAL)
			return ret;
		ret = take_announcement(shm, packet);
		if (ret)
			return ret;
	}
}

void arrival_discard(struct shm_channel *shm)
{
	while (shm->overflow_count)
		remove_first_overflow(shm, false);
	users -= shm->has_overflowed;
	for (; spare_count && !users; spare_count--)
		munmap(overflow_of(list_pop(&spares)), sizeof(struct overflow));
}

void arrival_forget(void)
{
	spares = (struct list){ 0 };
	spare_count = 0;
	users = 0;
}
