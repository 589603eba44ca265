// SPDX-License-Identifier: BSD-2-Clause
#include "preload/tcp/report.h"

#include <stdio.h>
#include <string.h>

#include "common/preload_hooks.h"
#include "common/stat.h"
#include "common/trace.h"
#include "preload/base/caller.h"
#include "preload/base/real.h"
#include "preload/tcp/kernel.h"

struct stat_table *rspreload_stat_table(void)
{
	return stat_own_table();
}

static void copy_shared_counts(struct tcp_socket *sock)
{
	const struct shared_state *state = sock->shared.state;
	struct stat_record *record = sock->record;

	sock->moves_reported = state->moves_ended;
	if (!record)
		return;
	record->sent = state->sent_by_rdma;
	record->received = state->received_by_rdma;
	record->tokens_sent = (uint64_t)state->tokens_sent * sizeof(struct move_token);
	record->tokens_received = (uint64_t)state->tokens_received * sizeof(struct move_token);
}

static struct stat_record *provide_record(struct tcp_socket *sock, int fd)
{
	if (fd < 0 || process_is_sandboxed || is_vfork_child())
		return sock->record;
	if (sock->record)
		stat_reopen();
	else
		sock->record = stat_acquire(STAT_TCP, kernel_inode(fd));
	if (!sock->move || !sock->move->has_moved)
		copy_shared_counts(sock);
	return sock->record;
}

void report_tcp(struct tcp_socket *sock, int fd, const char *reason, int ret)
{
	struct stat_record *record = provide_record(sock, fd);

	if (!record)
		return;
	stat_begin(record);
	record->identity.is_on_rdma = false;
	record->identity.device[0] = '\0';
	snprintf(record->identity.reason, sizeof(record->identity.reason), "%s%s%s", reason,
		 ret ? ": " : "", ret ? trace_result(ret) : "");
	stat_end(record);
}

void report_move_done(const struct move *move)
{
	struct stat_record *record = provide_record(move->sock, move->fd);

	stat_count(STAT_MOVES);
	copy_shared_counts(move->sock);
	if (!record)
		return;
	stat_begin(record);
	record->identity.is_on_rdma = true;
	record->identity.reason[0] = '\0';
	memcpy(record->identity.device, move->rings.pd->context->device->name,
	       sizeof(record->identity.device));
	stat_end(record);
	record->pinned = rings_pinned(&move->rings);
}

static void copy_addresses(struct stat_identity *identity, int fd)
{
	socklen_t size = sizeof(identity->local);

	REAL(getsockname)(fd, &identity->local.sa, &size);
	/* Unlike getpeername(), this works after a reset. It takes only the exact size. */
	REAL(getsockopt)(fd, SOL_SOCKET, SO_PEERNAME, &identity->peer, &size);
}

void report_reset(struct tcp_socket *sock, int fd, const char *reason)
{
	stat_count(STAT_RESET);
	report_tcp(sock, fd, reason, 0);
	if (!sock->record)
		return;
	stat_begin(sock->record);
	sock->record->identity.state = STAT_CLOSE;
	copy_addresses(&sock->record->identity, fd);
	stat_end(sock->record);
}

void report_foreign_moves(struct tcp_socket *sock, int fd)
{
	report_tcp(sock, fd,
		   sock->shared.state->stays_on_tcp
			   ? "it has to stay on TCP, for what a process that shares it has done"
			   : "another process has had it on RDMA, and it is not busy here",
		   0);
}

/* A return sends the unread bytes again by TCP, so only those that were read count as RDMA's. */
void report_counts(const struct move *move)
{
	const struct shared_state *state = move->sock->shared.state;
	struct stat_record *record = move->sock->record;
	const struct rings *rings = &move->rings;

	if (!record || !move->has_moved || move->phase == ENDED)
		return;
	record->sent = state->sent_by_rdma + rings->acked - move->resent;
	record->received = state->received_by_rdma + rings->consumed;
	record->send_queue = rings->written - rings->acked;
	record->receive_queue = move_unread(move);
	record->counted_at = clock_now_ns();
}

void report_move_ended(const struct move *move)
{
	struct shared_state *state = move->sock->shared.state;
	struct stat_record *record = move->sock->record;

	if (move->has_moved) {
		state->sent_by_rdma += move->rings.acked - move->resent;
		state->received_by_rdma += move->rings.consumed;
		state->moves_ended++;
	}
	copy_shared_counts(move->sock);
	if (!record)
		return;
	record->send_queue = record->receive_queue = record->pinned = 0;
	record->counted_at = 0;
}

void report_token(struct tcp_socket *sock, enum direction direction)
{
	if (direction == OUTPUT)
		sock->shared.state->tokens_sent++;
	else
		sock->shared.state->tokens_received++;
	copy_shared_counts(sock);
}
