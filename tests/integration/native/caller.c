// SPDX-License-Identifier: BSD-2-Clause
/*
 * A program that is built against either header, as C or C++, and run on either library. It looks
 * up UD services of its own, with various bytes where the qkey lies, and prints each outcome.
 */
#include <arpa/inet.h>
#include <dlfcn.h>
#include <errno.h>
#include <infiniband/ib.h>
#include <rdma/rdma_cma.h>
#include <stddef.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#define QKEY	   0x1badcafeU
#define TIMEOUT_MS 20000
/* The size of upstream's struct without its padding. */
#define OLD_FIELDS_SIZE (offsetof(struct rdma_conn_param, qp_num) + sizeof(uint32_t))

#define must(condition) ((condition) ? (void)0 : give_up(#condition))

/* Programs have members of these names, which a function-like macro would break. */
struct operations {
	int (*rdma_connect)(int first, int second, int third);
	int (*rdma_accept)(void);
};

static int add(int first, int second, int third)
{
	return first + second + third;
}

static int one(void)
{
	return 1;
}

__attribute__((noreturn)) static void give_up(const char *condition)
{
	fprintf(stderr, "not true: %s (%s)\n", condition, strerror(errno));
	exit(EXIT_FAILURE);
}

static struct rdma_cm_event *next_event(struct rdma_cm_id *id, enum rdma_cm_event_type type)
{
	struct rdma_cm_event *event;

	must(!rdma_get_cm_event(id->channel, &event) && event->event == type);
	return event;
}

static struct rdma_cm_id *open_id(void)
{
	struct rdma_event_channel *channel = rdma_create_event_channel();
	struct rdma_cm_id *id;

	must(channel && !rdma_create_id(channel, &id, NULL, RDMA_PS_UDP));
	return id;
}

static struct rdma_cm_id *open_listener(int family)
{
	const char *host = getenv(family == AF_IB ? "RDMA_TEST_GID" : "RDMA_TEST_ADDR");
	struct rdma_cm_id *id = open_id();
	union {
		struct sockaddr any;
		struct sockaddr_in ip;
		struct sockaddr_ib native;
	} address;

	memset(&address, 0, sizeof(address));
	address.any.sa_family = (sa_family_t)family;
	if (family == AF_IB) {
		must(host && inet_pton(AF_INET6, host, &address.native.sib_addr) == 1);
		address.native.sib_pkey = 0xffff;
	} else {
		must(host && inet_pton(AF_INET, host, &address.ip.sin_addr) == 1);
	}
	must(!rdma_bind_addr(id, &address.any) && !rdma_listen(id, 0));
	return id;
}

static void look_up(const char *title, int family, struct rdma_conn_param *request,
		    struct rdma_conn_param *reply)
{
	struct rdma_cm_id *listener = open_listener(family);
	struct rdma_cm_id *client = open_id();
	struct rdma_cm_event *event;

	must(!rdma_resolve_addr(client, NULL, rdma_get_local_addr(listener), TIMEOUT_MS));
	rdma_ack_cm_event(next_event(client, RDMA_CM_EVENT_ADDR_RESOLVED));
	must(!rdma_resolve_route(client, TIMEOUT_MS));
	rdma_ack_cm_event(next_event(client, RDMA_CM_EVENT_ROUTE_RESOLVED));

	printf(" %s=", title);
	if (rdma_connect(client, request)) {
		printf("connect:%s", strerrorname_np(errno));
	} else if (rdma_accept(next_event(listener, RDMA_CM_EVENT_CONNECT_REQUEST)->id, reply)) {
		printf("accept:%s", strerrorname_np(errno));
	} else {
		must(!rdma_get_cm_event(client->channel, &event));
		if (event->event == RDMA_CM_EVENT_ESTABLISHED)
			printf("%#x", event->param.ud.qkey);
		else
			printf("%s", rdma_event_str(event->event));
	}
}

static void look_up_with(const char *title, int family, uint32_t on_connect, uint32_t on_accept)
{
	/*
	 * With upstream's header the struct has no room for a qkey, and the second element follows
	 * it.
	 */
	struct rdma_conn_param request[2], reply[2];

	memset(request, 0, sizeof(request));
	memset(reply, 0, sizeof(reply));
#ifdef RDMA_CMA_HAS_QKEY
	request->qkey = on_connect;
	reply->qkey = on_accept;
#else
	memcpy((char *)request + OLD_FIELDS_SIZE, &on_connect, sizeof(on_connect));
	memcpy((char *)reply + OLD_FIELDS_SIZE, &on_accept, sizeof(on_accept));
#endif
	look_up(title, family, request, reply);
}

#ifndef RDMA_CMA_HAS_QKEY
static void look_up_from_the_end_of_a_page(void)
{
	size_t size = (size_t)getpagesize();
	char *pages = (char *)mmap(NULL, 2 * size, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	struct rdma_conn_param *param = (struct rdma_conn_param *)(pages + size - OLD_FIELDS_SIZE);

	must(pages != MAP_FAILED && !mprotect(pages, size, PROT_READ));
	look_up("edge", AF_IB, param, param);
}
#endif

int main(void)
{
	struct operations operations = { add, one };
	Dl_info library;

	must(operations.rdma_connect(1, 2, -2) == operations.rdma_accept());
	must(dladdr(rdma_event_str(RDMA_CM_EVENT_ESTABLISHED), &library));
	printf("%s\n%zu-bit", library.dli_fname, 8 * sizeof(void *));

	look_up_with("none", AF_IB, 0, 0);
	look_up_with("accept", AF_IB, 0, QKEY);
	look_up_with("connect", AF_IB, QKEY, 0);
	look_up_with("ip", AF_INET, QKEY, QKEY + 1);
#ifndef RDMA_CMA_HAS_QKEY
	look_up_from_the_end_of_a_page();
#endif
	printf("\n");
	return EXIT_SUCCESS;
}
