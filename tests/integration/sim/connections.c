// SPDX-License-Identifier: BSD-2-Clause
/*
 * usage: connections verbs|processes|rsockets ADDRESS
 *
 * For each number on standard input, makes that many connections to a forked server, one after
 * another, and then prints the total. Each carries one checked message of MESSAGE_SIZE bytes from
 * the client. With `processes`, each connection has a new client, which ends by SIGKILL.
 */
#include <arpa/inet.h>
#include <err.h>
#include <rdma/rdma_verbs.h>
#include <rdma/rsocket.h>
#include <signal.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#define SERVICE "7471"

enum {
	MESSAGE_SIZE = 5000
};

static const char *address;
static unsigned char message[MESSAGE_SIZE];

#define require(condition) ((condition) ? (void)0 : err(EXIT_FAILURE, "%s", #condition))

static void check_message(unsigned long number)
{
	for (size_t i = 0; i < sizeof(message); i++)
		require(message[i] == (unsigned char)number);
}

static struct rdma_cm_id *open_endpoint(int flags)
{
	const struct rdma_addrinfo hints = { .ai_flags = flags, .ai_port_space = RDMA_PS_TCP };
	struct ibv_qp_init_attr attr = { .cap = { 1, 1, 1, 1, 0 }, .sq_sig_all = 1 };
	struct rdma_addrinfo *info;
	struct rdma_cm_id *id;

	require(!rdma_getaddrinfo(address, SERVICE, &hints, &info));
	require(!rdma_create_ep(&id, info, NULL, &attr));
	rdma_freeaddrinfo(info);
	return id;
}

static void close_endpoint(struct rdma_cm_id *id, struct ibv_mr *mr)
{
	rdma_disconnect(id);
	require(!rdma_dereg_mr(mr));
	rdma_destroy_ep(id);
}

static _Noreturn void serve_verbs(int ready)
{
	struct rdma_cm_id *listener = open_endpoint(RAI_PASSIVE);

	require(!rdma_listen(listener, 8) && !close(ready));
	for (unsigned long number = 0;; number++) {
		struct rdma_cm_id *id;
		struct ibv_mr *mr;
		struct ibv_wc wc;

		require(!rdma_get_request(listener, &id));
		mr = rdma_reg_msgs(id, message, sizeof(message));
		require(mr && !rdma_post_recv(id, NULL, message, sizeof(message), mr));
		require(!rdma_accept(id, NULL));
		require(rdma_get_recv_comp(id, &wc) == 1 && wc.status == IBV_WC_SUCCESS);
		check_message(number);
		close_endpoint(id, mr);
	}
}

static void connect_verbs(bool dies)
{
	struct rdma_cm_id *id = open_endpoint(0);
	struct ibv_mr *mr = rdma_reg_msgs(id, message, sizeof(message));
	struct ibv_wc wc;

	require(mr && !rdma_connect(id, NULL));
	require(!rdma_post_send(id, NULL, message, sizeof(message), mr, 0));
	require(rdma_get_send_comp(id, &wc) == 1 && wc.status == IBV_WC_SUCCESS);
	if (dies)
		raise(SIGKILL);
	close_endpoint(id, mr);
}

static void connect_in_child(void)
{
	const pid_t child = fork();
	int status;

	if (!child)
		connect_verbs(true);
	require(waitpid(child, &status, 0) == child && WIFSIGNALED(status) &&
		WTERMSIG(status) == SIGKILL);
}

static int open_rsocket(int (*attach)(int, const struct sockaddr *, socklen_t))
{
	const struct sockaddr_in addr = { .sin_family = AF_INET,
					  .sin_port = htons((uint16_t)strtoul(SERVICE, NULL, 10)),
					  .sin_addr.s_addr = inet_addr(address) };
	const int fd = rsocket(AF_INET, SOCK_STREAM, 0);

	require(fd >= 0 && !attach(fd, (const struct sockaddr *)&addr, sizeof(addr)));
	return fd;
}

static _Noreturn void serve_rsockets(int ready)
{
	const int listener = open_rsocket(rbind);

	require(!rlisten(listener, 8) && !close(ready));
	for (unsigned long number = 0;; number++) {
		const int fd = raccept(listener, NULL, NULL);

		require(rrecv(fd, message, sizeof(message), MSG_WAITALL) == sizeof(message));
		check_message(number);
		require(!rclose(fd));
	}
}

static void connect_rsocket(void)
{
	const int fd = open_rsocket(rconnect);

	require(rsend(fd, message, sizeof(message), 0) == sizeof(message));
	require(!rrecv(fd, message, 1, 0) && !rclose(fd));
}

int main(int argc, char **argv)
{
	unsigned long total = 0;
	bool uses_rsockets;
	char line[32];
	int ready[2];
	pid_t server;

	require(argc == 3 && !pipe(ready));
	uses_rsockets = !strcmp(argv[1], "rsockets");
	address = argv[2];
	server = fork();
	if (!server) {
		prctl(PR_SET_PDEATHSIG, SIGKILL);
		(uses_rsockets ? serve_rsockets : serve_verbs)(ready[1]);
	}
	require(server > 0 && !close(ready[1]) && !read(ready[0], line, 1));
	while (fgets(line, sizeof(line), stdin)) {
		for (unsigned long left = strtoul(line, NULL, 10); left; left--) {
			memset(message, (unsigned char)total++, sizeof(message));
			if (uses_rsockets)
				connect_rsocket();
			else if (!strcmp(argv[1], "processes"))
				connect_in_child();
			else
				connect_verbs(false);
		}
		require(printf("%lu\n", total) > 0 && !fflush(stdout));
	}
	return waitpid(server, NULL, WNOHANG) ? EXIT_FAILURE : EXIT_SUCCESS;
}
