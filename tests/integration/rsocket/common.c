// SPDX-License-Identifier: BSD-2-Clause
#include "common.h"

#include <sanitizer/lsan_interface.h>
#include <stdlib.h>
#include <sys/param.h>
#include <unistd.h>

#define LONGEST_PIECE (1 << 20)

int open_socket(int family, int type)
{
	const int fd = rsocket(family, type, 0);

	require(fd >= 0, "rsocket: %s", strerror(errno));
	return fd;
}

int listen_on(union address address)
{
	const int fd = open_socket(address.sa.sa_family, SOCK_STREAM);

	assert_ok(rbind(fd, &address.sa, address_size(&address.sa)));
	assert_ok(rlisten(fd, 64));
	return fd;
}

union address local_address(int fd)
{
	union address address = { 0 };
	socklen_t size = sizeof(address);

	assert_ok(rgetsockname(fd, &address.sa, &size));
	return address;
}

struct ends connect_ends(int client, int listener)
{
	const union address address = local_address(listener);
	struct ends ends = { .client = client };

	assert_ok(rconnect(client, &address.sa, address_size(&address.sa)));
	ends.server = raccept(listener, NULL, NULL);
	require(ends.server >= 0, "raccept: %s", strerror(errno));
	return ends;
}

struct ends open_ends(void)
{
	const int listener = listen_on(fabric_address(FIRST_DEVICE, AF_INET));
	const struct ends ends = connect_ends(open_socket(AF_INET, SOCK_STREAM), listener);

	assert_ok(rclose(listener));
	return ends;
}

union address port_address(enum fabric_device device)
{
	union address address;

	if (!fabric_has(FABRIC_INFINIBAND))
		return fabric_address(device, AF_INET);
	address = fabric_address(device, AF_IB);
	address.sib.sib_sid = htobe64(RDMA_IB_IP_PS_TCP);
	address.sib.sib_sid_mask = htobe64(RDMA_IB_IP_PS_MASK);
	return address;
}

int open_on_port(enum fabric_device device)
{
	const union address address = port_address(device);
	const int fd = open_socket(address.sa.sa_family, SOCK_STREAM);

	assert_ok(rbind(fd, &address.sa, address_size(&address.sa)));
	return fd;
}

struct ends open_across_link(void)
{
	const int listener = listen_on(port_address(OTHER_DEVICE));
	const struct ends ends = connect_ends(open_on_port(FIRST_DEVICE), listener);

	assert_ends_work(ends);
	assert_ok(rclose(listener));
	return ends;
}

void close_ends(struct ends ends)
{
	assert_ok(rclose(ends.client));
	assert_ok(rclose(ends.server));
}

void set_number(int fd, int level, int name, int value)
{
	assert_ok(rsetsockopt(fd, level, name, &value, sizeof(value)));
}

int get_number(int fd, int level, int name)
{
	socklen_t size = sizeof(int);
	int value;

	assert_ok(rgetsockopt(fd, level, name, &value, &size));
	return value;
}

short await_events(int fd, short events)
{
	struct pollfd request = { fd, events, 0 };

	require(rpoll(&request, 1, WAIT_LIMIT_MS) == 1, "events %#x never came", events);
	return request.revents;
}

/*
 * Fills whole words, since bytes are slow under emulation. No two words of a stream are the same.
 */
void fill_pattern(uint8_t *bytes, size_t size, uint64_t position)
{
	for (size_t done = 0; done < size;) {
		const uint64_t word = ((position + done) / 8 + 1) * 0x9e3779b97f4a7c15;
		const size_t skip = (position + done) % 8;
		const size_t piece = MIN(8 - skip, size - done);

		if (piece == 8)
			memcpy(bytes + done, &word, 8);
		else
			memcpy(bytes + done, (const uint8_t *)&word + skip, piece);
		done += piece;
	}
}

void send_pattern(int fd, uint64_t position, uint64_t size, size_t piece)
{
	uint8_t *bytes = malloc(piece);

	for (const uint64_t end = position + size; position < end; position += piece) {
		piece = MIN(piece, end - position);
		fill_pattern(bytes, piece, position);
		require(rsend(fd, bytes, piece, 0) == (ssize_t)piece, "rsend: %s", strerror(errno));
	}
	free(bytes);
}

void expect_pattern(int fd, uint64_t position, uint64_t size)
{
	const size_t room = MIN(size, LONGEST_PIECE);
	uint8_t *bytes = malloc(2 * room + 1);

	for (const uint64_t end = position + size; position < end;) {
		const ssize_t got = rrecv(fd, bytes, MIN(room, end - position), 0);

		require(got > 0, "rrecv gave %zd at %lu: %s", got, position, strerror(errno));
		fill_pattern(bytes + room, got, position);
		require(memcmp(bytes, bytes + room, got) == 0, "wrong data after %lu", position);
		position += got;
	}
	free(bytes);
}

struct transfer {
	int fd;
	uint64_t size;
	size_t piece;
};

static int send_transfer(void *argument)
{
	const struct transfer *transfer = argument;

	send_pattern(transfer->fd, 0, transfer->size, transfer->piece);
	return 0;
}

void assert_pattern_passes(int from, int to, uint64_t size, size_t piece)
{
	struct transfer transfer = { from, size, piece };
	struct background job;

	background_start(&job, send_transfer, &transfer);
	expect_pattern(to, 0, size);
	assert_ok(background_finish(&job));
}

void assert_ends_work(struct ends ends)
{
	send_pattern(ends.client, 0, 1000, 1000);
	expect_pattern(ends.server, 0, 1000);
	send_pattern(ends.server, 0, 1000, 1000);
	expect_pattern(ends.client, 0, 1000);
}

static bool is_server;

/* A server may end with its sockets open. */
/* NOLINTNEXTLINE(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp) */
int __lsan_is_turned_off(void)
{
	return is_server;
}

union address start_server(union address address, void (*serve)(int fd), pid_t *process)
{
	int report[2];

	assert_ok(pipe(report));
	*process = fork();
	if (*process == 0) {
		const int listener = listen_on(address);

		is_server = true;
		address = local_address(listener);
		require(write(report[1], &address, sizeof(address)) > 0, "cannot report");
		serve(raccept(listener, NULL, NULL));
		_exit(EXIT_SUCCESS);
	}
	assert_ok(close(report[1]));
	require(read(report[0], &address, sizeof(address)) > 0, "the server did not start");
	assert_ok(close(report[0]));
	return address;
}

int connect_to(union address address)
{
	const int fd = open_socket(address.sa.sa_family, SOCK_STREAM);

	assert_ok(rconnect(fd, &address.sa, address_size(&address.sa)));
	return fd;
}

static struct verb_counts counts;
static struct ibv_context_ops driver;
static atomic_bool swallowing;
static void (*_Atomic after_poll)(void);

static int count_poll(struct ibv_cq *cq, int room, struct ibv_wc *completions)
{
	const int count = driver.poll_cq(cq, room, completions);

	counts.polls++;
	for (int i = 0; i < count; i++)
		counts.arrivals += completions[i].opcode == IBV_WC_RECV;
	if (after_poll)
		after_poll();
	return count;
}

static int count_send(struct ibv_qp *qp, struct ibv_send_wr *request, struct ibv_send_wr **refused)
{
	counts.sends++;
	return swallowing ? 0 : driver.post_send(qp, request, refused);
}

const struct verb_counts *count_verbs(void)
{
	struct rdma_cm_id *id = open_on_device(RDMA_PS_TCP);
	struct ibv_context_ops *ops = &id->verbs->ops;

	if (ops->poll_cq != count_poll) {
		driver = *ops;
		ops->poll_cq = count_poll;
		ops->post_send = count_send;
	}
	close_id(id);
	return &counts;
}

void run_at_each_poll(void (*function)(void))
{
	count_verbs();
	after_poll = function;
}

void swallow_sends(void)
{
	count_verbs();
	swallowing = true;
}

int receive_one_byte(void *fd)
{
	return (int)rrecv(*(int *)fd, &(char){ 0 }, 1, 0);
}
