/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * What the four programs on synchronous endpoints share. They stop at the first failure, so these
 * functions exit instead of returning one; the kernel frees whatever a process leaves behind.
 */
#ifndef EXAMPLES_ENDPOINT_H
#define EXAMPLES_ENDPOINT_H

#include <errno.h>
#include <rdma/rdma_verbs.h>
#include <stdbool.h>
#include <stdlib.h>

#include "cli.h"

#define MESSAGE_SIZE 16

#define ENDPOINT_DEFAULTS .port = 7471, .port_space = RDMA_PS_TCP, .qp_type = IBV_QPT_RC

#define PORT_HELP "  -p PORT     the server's port (default 7471)\n" FORMAT_HELP
#define SERVER_HELP \
	"  -s ADDRESS  address to listen on (default: any IPv4; :: for IPv6)\n" PORT_HELP
#define CLIENT_HELP                                                                   \
	"  -s SERVER   the server's address (default 127.0.0.1; ::1 with -f ipv6 or " \
	"gid)\n" PORT_HELP
#define TYPE_HELP "  -c TYPE     r for RC (default), or x for XRC\n"

/* Reads those of -s, -f, -p and -c that @letters names. A client presets @spec->remote. */
void parse_address_spec(int argc, char **argv, const char *letters, const char *help,
			struct address_spec *spec);

/* Exits with errno's message if the call has @failed. */
static inline void check(bool failed, const char *call)
{
	if (failed) {
		fail_call(call, errno);
		exit(EXIT_FAILURE);
	}
}

/* As check(), for a call that waits for an event, which says more than errno does. */
void check_event(bool failed, const char *call, const struct rdma_cm_id *id);

/* rdma_getaddrinfo() and rdma_create_ep(). */
struct rdma_cm_id *create_endpoint(const struct address_spec *spec, struct ibv_qp_init_attr *attr);

/* Both print the peer's address. Call print_client() while @id still holds its request. */
void print_server(struct rdma_cm_id *id);
void print_client(struct rdma_cm_id *id);

/* IBV_SEND_INLINE if the QP was granted room for a message, otherwise 0. */
int inline_flag(struct rdma_cm_id *id);
void await_send(struct rdma_cm_id *id);
/* Returns the message's length. */
uint32_t await_receive(struct rdma_cm_id *id);

#endif
