/* SPDX-License-Identifier: BSD-2-Clause */
/* Native InfiniBand socket addresses. */
#ifndef _RDMA_IB_H
#define _RDMA_IB_H

#include <endian.h>
#include <linux/types.h>
#include <string.h>

#ifndef AF_IB
#define AF_IB 27
#endif
#ifndef PF_IB
#define PF_IB AF_IB
#endif

/* A port's 128-bit global identifier (GID), in network order. */
struct ib_addr {
	union {
		__u8 uib_addr8[16];
		__be16 uib_addr16[8];
		__be32 uib_addr32[4];
		__be64 uib_addr64[2];
	} ib_u;
};

#define sib_addr8	  ib_u.uib_addr8
#define sib_addr16	  ib_u.uib_addr16
#define sib_addr32	  ib_u.uib_addr32
#define sib_addr64	  ib_u.uib_addr64
#define sib_raw		  ib_u.uib_addr8
#define sib_subnet_prefix ib_u.uib_addr64[0]
#define sib_interface_id  ib_u.uib_addr64[1]

struct sockaddr_ib {
	unsigned short int sib_family; /* AF_IB */
	__be16 sib_pkey;	       /* partition key; 0xffff is the default partition */
	__be32 sib_flowinfo;	       /* flow label */
	struct ib_addr sib_addr;
	__be64 sib_sid;	     /* service ID: the port space shifted left 16 bits, plus the port */
	__be64 sib_sid_mask; /* the bits of sib_sid that are given; a bind chooses the rest */
	__u64 sib_scope_id;
};

/**
 * ib_addr_cmp() - order two GIDs
 * @a1: one GID
 * @a2: the other
 *
 * Return: less than, equal to or greater than 0, like memcmp().
 */
static inline int ib_addr_cmp(const struct ib_addr *a1, const struct ib_addr *a2)
{
	return memcmp(a1->sib_raw, a2->sib_raw, sizeof(a1->sib_raw));
}

/**
 * ib_addr_any() - test for the wildcard GID, "::"
 * @a: the GID
 *
 * Return: 1 or 0.
 */
static inline int ib_addr_any(const struct ib_addr *a)
{
	return !a->sib_subnet_prefix && !a->sib_interface_id;
}

/**
 * ib_addr_loopback() - test for the loopback GID, "::1"
 * @a: the GID
 *
 * Return: 1 or 0.
 */
static inline int ib_addr_loopback(const struct ib_addr *a)
{
	const struct ib_addr loopback = { { { 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 1 } } };

	return !ib_addr_cmp(a, &loopback);
}

/**
 * ib_addr_set() - build a GID from four words in network order
 * @addr: receives the GID
 * @w1: the most significant word
 * @w2: the second word
 * @w3: the third word
 * @w4: the least significant word
 */
static inline void ib_addr_set(struct ib_addr *addr, __be32 w1, __be32 w2, __be32 w3, __be32 w4)
{
	const __be32 words[4] = { w1, w2, w3, w4 };

	memcpy(addr->sib_addr32, words, sizeof(words));
}

#endif
