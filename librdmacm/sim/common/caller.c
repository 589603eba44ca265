// SPDX-License-Identifier: BSD-2-Clause
/* The calling end of a session, for the launcher and for simulated processes alike. */
#include "sim/common/protocol.h"

#include "common/fd.h"
#include "common/macros.h"
#include "sim/common/sockets.h"

int sim_call_on(int fd, enum sim_call call, struct sim_exchange *exchange)
{
	/* sendmsg() does not write through the pointer. */
	const union {
		const void *given;
		void *wanted;
	} payload = { exchange->request };
	const struct sim_message request = { call, payload.wanted, exchange->request_size,
					     exchange->request_fd ? *exchange->request_fd : -1 };
	struct sim_message reply = { 0, exchange->reply, exchange->reply_size, -1 };
	int ret = sim_send(fd, &request);

	if (!ret)
		ret = sim_receive(fd, &reply);
	exchange->reply_size = ret ? 0 : reply.size;
	if (exchange->reply_fd)
		*exchange->reply_fd = reply.fd;
	else if (reply.fd >= 0)
		fd_close(reply.fd);
	if (ret == -EPIPE || ret == -ECONNRESET)
		return -ENODEV;
	return ret ? ret : reply.word;
}

int sim_greet(int fd, struct sim_welcome *welcome, int *page_fd)
{
	const struct sim_hello hello = { SIM_PROTOCOL_VERSION, sizeof(struct sim_topology_page) };
	struct sim_exchange exchange = { .request = &hello,
					 .request_size = sizeof(hello),
					 .reply = welcome,
					 .reply_size = sizeof(*welcome) };
	int ret;

	exchange.reply_fd = page_fd;
	ret = sim_call_on(fd, SIM_CALL_HELLO, &exchange);
	if (!ret)
		return fd;
	fd_close(fd);
	return ret;
}

int sim_open_session(const char *fabric, struct sim_welcome *welcome, int *page_fd)
{
	const struct sim_socket_name name = sim_socket_name(fabric, SIM_CALLS_SOCKET);
	const int fd = sim_connect_to(sim_socket(SOCK_SEQPACKET), &name);

	if (fd < 0)
		return fd == -ECONNREFUSED ? -ENODEV : fd;
	return sim_greet(fd, welcome, page_fd);
}

int sim_listen_for(const char *fabric, enum sim_service service)
{
	static const char *const roles[] = { SIM_CALLS_SOCKET, SIM_ACM_SOCKET, SIM_NETLINK_SOCKET };
	const struct sim_socket_name name = sim_socket_name(fabric, roles[service]);

	return sim_listen_on(sim_socket(service == SIM_SERVICE_ACM ? SOCK_STREAM : SOCK_SEQPACKET),
			     &name);
}
