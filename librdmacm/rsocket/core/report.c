// SPDX-License-Identifier: BSD-2-Clause
/* The socket's record for rdma_stat. */
#include <stdio.h>
#include <string.h>

#include "common/stat.h"
#include "rsocket/core/socket.h"

/* After a shortage, a socket tries for a record again whenever its state changes. */
static void provide_record(struct rsock *sock)
{
	struct stat_record *record;

	if (sock->record != &sock->unpublished)
		return;
	record = stat_acquire(sock->type == SOCK_STREAM ? STAT_STREAM : STAT_DGRAM, 0);
	if (!record)
		return;
	memcpy(&record->sent, &sock->unpublished.sent,
	       sizeof(*record) - offsetof(struct stat_record, sent));
	sock->record = record;
}

static bool is_same_address(const union sockaddr_any *a, const union sockaddr_any *b)
{
	return !memcmp((const char *)a, (const char *)b, sizeof(*a));
}

void rsock_report_identity(struct rsock *sock, enum stat_state state,
			   const struct ibv_context *verbs, const char *reason)
{
	struct stat_identity *identity = &sock->record->identity;

	if (identity->state == state && sock->reported_verbs == verbs &&
	    sock->reported_reason == reason && is_same_address(&identity->local, &sock->local) &&
	    is_same_address(&identity->peer, &sock->peer))
		return;
	provide_record(sock);
	identity = &sock->record->identity;
	stat_begin(sock->record);
	identity->state = (uint8_t)state;
	identity->is_on_rdma = !reason;
	memcpy(&identity->local, &sock->local, sizeof(sock->local));
	memcpy(&identity->peer, &sock->peer, sizeof(sock->peer));
	snprintf(identity->device, sizeof(identity->device), "%s",
		 verbs ? verbs->device->name : "");
	snprintf(identity->reason, sizeof(identity->reason), "%s", reason ? reason : "");
	stat_end(sock->record);
	sock->reported_verbs = verbs;
	sock->reported_reason = reason;
}

void rsock_release_record(struct rsock *sock)
{
	if (sock->record != &sock->unpublished)
		stat_release(sock->record);
	sock->record = &sock->unpublished;
}
