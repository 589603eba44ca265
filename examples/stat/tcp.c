// SPDX-License-Identifier: BSD-2-Clause
/*
 * The kernel's TCP sockets. /proc lists those of any network namespace. Their byte counts come from
 * sock_diag, for which the caller has to be in the namespace.
 */
#include <fcntl.h>
#include <inttypes.h>
#include <linux/inet_diag.h>
#include <linux/rtnetlink.h>
#include <linux/sock_diag.h>
#include <linux/tcp.h>
#include <sched.h>
#include <stdalign.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>
#include <sys/stat.h>
#include <unistd.h>

#include "sample.h"

enum {
	STATE_LAST_ACK = 9,
	STATE_CLOSING = 11,
	WORD_DIGITS = 8,
};

/* Linux 4.19 added the last two fields, which older headers lack. */
struct tcp_counts {
	uint8_t before[offsetof(struct tcp_info, tcpi_sndbuf_limited) + 2 * sizeof(uint64_t)];
	uint64_t bytes_sent;
	uint64_t bytes_retransmitted;
};

static_assert(offsetof(struct tcp_counts, bytes_sent) == 200, "struct tcp_info");

struct namespace
{
	ino_t inode;
	struct tcp_socket *sockets; /* sorted by inode */
	size_t count;
};

static struct namespace *namespaces;
static size_t namespace_count;
/* The namespace of the thread that was last asked about. */
static const struct namespace *current;
static pid_t current_thread;

static int compare_inodes(const void *one, const void *other)
{
	const uint64_t a = ((const struct tcp_socket *)one)->inode;
	const uint64_t b = ((const struct tcp_socket *)other)->inode;

	return (a > b) - (a < b);
}

static struct tcp_socket *find(const struct namespace *namespace, uint64_t inode)
{
	const struct tcp_socket key = { .inode = inode };

	return namespace->count ? bsearch(&key, namespace->sockets, namespace->count, sizeof(key),
					  compare_inodes)
				: NULL;
}

/* The kernel prints an address as 32-bit words in the host's byte order, and then the port. */
static union sockaddr_any parse_address(const char *text)
{
	const size_t words = MIN(strcspn(text, ":") / WORD_DIGITS, 4);
	const __be16 port = htobe16((uint16_t)strtoul(text + words * WORD_DIGITS + 1, NULL, 16));
	union sockaddr_any address = { .ib = { 0 } };
	uint32_t host[4] = { 0 };

	for (size_t i = 0; i < words; i++) {
		char digits[WORD_DIGITS + 1] = "";

		memcpy(digits, text + i * WORD_DIGITS, WORD_DIGITS);
		host[i] = (uint32_t)strtoul(digits, NULL, 16);
	}
	if (words == 1) {
		address.in = (struct sockaddr_in){ .sin_family = AF_INET, .sin_port = port };
		memcpy(&address.in.sin_addr, host, sizeof(address.in.sin_addr));
	} else {
		address.in6 = (struct sockaddr_in6){ .sin6_family = AF_INET6, .sin6_port = port };
		memcpy(&address.in6.sin6_addr, host, sizeof(address.in6.sin6_addr));
	}
	return address;
}

static void read_table(struct namespace *namespace, pid_t thread, const char *name)
{
	char line[256], local[48], peer[48], state[4], sending[16], receiving[16], inode[24];
	FILE *table;

	snprintf(line, sizeof(line), "/proc/%d/net/%s", thread, name);
	table = fopen(line, "re");
	while (table && fgets(line, sizeof(line), table)) {
		if (sscanf(line, " %*[0-9]: %47s %47s %3s %15[^:]:%15s %*s %*s %*s %*s %23s", local,
			   peer, state, sending, receiving, inode) != 6)
			continue;
		namespace->sockets =
			array_grow(namespace->sockets, namespace->count, sizeof(struct tcp_socket));
		namespace->sockets[namespace->count++] = (struct tcp_socket){
			.inode = strtoull(inode, NULL, 10),
			.local = parse_address(local),
			.peer = parse_address(peer),
			.state = (uint8_t)strtoul(state, NULL, 16),
			.send_queue = (uint32_t)strtoul(sending, NULL, 16),
			.receive_queue = (uint32_t)strtoul(receiving, NULL, 16),
		};
	}
	if (table)
		fclose(table);
}

static uint64_t minus(uint64_t count, uint64_t part)
{
	return count - MIN(count, part);
}

/* The kernel counts a FIN as a byte that has arrived, and as a byte in the receive queue. */
static void take_counts(struct tcp_socket *socket, const struct inet_diag_msg *message,
			const void *payload)
{
	const uint8_t state = message->idiag_state;
	const bool has_fin =
		state == STAT_CLOSE_WAIT || state == STATE_LAST_ACK || state == STATE_CLOSING;
	struct tcp_counts counts;
	struct tcp_info info;

	memcpy(&counts, payload, sizeof(counts));
	memcpy(&info, payload, MIN(sizeof(info), sizeof(counts)));
	socket->has_bytes = true;
	socket->segments = (uint64_t)info.tcpi_data_segs_in + info.tcpi_data_segs_out;
	if (state == STAT_LISTEN)
		return;
	socket->state = state;
	socket->send_queue = message->idiag_wqueue;
	socket->receive_queue = (uint32_t)minus(message->idiag_rqueue, has_fin);
	socket->sent = minus(counts.bytes_sent + info.tcpi_notsent_bytes,
			     counts.bytes_retransmitted + socket->send_queue);
	socket->received = minus(info.tcpi_bytes_received, socket->receive_queue + has_fin);
}

static void take_answer(const struct namespace *namespace, struct nlmsghdr *header)
{
	struct inet_diag_msg *message = NLMSG_DATA(header);
	struct tcp_socket *socket = find(namespace, message->idiag_inode);
	size_t left = header->nlmsg_len - NLMSG_LENGTH(sizeof(*message));

	for (struct rtattr *each = (void *)(message + 1); socket && RTA_OK(each, left);
	     each = (void *)((char *)each + RTA_ALIGN(each->rta_len))) {
		if (each->rta_type == INET_DIAG_INFO &&
		    RTA_PAYLOAD(each) >= sizeof(struct tcp_counts))
			take_counts(socket, message, RTA_DATA(each));
		left = (size_t)minus(left, RTA_ALIGN(each->rta_len));
	}
}

static void ask_sock_diag(const struct namespace *namespace, int fd, uint8_t family)
{
	static alignas(struct nlmsghdr) char buffer[32 * 1024];
	const struct {
		struct nlmsghdr header;
		struct inet_diag_req_v2 request;
	} query = {
		{ sizeof(query), SOCK_DIAG_BY_FAMILY, NLM_F_REQUEST | NLM_F_DUMP, 0, 0 },
		{ .sdiag_family = family,
		  .sdiag_protocol = IPPROTO_TCP,
		  .idiag_ext = 1 << (INET_DIAG_INFO - 1),
		  .idiag_states = UINT32_MAX },
	};
	ssize_t size;

	if (send(fd, &query, sizeof(query), 0) < 0)
		return;
	while ((size = recv(fd, buffer, sizeof(buffer), 0)) > 0) {
		for (size_t offset = 0; offset < (size_t)size;) {
			struct nlmsghdr *header = (void *)(buffer + offset);

			if (header->nlmsg_type != SOCK_DIAG_BY_FAMILY)
				return;
			take_answer(namespace, header);
			offset += NLMSG_ALIGN(header->nlmsg_len);
		}
	}
}

/* Returns -1 if the namespace is another one, which this user may not enter. */
static int open_sock_diag(int namespace, ino_t inode)
{
	const int own = open("/proc/self/ns/net", O_RDONLY | O_CLOEXEC);
	struct stat status;
	const bool is_own = !fstat(own, &status) && status.st_ino == inode;
	int fd = -1;

	if (is_own || !setns(namespace, CLONE_NEWNET))
		fd = socket(AF_NETLINK, SOCK_DGRAM | SOCK_CLOEXEC, NETLINK_SOCK_DIAG);
	if (!is_own)
		setns(own, CLONE_NEWNET);
	close(own);
	return fd;
}

static void read_namespace(struct namespace *namespace, pid_t thread, int handle)
{
	const int fd = open_sock_diag(handle, namespace->inode);

	read_table(namespace, thread, "tcp");
	read_table(namespace, thread, "tcp6");
	if (namespace->count)
		qsort(namespace->sockets, namespace->count, sizeof(struct tcp_socket),
		      compare_inodes);
	if (fd < 0)
		return;
	ask_sock_diag(namespace, fd, AF_INET);
	ask_sock_diag(namespace, fd, AF_INET6);
	close(fd);
}

static const struct namespace *namespace_of(pid_t thread)
{
	char path[sizeof("/proc/2147483647/ns/net")];
	struct stat status;
	size_t i = 0;
	int handle;

	snprintf(path, sizeof(path), "/proc/%d/ns/net", thread);
	handle = open(path, O_RDONLY | O_CLOEXEC);
	if (handle < 0)
		return NULL;
	fstat(handle, &status);
	while (i < namespace_count && namespaces[i].inode != status.st_ino)
		i++;
	if (i == namespace_count) {
		namespaces = array_grow(namespaces, namespace_count++, sizeof(*namespaces));
		namespaces[i] = (struct namespace){ .inode = status.st_ino };
		read_namespace(&namespaces[i], thread, handle);
	}
	close(handle);
	return &namespaces[i];
}

const struct tcp_socket *tcp_find(pid_t thread, uint64_t inode)
{
	if (thread != current_thread)
		current = namespace_of(thread);
	current_thread = thread;
	return current ? find(current, inode) : NULL;
}

void tcp_forget(void)
{
	while (namespace_count)
		free(namespaces[--namespace_count].sockets);
	free(namespaces);
	namespaces = NULL;
	current_thread = 0;
}
