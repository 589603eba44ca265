// SPDX-License-Identifier: BSD-2-Clause
/* A program's bugs that a device would not name, and correct code that resembles them. */
#include <linux/capability.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "peer.h"
#include "scenario.h"

/* The sanitized program has its own copy of the verbs, which libc's wrappers do not know. */
#ifdef WITHOUT_WRAPPERS
#define WRAPPED 0
#else
#define WRAPPED SIMULATOR
#endif

static void receive_never_posted(int variant UNUSED)
{
	connect_pair(PLAIN, PLAIN);
	post_send(&sender, 1, 4);
	expect_trace("request 0x1 is stuck: .* no receive posted, and rnr_retry 7");
	post_receive(&receiver, 11, 0, 8);
	expect_completions(&sender, "1 SEND");
}

enum loss {
	UNMAPPED,
	MAPPED_ANEW,
	REPLACED,
	MOVED,
	PROTECTED,
	FREED_SMALL,
	FREED_LARGE,
	REALLOCATED,
	LOSSES
};

enum use {
	AS_SOURCE,
	AS_RECEIVE,
	AS_TARGET,
	USES
};

static const char *lose(enum loss loss, char *bytes)
{
	const int flags = MAP_PRIVATE | MAP_ANONYMOUS;

	switch (loss) {
	case UNMAPPED:
	case MAPPED_ANEW:
		REQUIRE(munmap(bytes, MEMORY_SIZE) == 0);
		if (loss == MAPPED_ANEW)
			REQUIRE(mmap(bytes, MEMORY_SIZE, PROT_READ | PROT_WRITE, flags | MAP_FIXED,
				     -1, 0) == bytes);
		return "unmapped before ibv_dereg_mr";
	case REPLACED:
		REQUIRE(mmap(bytes, MEMORY_SIZE, PROT_NONE, flags | MAP_FIXED, -1, 0) == bytes);
		return "unmapped before ibv_dereg_mr";
	case MOVED:
		REQUIRE(mremap(bytes, MEMORY_SIZE, MEMORY_SIZE, MREMAP_MAYMOVE | MREMAP_FIXED,
			       mmap(NULL, MEMORY_SIZE, PROT_NONE, flags, -1, 0)) != MAP_FAILED);
		return "unmapped before ibv_dereg_mr";
	case PROTECTED:
		REQUIRE(mprotect(bytes, MEMORY_SIZE, PROT_NONE) == 0);
		return "is not (read|writ)able";
	case REALLOCATED:
		bytes = realloc(bytes, MEMORY_SIZE);
		__attribute__((fallthrough));
	default:
		free(bytes);
		return "freed before ibv_dereg_mr";
	}
}

static void memory_taken_away(int variant)
{
	const enum loss loss = variant / USES;
	const enum use use = variant % USES;
	struct end *end = use == AS_SOURCE ? &sender : &receiver;
	const char *rule;

	connect_pair(PLAIN, PLAIN);
	if (loss >= FREED_SMALL) {
		REQUIRE(end->bytes = calloc(1, loss == FREED_LARGE ? 64 << 20 : 100));
		end->mr = register_again(end, 100, FULL_ACCESS);
		sender.peer = qp_info_of(&receiver);
	}
	post_receive(&receiver, 11, 0, 8);
	rule = lose(loss, end->bytes);
	post(&sender, request(&sender, 1, use == AS_TARGET ? IBV_WR_RDMA_WRITE : IBV_WR_SEND, 4));
	expect_completions(&sender, (const char *[]){ "1 LOC_PROT_ERR", "1 REM_OP_ERR",
						      "1 REM_ACCESS_ERR" }[use]);
	expect_trace(rule);
	EXPECT_CALL(ibv_dereg_mr(end->mr), "0");
}

static void half_unmapped(int variant UNUSED)
{
	const size_t page = (size_t)getpagesize();

	connect_pair(PLAIN, SHAPE(.memory_size = 2 * page));
	REQUIRE(munmap(receiver.bytes + page, page) == 0);
	post(&sender, request(&sender, 1, IBV_WR_RDMA_WRITE, 4));
	sender.peer.address += page - 2;
	post(&sender, request(&sender, 2, IBV_WR_RDMA_WRITE, 4));
	expect_completions(&sender, "1 RDMA_WRITE, 2 REM_ACCESS_ERR");
}

/* A registration cache rounds its MR up to pages, and keeps it for the heap's next blocks. */
static void cached_registration(int variant UNUSED)
{
	const uintptr_t page = (uintptr_t)getpagesize();
	uintptr_t address;
	char *block;

	connect_pair(PLAIN, PLAIN);
	REQUIRE(block = malloc(16));
	address = (uintptr_t)block;
	REQUIRE(sender.mr = ibv_reg_mr(sender.pd, block - address % page, page, 0));
	free(block);
	REQUIRE((uintptr_t)(sender.bytes = malloc(16)) == address);
	memcpy(sender.bytes, "next", 4);
	post(&sender, request(&sender, 1, IBV_WR_RDMA_WRITE, 4));
	expect_completions(&sender, "1 RDMA_WRITE");
	expect_bytes(&receiver, 0, "next");
}

/* As malloc() does when a cache has kept an MR of several blocks. */
static void heap_shrunk(int variant UNUSED)
{
	const intptr_t size = 4 * (intptr_t)getpagesize();
	char *start;

	connect_pair(PLAIN, PLAIN);
	REQUIRE((start = sbrk(size)) != (void *)-1);
	sender.bytes = start + size / 2;
	sender.mr = register_again(&sender, 100, 0);
	post(&sender, request(&sender, 1, IBV_WR_RDMA_WRITE, 4));
	expect_completions(&sender, "1 RDMA_WRITE");
	REQUIRE(sbrk(-size) == start + size);
	post(&sender, request(&sender, 2, IBV_WR_RDMA_WRITE, 4));
	expect_completions(&sender, "2 LOC_PROT_ERR");
	expect_trace("the heap has shrunk");
}

static void unmapped_under_traffic(int variant UNUSED)
{
	const uint32_t size = 4 << 20;
	struct ibv_wc wc;

	connect_pair(SHAPE(.memory_size = size), SHAPE(.memory_size = size));
	for (int i = 0; i < MAX_DEPTH; i++)
		post(&sender, request(&sender, 1, IBV_WR_RDMA_WRITE, size));
	while (__atomic_load_n(&receiver.bytes[size / 2], __ATOMIC_RELAXED) == '.')
		;
	REQUIRE(munmap(receiver.bytes, size) == 0);
	do {
		while (!ibv_poll_cq(sender.cq, 1, &wc))
			;
	} while (!wc.status && !try_post(&sender, request(&sender, 1, IBV_WR_RDMA_WRITE, size)));
	EXPECT_TRUE(wc.status == IBV_WC_REM_ACCESS_ERR);
}

static void buffer_changed(int variant)
{
	const bool is_inline = variant == 2;
	struct request send;

	connect_pair(SHAPE(.datagrams = variant == 1), SHAPE(.datagrams = variant == 1));
	post_receive(&receiver, 11, 0, 100);
	post_receive(&receiver, 12, 0, 100);
	post_send(&sender, 1, 20);
	expect_completions(&sender, "1 SEND");
	sender.bytes[0]++;
	send = request(&sender, 2, IBV_WR_SEND, 20);
	send.wr.send_flags |= is_inline ? IBV_SEND_INLINE : 0;
	post(&sender, send);
	sender.bytes[19]++;
	expect_completions(&sender, "2 SEND");
	EXPECT_TRUE(is_traced("buffer of request 0x2 was changed") == !is_inline);
	EXPECT_TRUE(!is_traced("buffer of request 0x1"));
}

static void deregistered_early(int is_early)
{
	connect_pair(PLAIN, PLAIN);
	post(&sender, request(&sender, 1, IBV_WR_RDMA_WRITE, 20));
	if (is_early)
		EXPECT_CALL(ibv_dereg_mr(sender.mr), "0");
	expect_completions(&sender, "1 RDMA_WRITE");
	if (!is_early)
		EXPECT_CALL(ibv_dereg_mr(sender.mr), "0");
	EXPECT_TRUE(is_traced("request 0x1 was given up before") == is_early);
}

/* Root is exempt from the limit. */
static void limit_locked_memory(rlim_t bytes)
{
	struct __user_cap_header_struct header = { _LINUX_CAPABILITY_VERSION_3, 0 };
	struct __user_cap_data_struct sets[_LINUX_CAPABILITY_U32S_3];

	REQUIRE(setrlimit(RLIMIT_MEMLOCK, &(struct rlimit){ bytes, bytes }) == 0);
	REQUIRE(syscall(SYS_capget, &header, sets) == 0);
	sets[0].effective &= ~CAP_TO_MASK(CAP_IPC_LOCK);
	REQUIRE(syscall(SYS_capset, &header, sets) == 0);
}

/* The end's own MR has two pages, and each further MR counts the same pages again. */
static void beyond_locked_memory(int variant UNUSED)
{
	const size_t page = (size_t)getpagesize();
	struct ibv_mr *mr;

	open_end(&sender, SHAPE(.memory_size = 2 * page));
	limit_locked_memory(5 * page);
	mr = register_again(&sender, 2 * page, 0);
	EXPECT_NEW(ibv_reg_mr(sender.pd, sender.bytes + page - 1, 2, 0), "ENOMEM");
	expect_trace("ulimit -l");
	EXPECT_NEW(ibv_reg_mr(sender.pd, sender.bytes, page, 0), "0");
	EXPECT_CALL(ibv_dereg_mr(mr), "0");
	EXPECT_NEW(ibv_reg_mr(sender.pd, sender.bytes, 2 * page, 0), "0");
}

static void objects_left(int variant)
{
	const pid_t child = fork();

	REQUIRE(child >= 0);
	if (!child) {
		open_end(&sender, PLAIN);
		register_again(&sender, 1, 0);
		if (variant)
			REQUIRE(ibv_close_device(sender.context) == 0);
		exit(0);
	}
	expect_ending(child, "0");
	expect_trace(variant ? "is closed with objects left: 1 QP, 1 CQ, 1 completion channel, 2 "
			       "MRs, 1 PD$"
			     : "exits with objects left: 1 QP, .*, 2 MRs, 1 PD, 1 context$");
	EXPECT_TRUE(is_traced("exits with") == !variant);
}

static void beyond_end_of_file(int is_on_demand)
{
	const size_t page = (size_t)getpagesize();
	const int file = memfd_create("short", 0);

	connect_pair(PLAIN, PLAIN);
	REQUIRE(ftruncate(file, (off_t)page) == 0);
	sender.bytes = mmap(NULL, 2 * page, PROT_READ | PROT_WRITE, MAP_SHARED, file, 0);
	REQUIRE(sender.bytes != MAP_FAILED);
	if (is_on_demand) {
		sender.bytes += page;
		sender.mr = register_again(&sender, page, IBV_ACCESS_ON_DEMAND);
		post(&sender, request(&sender, 1, IBV_WR_RDMA_WRITE, 4));
		expect_completions(&sender, "1 LOC_PROT_ERR");
	} else {
		EXPECT_NEW(ibv_reg_mr(sender.pd, sender.bytes, 2 * page, 0), "EFAULT");
	}
	expect_trace("beyond the end of its file");
}

static void pinned_beyond_end_of_file(int variant UNUSED)
{
	beyond_end_of_file(false);
}

static void on_demand_beyond_end_of_file(int variant UNUSED)
{
	beyond_end_of_file(true);
}

static void *destroy_cq(void *cq)
{
	REQUIRE(ibv_destroy_cq(cq) == 0);
	return NULL;
}

static void event_never_acknowledged(int variant UNUSED)
{
	struct ibv_cq *cq;
	pthread_t thread;
	void *context;

	connect_pair(PLAIN, PLAIN);
	REQUIRE(ibv_req_notify_cq(sender.cq, 0) == 0);
	post(&sender, request(&sender, 1, IBV_WR_RDMA_WRITE, 4));
	REQUIRE(ibv_get_cq_event(sender.cq->channel, &cq, &context) == 0);
	REQUIRE(ibv_destroy_qp(sender.qp) == 0);
	REQUIRE(pthread_create(&thread, NULL, destroy_cq, cq) == 0);
	expect_trace("waits for 1 of its events to be acknowledged");
	ibv_ack_cq_events(cq, 1);
	REQUIRE(pthread_join(thread, NULL) == 0);
}

/* As a daemon does after it has probed the device. */
static void descriptors_closed_between_uses(int variant UNUSED)
{
	open_end(&sender, PLAIN);
	REQUIRE(ibv_destroy_qp(sender.qp) == 0);
	for (int fd = STDERR_FILENO + 1; fd < 1024; fd++)
		if (getsockopt(fd, SOL_SOCKET, SO_TYPE, &(int){ 0 }, &(socklen_t){ sizeof(int) }) ==
		    0)
			close(fd);
	connect_pair(PLAIN, PLAIN);
	post(&sender, request(&sender, 1, IBV_WR_RDMA_WRITE, 4));
	expect_completions(&sender, "1 RDMA_WRITE");
}

const struct scenario mistake_scenarios[] = {
	SCENARIO(receive_never_posted, 1, SIMULATOR),
	SCENARIO(memory_taken_away, LOSSES *USES, WRAPPED),
	SCENARIO(half_unmapped, 1, WRAPPED),
	SCENARIO(cached_registration, 1, WRAPPED),
	SCENARIO(heap_shrunk, 1, WRAPPED),
	SCENARIO(unmapped_under_traffic, 5, WRAPPED),
	SCENARIO(buffer_changed, 3, SIMULATOR),
	SCENARIO(deregistered_early, 2, SIMULATOR),
	SCENARIO(beyond_locked_memory, 1, NOT_MEMIB),
	SCENARIO(pinned_beyond_end_of_file, 1, NOT_MEMIB),
	SCENARIO(on_demand_beyond_end_of_file, 1, SIMULATOR),
	SCENARIO(event_never_acknowledged, 1, SIMULATOR),
	SCENARIO(descriptors_closed_between_uses, 1, SIMULATOR),
	SCENARIO(objects_left, 2, WRAPPED),
	{ 0 },
};
