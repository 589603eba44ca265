// SPDX-License-Identifier: BSD-2-Clause
/* On-demand paging, device memory, the null MR and parent domains. */
#include <string.h>
#include <sys/mman.h>

#include "scenario.h"

static void write_to(uint64_t address, uint32_t rkey, const char *expected)
{
	struct request write = request(&sender, 1, IBV_WR_RDMA_WRITE, 4);

	write.wr.wr.rdma.remote_addr = address;
	write.wr.wr.rdma.rkey = rkey;
	post(&sender, write);
	expect_completions(&sender, expected);
}

static void on_demand(int is_implicit)
{
	const int access = FULL_ACCESS | IBV_ACCESS_ON_DEMAND;
	const int flags = MAP_PRIVATE | MAP_ANONYMOUS;
	char *pages = mmap(NULL, MEMORY_SIZE, PROT_NONE, flags, -1, 0);
	struct ibv_mr *mr;

	connect_pair(PLAIN, PLAIN);
	REQUIRE(mr = ibv_reg_mr(receiver.pd, is_implicit ? NULL : pages,
				is_implicit ? SIZE_MAX : MEMORY_SIZE, access));
	for (int round = 0; round < 2; round++) {
		REQUIRE(mmap(pages, MEMORY_SIZE, PROT_READ | PROT_WRITE, flags | MAP_FIXED, -1,
			     0) == pages);
		write_to((uintptr_t)pages, mr->rkey, "1 RDMA_WRITE");
		EXPECT_TRUE(!strcmp(pages, "abcd"));
	}
	if (!running_on(SIMULATOR))
		return;
	REQUIRE(mprotect(pages, MEMORY_SIZE, PROT_READ) == 0);
	write_to((uintptr_t)pages, mr->rkey, "1 REM_ACCESS_ERR");
	expect_trace("not writable");
}

static int prefetch(const struct ibv_mr *mr, uint32_t length)
{
	struct ibv_sge sge = { (uintptr_t)mr->addr, length, mr->lkey };

	return ibv_advise_mr(mr->pd, IBV_ADVISE_MR_ADVICE_PREFETCH_WRITE, IBV_ADVISE_MR_FLAG_FLUSH,
			     &sge, 1);
}

static void prefetching(int variant UNUSED)
{
	struct ibv_mr *mr;

	open_end(&sender, PLAIN);
	mr = register_again(&sender, MEMORY_SIZE, FULL_ACCESS | IBV_ACCESS_ON_DEMAND);
	EXPECT_CALL(prefetch(mr, MEMORY_SIZE), "0");
	EXPECT_TRUE(prefetch(mr, MEMORY_SIZE + 1) == EFAULT);
	EXPECT_TRUE(prefetch(sender.mr, MEMORY_SIZE) == EINVAL);
}

static void device_memory(int variant UNUSED)
{
	struct ibv_device_attr_ex device;
	char bytes[9] = "";
	struct ibv_dm *dm;
	struct ibv_mr *mr;

	connect_pair(PLAIN, PLAIN);
	REQUIRE(ibv_query_device_ex(receiver.context, NULL, &device) == 0);
	REQUIRE(dm = ibv_alloc_dm(receiver.context, &(struct ibv_alloc_dm_attr){ .length = 64 }));
	EXPECT_NEW(ibv_alloc_dm(receiver.context,
				&(struct ibv_alloc_dm_attr){ .length = device.max_dm_size }),
		   "ENOMEM");
	EXPECT_NEW(ibv_reg_dm_mr(receiver.pd, dm, 8, 8, FULL_ACCESS), "EINVAL");
	REQUIRE(mr = ibv_reg_dm_mr(receiver.pd, dm, 8, 8, FULL_ACCESS | IBV_ACCESS_ZERO_BASED));
	EXPECT_CALL(ibv_memcpy_to_dm(dm, 8, "12345678", 8), "0");
	write_to(2, mr->rkey, "1 RDMA_WRITE");
	EXPECT_CALL(ibv_memcpy_from_dm(bytes, dm, 8, 8), "0");
	expect("device memory", "12abcd78", "%s", bytes);
	write_to(6, mr->rkey, "1 REM_ACCESS_ERR");
	EXPECT_CALL(ibv_free_dm(dm), "EBUSY");
	EXPECT_CALL(ibv_dereg_mr(mr), "0");
	EXPECT_CALL(ibv_free_dm(dm), "0");
}

static void null_region(int variant UNUSED)
{
	struct request read;
	struct ibv_mr *mr;

	connect_pair(PLAIN, PLAIN);
	REQUIRE(mr = ibv_alloc_null_mr(sender.pd));
	read = request(&sender, 1, IBV_WR_RDMA_READ, 4);
	read.sges[0].lkey = mr->lkey;
	post(&sender, read);
	read.wr.opcode = IBV_WR_RDMA_WRITE;
	post(&sender, read);
	expect_completions(&sender, "1 RDMA_READ len=4, 1 RDMA_WRITE");
	expect_bytes(&sender, 0, "abcd");
	EXPECT_TRUE(!memcmp(receiver.bytes, "\0\0\0\0.", 5));
}

static void parent_domain(int variant UNUSED)
{
	struct ibv_parent_domain_init_attr attr = { 0 };
	struct ibv_pd *parent;
	struct ibv_mr *mr;

	connect_pair(PLAIN, PLAIN);
	attr.pd = receiver.pd;
	REQUIRE(attr.td = ibv_alloc_td(receiver.context, &(struct ibv_td_init_attr){ 0 }));
	REQUIRE(parent = ibv_alloc_parent_domain(receiver.context, &attr));
	REQUIRE(mr = ibv_reg_mr(parent, receiver.bytes, 8, FULL_ACCESS));
	write_to((uintptr_t)receiver.bytes, mr->rkey, "1 RDMA_WRITE");
	EXPECT_CALL(ibv_dealloc_td(attr.td), "EBUSY");
	EXPECT_CALL(ibv_dealloc_pd(parent), "EBUSY");
	EXPECT_CALL(ibv_dereg_mr(mr), "0");
	EXPECT_CALL(ibv_dealloc_pd(parent), "0");
	EXPECT_CALL(ibv_dealloc_td(attr.td), "0");
}

const struct scenario region_scenarios[] = {
	SCENARIO(on_demand, 1, SOFT_ROCE), /* it has no implicit MR */
	SCENARIO(on_demand, 2, SIMULATOR),     SCENARIO(prefetching, 1, SIMULATOR),
	SCENARIO(device_memory, 1, SIMULATOR), SCENARIO(null_region, 1, SIMULATOR),
	SCENARIO(parent_domain, 1, SIMULATOR), { 0 },
};
