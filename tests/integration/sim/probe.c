// SPDX-License-Identifier: BSD-2-Clause
/* An ordinary RDMA program for the Python tests. It answers each line of its input with one line.
 */
#include <arpa/inet.h>
#include <err.h>
#include <errno.h>
#include <ifaddrs.h>
#include <infiniband/ib.h>
#include <net/if.h>
#include <netpacket/packet.h>
#include <poll.h>
#include <pthread.h>
#include <rdma/rdma_cma.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define SERVICE "7471"

enum {
	WAIT_LIMIT_MS = 20000,
	RESOLVE_MS = 2000,
	ONE_TRY_MS = 50,
};

static struct rdma_cm_id *client;
static atomic_uint request_count;

static void need(bool holds, const char *what)
{
	if (!holds)
		err(1, "%s", what);
}

static struct rdma_cm_id *new_id(void)
{
	struct rdma_event_channel *channel = rdma_create_event_channel();
	struct rdma_cm_id *id = NULL;

	need(channel && !rdma_create_id(channel, &id, NULL, RDMA_PS_TCP), "rdma_create_id");
	return id;
}

static int create_qp(struct rdma_cm_id *id)
{
	struct ibv_qp_init_attr attr = { .cap = { 1, 1, 1, 1, 0 }, .qp_type = IBV_QPT_RC };

	return rdma_create_qp(id, NULL, &attr);
}

static void await_readable(int fd)
{
	need(poll(&(struct pollfd){ .fd = fd, .events = POLLIN }, 1, WAIT_LIMIT_MS) == 1,
	     "no event");
}

static void *accept_all(void *channel)
{
	struct rdma_cm_event *event;

	while (!rdma_get_cm_event(channel, &event)) {
		if (event->event == RDMA_CM_EVENT_CONNECT_REQUEST) {
			request_count++;
			need(!create_qp(event->id) && !rdma_accept(event->id, NULL), "rdma_accept");
		} else if (event->event == RDMA_CM_EVENT_DISCONNECTED) {
			rdma_disconnect(event->id);
		}
		rdma_ack_cm_event(event);
	}
	return NULL;
}

static void listen_everywhere(const char *unused)
{
	const struct rdma_addrinfo hints = { .ai_flags = RAI_PASSIVE, .ai_family = AF_INET };
	struct rdma_cm_id *id = new_id();
	struct rdma_addrinfo *info = NULL;
	pthread_t thread;

	(void)unused;
	need(!rdma_getaddrinfo(NULL, SERVICE, &hints, &info), "rdma_getaddrinfo");
	need(!rdma_bind_addr(id, info->ai_src_addr) && !rdma_listen(id, 8), "rdma_listen");
	rdma_freeaddrinfo(info);
	need(!pthread_create(&thread, NULL, accept_all, id->channel) && !pthread_detach(thread),
	     "pthread_create");
	printf("listening");
}

/* Takes the next event, and prints it unless its type is `hoped`. */
static bool take_event(int hoped)
{
	struct rdma_cm_event *event = NULL;
	bool is_hoped;

	await_readable(client->channel->fd);
	need(!rdma_get_cm_event(client->channel, &event), "rdma_get_cm_event");
	is_hoped = (int)event->event == hoped;
	if (!is_hoped)
		printf("%s %d", rdma_event_str(event->event) + strlen("RDMA_CM_EVENT_"),
		       event->status);
	rdma_ack_cm_event(event);
	return is_hoped;
}

static void next_event(const char *unused)
{
	(void)unused;
	take_event(-1);
}

static bool step(int failed, int hoped)
{
	if (failed)
		printf("%s", strerrorname_np(errno));
	return !failed && take_event(hoped);
}

/* Earlier clients stay as they are. */
static int start_client(const char *host, int timeout_ms)
{
	struct sockaddr_in to = { AF_INET, htons((uint16_t)strtol(SERVICE, NULL, 10)), { 0 }, "" };

	need(inet_pton(AF_INET, host, &to.sin_addr) == 1, host);
	client = new_id();
	return rdma_resolve_addr(client, NULL, (struct sockaddr *)&to, timeout_ms);
}

static void connect_to(const char *host)
{
	if (step(start_client(host, RESOLVE_MS), RDMA_CM_EVENT_ADDR_RESOLVED) &&
	    step(rdma_resolve_route(client, RESOLVE_MS), RDMA_CM_EVENT_ROUTE_RESOLVED))
		step(create_qp(client) || rdma_connect(client, NULL), -1);
}

static void resolve(const char *host)
{
	step(start_client(host, RESOLVE_MS), -1);
}

static void try_to_resolve(const char *host)
{
	step(start_client(host, ONE_TRY_MS), -1);
}

static void find_route(const char *unused)
{
	(void)unused;
	step(rdma_resolve_route(client, RESOLVE_MS), -1);
}

static void send_request(const char *unused)
{
	(void)unused;
	need(!create_qp(client) && !rdma_connect(client, NULL), "rdma_connect");
	printf("sent");
}

static void disconnect(const char *unused)
{
	(void)unused;
	step(rdma_disconnect(client), -1);
}

static void check_for_event(const char *unused)
{
	struct pollfd request = { .fd = client->channel->fd, .events = POLLIN };

	(void)unused;
	printf("%s event", poll(&request, 1, 0) ? "an" : "no");
}

/* The way in which the library tells whether an id is still connected. */
static void ask_for_rts(const char *unused)
{
	struct ibv_qp_attr attr = { .qp_state = IBV_QPS_RTS };
	int mask;

	(void)unused;
	printf("%s", rdma_init_qp_attr(client, &attr, &mask) ? strerrorname_np(errno) : "given");
}

static void count_requests(const char *unused)
{
	(void)unused;
	printf("%u", request_count);
}

static void describe_client(const char *unused)
{
	(void)unused;
	printf("%s %u %u %u %u", ibv_get_device_name(client->verbs->device), client->port_num,
	       ntohs(client->route.path_rec->slid), ntohs(rdma_get_src_port(client)),
	       client->qp->qp_num);
}

/* Skips other asynchronous events, in which hardware would differ. */
static void await_async(const char *words)
{
	struct ibv_async_event event = { 0 };

	do {
		await_readable(client->verbs->async_fd);
		need(!ibv_get_async_event(client->verbs, &event), "ibv_get_async_event");
		ibv_ack_async_event(&event);
	} while (strcmp(ibv_event_type_str(event.event_type), words) != 0);
	printf("port %d", event.element.port_num);
}

static void list_devices(const char *unused)
{
	struct ibv_device **list = ibv_get_device_list(NULL);

	(void)unused;
	need(list, "ibv_get_device_list");
	for (struct ibv_device **each = list; *each; each++)
		printf("%s ", ibv_get_device_name(*each));
	ibv_free_device_list(list);
}

/* The first entry's family, and for AF_IB the GID and the pkey. */
static void look_up(const char *host)
{
	const struct rdma_addrinfo hints = { .ai_port_space = RDMA_PS_TCP };
	struct rdma_addrinfo *info = NULL;
	char text[INET6_ADDRSTRLEN];

	need(!rdma_getaddrinfo(host, SERVICE, &hints, &info), "rdma_getaddrinfo");
	if (info->ai_family == AF_IB) {
		const struct sockaddr_ib *ib = (const void *)info->ai_dst_addr;

		printf("ib %s %x", inet_ntop(AF_INET6, &ib->sib_addr, text, sizeof(text)),
		       ntohs(ib->sib_pkey));
	} else {
		printf("ip");
	}
	rdma_freeaddrinfo(info);
}

static void describe_entry(const struct ifaddrs *entry)
{
	const struct sockaddr_ll *link = (const void *)entry->ifa_addr;
	const struct sockaddr_in *ip = (const void *)entry->ifa_addr;
	const struct sockaddr_in *mask = (const void *)entry->ifa_netmask;
	char name[IF_NAMESIZE] = "";

	if (ip->sin_family == AF_INET) {
		printf("%s/%d ", inet_ntoa(ip->sin_addr),
		       __builtin_popcount(mask->sin_addr.s_addr));
	} else if (link->sll_family == AF_PACKET) {
		need((int)if_nametoindex(entry->ifa_name) == link->sll_ifindex, "if_nametoindex");
		need(if_indextoname((unsigned int)link->sll_ifindex, name), "if_indextoname");
		printf("%s type %u %s ", name, link->sll_hatype,
		       entry->ifa_flags & IFF_RUNNING ? "running" : "idle");
	}
}

static void describe_interface(const char *name)
{
	struct ifaddrs *all = NULL;

	need(!getifaddrs(&all), "getifaddrs");
	for (const struct ifaddrs *each = all; each; each = each->ifa_next)
		if (each->ifa_addr && !strcmp(each->ifa_name, name))
			describe_entry(each);
	freeifaddrs(all);
}

static void print_variable(const char *name)
{
	const char *value = getenv(name);

	printf("%s", value ? value : "");
}

int main(void)
{
	static const struct {
		const char *word;
		void (*run)(const char *argument);
	} steps[] = {
		{ "async", await_async },	 { "client", describe_client },
		{ "connect", connect_to },	 { "devices", list_devices },
		{ "event", next_event },	 { "interface", describe_interface },
		{ "listen", listen_everywhere }, { "lookup", look_up },
		{ "variable", print_variable },	 { "resolve", resolve },
		{ "try", try_to_resolve },	 { "route", find_route },
		{ "request", send_request },	 { "disconnect", disconnect },
		{ "pending", check_for_event },	 { "requests", count_requests },
		{ "rts", ask_for_rts },		 { 0 },
	};
	char line[256];

	while (fgets(line, sizeof(line), stdin)) {
		char *rest = line;
		const char *word = strsep(&rest, " \n");
		size_t i = 0;

		while (steps[i].word && strcmp(steps[i].word, word) != 0)
			i++;
		need(steps[i].word, word);
		steps[i].run(strsep(&rest, "\n"));
		printf("\n");
		fflush(stdout);
	}
	/* The listener's thread is still at work. */
	_exit(0);
}
