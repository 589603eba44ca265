// SPDX-License-Identifier: BSD-2-Clause
#include "preload/tcp/report.h"

#include <stdio.h>
#include <string.h>

#include "common/preload_hooks.h"
#include "common/stat.h"
#include "common/trace.h"
#include "preload/base/caller.h"
#include "preload/tcp/kernel.h"

struct stat_table *rspreload_stat_table(void)
{
	return stat_own_table();
}

static struct stat_record *provide_record(struct tcp_socket *sock, int fd)
{
	if (!sock->record && fd >= 0 && !is_vfork_child())
		sock->record = stat_acquire(STAT_TCP, kernel_inode(fd));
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

/* A return sends the unread bytes again by TCP, so only those that were read count as RDMA's. */
void report_counts(const struct move *move)
{
	struct stat_record *record = move->sock->record;
	const struct rings *rings = &move->rings;

	if (!record || !move->has_moved || move->phase == ENDED)
		return;
	record->sent = move->sock->sent_by_rdma + rings->acked - move->resent;
	record->received = move->sock->received_by_rdma + rings->consumed;
	record->send_queue = rings->written - rings->acked;
	record->receive_queue = move_unread(move);
}

void report_move_ended(const struct move *move)
{
	struct tcp_socket *sock = move->sock;

	report_counts(move);
	if (move->has_moved) {
		sock->sent_by_rdma += move->rings.acked - move->resent;
		sock->received_by_rdma += move->rings.consumed;
	}
	if (sock->record)
		sock->record->send_queue = sock->record->receive_queue = sock->record->pinned = 0;
}

void report_token(struct tcp_socket *sock, enum direction direction)
{
	if (sock->record && direction == OUTPUT)
		sock->record->tokens_sent += sizeof(struct move_token);
	else if (sock->record)
		sock->record->tokens_received += sizeof(struct move_token);
}
