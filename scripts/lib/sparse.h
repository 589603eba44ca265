/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * Read by sparse before each source file. glibc's byte-order calls take and return plain
 * integers; these versions tell sparse which side is big-endian. Nothing here is ever compiled.
 */
#include <arpa/inet.h>
#include <endian.h>
#include <linux/types.h>

/* <linux/tcp.h> has constants whose byte-order casts lack the force that the kernel's own have. */
#include <asm/byteorder.h>
#undef __constant_cpu_to_be32
#define __constant_cpu_to_be32(x) (x)

#define SPARSE_TO_WIRE(bits, x)	  ((__attribute__((force)) __be##bits)(__u##bits)(x))
#define SPARSE_FROM_WIRE(bits, x) ((__attribute__((force)) __u##bits)(__be##bits)(x))

#undef htobe16
#undef htobe32
#undef htobe64
#undef be16toh
#undef be32toh
#undef be64toh
#undef htons
#undef htonl
#undef ntohs
#undef ntohl

#define htobe16(x) SPARSE_TO_WIRE(16, x)
#define htobe32(x) SPARSE_TO_WIRE(32, x)
#define htobe64(x) SPARSE_TO_WIRE(64, x)
#define be16toh(x) SPARSE_FROM_WIRE(16, x)
#define be32toh(x) SPARSE_FROM_WIRE(32, x)
#define be64toh(x) SPARSE_FROM_WIRE(64, x)
#define htons(x)   htobe16(x)
#define htonl(x)   htobe32(x)
#define ntohs(x)   be16toh(x)
#define ntohl(x)   be32toh(x)

/* glibc's initialiser has a plain 0 for each of the mutex's pointers. */
#include <pthread.h>
#undef PTHREAD_MUTEX_INITIALIZER
#define PTHREAD_MUTEX_INITIALIZER \
	{                         \
	}
