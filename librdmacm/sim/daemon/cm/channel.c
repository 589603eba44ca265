// SPDX-License-Identifier: BSD-2-Clause
#include "sim/daemon/cm/channel.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/param.h>
#include <sys/resource.h>
#include <sys/stat.h>

#include "common/clock.h"
#include "common/fd.h"
#include "sim/common/cm_protocol.h"
#include "sim/common/sockets.h"

enum {
	MAX_TOKENS = 32, /* well within a socket's buffer */
};

static struct handles channels;
static struct list accounts;

/* Also matches by pid: a process that closed its session by accident keeps its channels. */
static bool belongs_to_caller(const struct cm_account *account, const struct call *call)
{
	return account->session == call->session ||
	       (call->pid && account->pid == call->pid && account->host == call->host);
}

static struct cm_account *find_or_make_account(const struct call *call)
{
	struct cm_account *account;

	list_for_each(account, &accounts, node)
		if (belongs_to_caller(account, call))
			return account;
	account = calloc(1, sizeof(*account));
	if (account) {
		account->session = call->session;
		account->pid = call->pid;
		account->host = call->host;
		list_prepend(&accounts, &account->node);
	}
	return account;
}

void channel_renumber_account(uint32_t former, uint32_t session)
{
	struct cm_account *account;

	list_for_each(account, &accounts, node)
		if (account->session == former)
			account->session = session;
}

static void release_account(struct cm_account *account)
{
	if (--account->channels)
		return;
	list_remove(&accounts, &account->node);
	free(account);
}

static bool exceeds_its_share(const struct cm_account *account)
{
	struct rlimit limit;

	return !getrlimit(RLIMIT_NOFILE, &limit) && account->channels > limit.rlim_cur / 2;
}

/* A timestamp makes the name hard to guess, and distinct from an earlier daemon's. */
static int name_socket(int fd, const char *fabric, uint32_t number)
{
	struct sim_socket_name name;
	char role[40];

	snprintf(role, sizeof(role), SIM_CM_SOCKET "%" PRIu32 "/%" PRIx64, number,
		 (uint64_t)clock_now_ns());
	name = sim_socket_name(fabric, role);
	return bind(fd, (const struct sockaddr *)&name.addr, name.size);
}

/* Fills the socket's send buffer, because poll() never reports the kernel's device as writable. */
static int block_writing(int callers, int own)
{
	static const char filler[2048];
	const int least = 1;

	return setsockopt(callers, SOL_SOCKET, SO_SNDBUF, &least, sizeof(least)) ||
	       send(callers, filler, sizeof(filler), MSG_DONTWAIT) < 0 || shutdown(own, SHUT_RD);
}

static int connect_ends(struct cm_channel *channel, const char *fabric)
{
	int ends[2];
	int ret;

	if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends))
		return errno == EMFILE ? -ENFILE : last_error();
	channel->source.fd = ends[0];
	if (name_socket(ends[1], fabric, channel->number) || fchmod(ends[1], SIM_NODE_MODE) ||
	    block_writing(ends[1], ends[0]))
		ret = last_error();
	else
		ret = loop_add_for_hang_up(&channel->source);
	if (!ret)
		return ends[1];
	fd_close(ends[0]);
	fd_close(ends[1]);
	return ret;
}

static int add_channel(struct cm_channel *channel, const char *fabric)
{
	int ret = handles_add(&channels, channel, &channel->number);

	if (ret)
		return ret;
	ret = connect_ends(channel, fabric);
	if (ret < 0)
		handles_remove(&channels, channel->number);
	return ret;
}

int channel_open(const char *fabric, const struct call *call,
		 void (*hung_up)(struct source *source, bool hung_up))
{
	struct cm_channel *channel = malloc(sizeof(*channel));
	struct cm_account *account = channel ? find_or_make_account(call) : NULL;
	int ret = -ENOMEM;

	if (account) {
		*channel = (struct cm_channel){ .source.ready = hung_up, .account = account };
		account->channels++;
		ret = exceeds_its_share(account) ? -ENFILE : add_channel(channel, fabric);
		if (ret >= 0)
			return ret;
		release_account(account);
	}
	free(channel);
	return ret;
}

void channel_free(struct cm_channel *channel)
{
	loop_remove(&channel->source);
	handles_remove(&channels, channel->number);
	release_account(channel->account);
	free(channel);
}

int channel_find(const struct call *call, uint32_t number, struct cm_channel **found)
{
	struct cm_channel *channel = handles_find(&channels, number);

	if (!channel)
		return deny(EBADF, "the channel is closed");
	if (!belongs_to_caller(channel->account, call))
		return deny(EACCES, "a channel serves only the process that opened it");
	*found = channel;
	return 0;
}

static void send_token(struct cm_channel *channel, uint8_t most)
{
	if (channel->tokens < most &&
	    send(channel->source.fd, "", 1, MSG_DONTWAIT | MSG_NOSIGNAL) > 0)
		channel->tokens++;
}

void channel_add_event(struct cm_channel *channel, struct list_node *event)
{
	list_append(&channel->events, event);
	channel->event_count++;
	send_token(channel, MAX_TOKENS);
}

void channel_remove_event(struct cm_channel *channel, struct list_node *event)
{
	list_remove(&channel->events, event);
	/* Send a token for an event that got none, since each token wakes only one thread. */
	if (channel->event_count-- > MAX_TOKENS)
		send_token(channel, MAX_TOKENS + 1);
}

uint8_t channel_spent_tokens(struct cm_channel *channel)
{
	const uint8_t before = channel->tokens;

	channel->tokens = (uint8_t)MIN(before, MIN(channel->event_count, MAX_TOKENS));
	return before - channel->tokens;
}
