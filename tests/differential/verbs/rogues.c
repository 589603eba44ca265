// SPDX-License-Identifier: BSD-2-Clause
/* Peers on the simulator that write what no QP would. The inputs are the same on every run. */
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "peer.h"
#include "scenario.h"
#include "sim/common/random.h"
#include "sim/common/sockets.h"
#include "sim/verbs/ring.h"

enum {
	FORGERIES = 1500,
	/* Only these bytes of the victim's memory are registered. */
	WINDOW_START = 1040,
	WINDOW_SIZE = 2048,
};

static uint64_t seed = 1;

static uint32_t below(uint32_t limit)
{
	return (uint32_t)(random_next(&seed) % limit);
}

/* The link that this process has made, or taken, last. */
static struct shm_layout *find_shm_layout(void)
{
	FILE *maps = fopen("/proc/self/maps", "re");
	struct shm_layout *memory = NULL;
	char line[512];

	REQUIRE(maps);
	while (!memory && fgets(line, sizeof(line), maps))
		if (strstr(line, SHM_MEMFD_NAME))
			memory = (void *)(uintptr_t)strtoull(line, NULL, 16);
	fclose(maps);
	return memory;
}

static void narrow_memory(struct end *end)
{
	memset(end->bytes, '.', MEMORY_SIZE);
	REQUIRE(ibv_dereg_mr(end->mr) == 0);
	end->bytes += WINDOW_START;
	REQUIRE(end->mr = ibv_reg_mr(end->pd, end->bytes, WINDOW_SIZE, FULL_ACCESS));
}

static void expect_only_the_window_changed(const struct end *end)
{
	int inside = 0, outside = 0;

	for (int i = -WINDOW_START; i < MEMORY_SIZE - WINDOW_START; i++)
		*(i >= 0 && i < WINDOW_SIZE ? &inside : &outside) += end->bytes[i] != '.';
	EXPECT_TRUE(inside > 0);
	EXPECT_TRUE(outside == 0);
}

static void mutate(struct packet *packet)
{
	uint32_t words[sizeof(*packet) / sizeof(uint32_t)];

	memcpy(words, packet, sizeof(words));
	for (uint32_t changes = below(4); changes; changes--) {
		uint32_t *word = &words[below(COUNT(words))];
		const uint32_t values[] = { *word ^ 1U << below(32), *word + below(4096),
					    -below(4096), 0 };

		*word = values[below(COUNT(values))];
	}
	memcpy(packet, words, sizeof(words));
}

/* The header may then disagree with the room that the packet takes. */
static void forge(struct ring *ring, struct packet packet)
{
	char *payload = ring_reserve(ring, packet.size);
	const uint32_t size = packet.size;

	REQUIRE(payload);
	memset(payload, '!', size);
	mutate(&packet);
	memcpy(payload - sizeof(packet), &packet, sizeof(packet));
	ring->position += (sizeof(packet) + size + CACHE_LINE - 1) / CACHE_LINE * CACHE_LINE;
	ring->memory->written = ring->position;
}

static int connect_to_own_listener(void)
{
	for (int fd = 0; fd < 64; fd++) {
		struct sockaddr_un name;
		socklen_t size = sizeof(int);
		int listens, line;

		if (getsockopt(fd, SOL_SOCKET, SO_ACCEPTCONN, &listens, &size) || !listens)
			continue;
		size = sizeof(name);
		if (getsockname(fd, (struct sockaddr *)&name, &size) ||
		    name.sun_family != AF_UNIX ||
		    strncmp(name.sun_path + 1, SIM_SOCKET_PREFIX, strlen(SIM_SOCKET_PREFIX)) != 0)
			continue;
		REQUIRE((line = socket(AF_UNIX, SOCK_SEQPACKET, 0)) >= 0);
		REQUIRE(connect(line, (struct sockaddr *)&name, size) == 0);
		return line;
	}
	give_up("finding the listener");
}

static int make_memory(size_t size, int seals)
{
	const int fd = memfd_create("forged", MFD_ALLOW_SEALING);

	REQUIRE(fd >= 0 && !ftruncate(fd, (off_t)size) && !fcntl(fd, F_ADD_SEALS, seals));
	return fd;
}

static int offer(int memory)
{
	const int line = connect_to_own_listener();

	REQUIRE(sim_send(line, &(struct sim_message){ .word = INT32_MAX, .fd = memory }) == 0);
	return line;
}

static void bad_offers(int variant UNUSED)
{
	const int offers[] = { -1, STDIN_FILENO, make_memory(sizeof(struct shm_layout), 0),
			       make_memory(4096, SHM_SEALS) };

	open_end(&receiver, PLAIN);
	/* This connection stays silent. */
	connect_to_own_listener();
	for (int i = 0; i < COUNT(offers); i++) {
		char byte;

		EXPECT_TRUE(read(offer(offers[i]), &byte, 1) == 0);
		expect_trace("turned away");
	}
	expect_others_served();
}

/* What the sender's QP would send, as seen in its link. */
static struct packet capture_request(void)
{
	struct packet packet;

	post(&sender, request(&sender, 1, IBV_WR_RDMA_WRITE, 0));
	REQUIRE(find_shm_layout());
	memcpy(&packet, find_shm_layout()->requester.written.bytes, sizeof(packet));
	return packet;
}

static struct packet plausible_request(struct packet packet)
{
	packet.kind = (uint8_t)below(IBV_WR_ATOMIC_FETCH_AND_ADD + 1);
	packet.from_qp = receiver.peer.qp_num;
	packet.key = receiver.mr->rkey;
	packet.address = (uintptr_t)receiver.bytes + below(WINDOW_SIZE / 8) * 8;
	packet.length = opcode_is_atomic(packet.kind) ? 8 : below(WINDOW_SIZE / 2);
	packet.size = packet.length;
	if (opcode_fetches(packet.kind))
		packet.size = opcode_is_atomic(packet.kind) ? 16 : 0;
	return packet;
}

static void forged_requests(int variant UNUSED)
{
	struct shm_layout *memory = NULL;
	struct ring ring = { 0 };
	struct packet model;
	int line = -1;

	connect_pair(PLAIN, PLAIN);
	model = capture_request();
	narrow_memory(&receiver);
	/* No process has this QP number, so anyone may use it. */
	receiver.peer.qp_num = 0xfedcba;
	for (int i = 0; i < FORGERIES; i++) {
		restart(&receiver);
		if (!memory || memory->responder.has_closed || i % 100 == 0) {
			const int fd = make_memory(sizeof(*memory), SHM_SEALS);

			close(line);
			memory = mmap(NULL, sizeof(*memory), PROT_READ | PROT_WRITE, MAP_SHARED, fd,
				      0);
			REQUIRE(memory != MAP_FAILED);
			ring = (struct ring){ .memory = &memory->requester.written };
			line = offer(fd);
			close(fd);
		}
		post_receive(&receiver, 11, WINDOW_SIZE - 512, 512);
		forge(&ring, plausible_request(model));
	}
	restart(&receiver);
	expect_only_the_window_changed(&receiver);
	expect_trace("nonsense");
	expect_others_served();
}

/* The peer is stopped, and its half of the link is written in its place. */
static void forged_responses(int variant UNUSED)
{
	const pid_t peer = start_peer(PLAIN, sleep_for_good);
	struct ring requests = { 0 }, responses = { 0 };
	struct shm_layout *memory = NULL;

	stop_peer(peer);
	narrow_memory(&sender);
	for (int i = 0; i < FORGERIES; i++) {
		const enum ibv_wr_opcode opcode = below(IBV_WR_ATOMIC_FETCH_AND_ADD + 1);
		struct request wr = request(&sender, 1, opcode, 8);
		struct packet sent;
		const void *payload;

		wr.sges[0] = sge_at(&sender, WINDOW_SIZE - 8, 8);
		post(&sender, wr);
		if (!memory) {
			REQUIRE(memory = find_shm_layout());
			requests = (struct ring){ .memory = &memory->requester.written };
			responses = (struct ring){ .memory = &memory->responder.written };
		}
		ring_refresh(&requests);
		REQUIRE(ring_peek(&requests, &sent, &payload) == 0);
		ring_consume(&requests, &sent);
		forge(&responses, (struct packet){ .kind = RESPONSE_DONE + below(5),
						   .size = below(2) ? 8 : below(200),
						   .to_qp = sent.from_qp,
						   .psn = sent.psn,
						   .attempt = sent.attempt,
						   .key = below(32) });
		restart(&sender);
		if (!find_shm_layout())
			memory = NULL;
	}
	expect_only_the_window_changed(&sender);
	expect_trace("BAD_RESP_ERR");
	expect_others_served();
	kill_peer(peer);
}

static void scribble(void)
{
	struct shm_layout *memory;

	while (__atomic_load_n(&receiver.bytes[0], __ATOMIC_ACQUIRE) == '.')
		sleep_ms(1);
	/* A second mapping, since this process's own thread will drop the first. */
	memory = mremap(find_shm_layout(), 0, sizeof(*memory), MREMAP_MAYMOVE);
	REQUIRE(memory != MAP_FAILED);
	for (;; sleep_ms(1))
		for (size_t i = 0; i < sizeof(*memory) / sizeof(uint64_t); i++)
			((uint64_t *)memory)[i] = random_next(&seed);
}

static void scribbling_peer(int variant UNUSED)
{
	const pid_t peer = start_peer(FEW_RETRIES, scribble);
	struct ibv_wc wc = { 0 };

	post(&sender, request(&sender, 1, IBV_WR_RDMA_WRITE, 1));
	while (!wc.status && !is_traced("nonsense"))
		if (ibv_poll_cq(sender.cq, 1, &wc) == 1)
			post(&sender, request(&sender, 2, IBV_WR_RDMA_READ, MEMORY_SIZE));
	expect_trace("nonsense|BAD_RESP_ERR");
	kill_peer(peer);
	/*
	 * Restarting waits until the shared memory is freed. A fork during that could hang ASan's
	 * allocator.
	 */
	restart(&sender);
	expect_others_served();
}

const struct scenario rogue_scenarios[] = {
	SCENARIO(bad_offers, 1, SIMULATOR),
	SCENARIO(forged_requests, 1, SIMULATOR),
	SCENARIO(forged_responses, 1, SIMULATOR),
	SCENARIO(scribbling_peer, 1, SIMULATOR),
	{ 0 },
};
