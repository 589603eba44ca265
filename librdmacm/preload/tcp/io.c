// SPDX-License-Identifier: BSD-2-Clause
#include "preload/tcp/io.h"

#include <sys/param.h>

#include "common/clock.h"
#include "preload/base/policy.h"
#include "preload/base/real.h"
#include "preload/tcp/counts.h"
#include "preload/tcp/tracking.h"
#include "preload/tcp/transfer.h"

enum {
	/* A move can begin only between two sends, so a long send is split into pieces. */
	LONGEST_PIECE = 256 * 1024
};

/* Describes the cursor's next bytes, up to `most`, as iovecs. `single` holds a partial iovec. */
static struct msghdr piece_of(const struct cursor *cursor, struct iovec *single, size_t most,
			      size_t *size)
{
	const struct iovec *iov = cursor->iov;
	size_t offset = cursor->offset;
	struct msghdr piece = { .msg_iov = single, .msg_iovlen = 1 };

	for (; offset == iov->iov_len; offset = 0)
		iov++;
	*size = MIN(iov->iov_len - offset, most);
	*single = (struct iovec){ (void *)((uintptr_t)iov->iov_base + offset), *size };
	if (*size < iov->iov_len)
		return piece;
	piece.msg_iov = (struct iovec *)(uintptr_t)iov;
	while (*size < cursor->left && *size + iov[piece.msg_iovlen].iov_len <= most)
		*size += iov[piece.msg_iovlen++].iov_len;
	return piece;
}

/* Returns and clears the error that a wrapper took from the kernel earlier, or returns 0. */
static int take_error(const struct tcp_socket *sock)
{
	atomic_int *error = &sock->shared.state->error;

	return *error ? -atomic_exchange(error, 0) : 0;
}

void tcp_defer_error(struct tcp_socket *sock, int ret)
{
	if (is_connection_error(ret))
		sock->shared.state->error = -ret;
}

/*
 * True if a blocking system call would have the time-out and the restart behaviour that the
 * program's whole call needs.
 */
static bool kernel_can_wait(struct transfer *transfer)
{
	return !transfer->done && !transfer_is_interrupted(transfer) &&
	       (!transfer->waiting_since || transfer_deadline(transfer) == NEVER);
}

static ssize_t poll_kernel(struct transfer *transfer)
{
	struct pollfd request = { transfer->call->fd,
				  transfer->direction == INPUT ? POLLIN : POLLOUT, 0 };
	const struct timespec left = clock_timespec(clock_ns_until(transfer_deadline(transfer)));
	int ready;

	if (!left.tv_sec && !left.tv_nsec)
		return -EAGAIN;
	if (transfer_is_interrupted(transfer))
		return -EINTR;
	ready = REAL(ppoll)(&request, 1, &left, NULL);
	return ready ? negative_errno(ready) : -EAGAIN;
}

/*
 * A peek obeys O_NONBLOCK, SO_RCVTIMEO and SA_RESTART as a receive does, but cannot consume the
 * token.
 */
static ssize_t peek_kernel(struct transfer *transfer)
{
	struct tcp_call *call = transfer->call;
	ssize_t ret;
	char byte;

	if (!transfer->waiting_since)
		transfer->waiting_since = clock_now_ns();
	ret = negative_errno(REAL(recv)(call->fd, &byte, 1, MSG_PEEK));
	if (ret == -EAGAIN && REAL(fcntl)(call->fd, F_GETFL) & O_NONBLOCK)
		call->sock->seems_nonblocking = true;
	return ret;
}

static ssize_t sleep_for_input(struct transfer *transfer)
{
	struct tcp_call *call = transfer->call;
	ssize_t ret;

	if (!tcp_call_enter_kernel(call, INPUT, &call->sock->shared.state->sleepers))
		return TRY_AGAIN;
	ret = kernel_can_wait(transfer) ? peek_kernel(transfer) : poll_kernel(transfer);
	tcp_call_leave_kernel(call);
	return ret < 0 ? ret : TRY_AGAIN;
}

/* A read that reaches the peer's pause diverts the input, before any later byte is delivered. */
static size_t before_pause(const struct tcp_socket *sock)
{
	const uint64_t limit = sock->input_limit;
	const uint64_t received = sock->shared.state->received.bytes;

	return limit > received ? (size_t)MIN(limit - received, SSIZE_MAX) : SSIZE_MAX;
}

static ssize_t receive_from_kernel(struct transfer *transfer)
{
	struct tcp_call *call = transfer->call;
	struct tcp_socket *sock = call->sock;
	const int whole_peek = MSG_PEEK | MSG_WAITALL;
	const size_t most = transfer->flags & MSG_PEEK ? SSIZE_MAX : before_pause(sock);
	const bool sleeps_apart = !(transfer->flags & MSG_DONTWAIT) && !sock->seems_nonblocking &&
				  (transfer->flags & whole_peek) != whole_peek;
	const int flags = transfer->flags | (sleeps_apart ? MSG_DONTWAIT : 0);
	struct iovec single;
	size_t size;
	struct msghdr piece = piece_of(&transfer->cursor, &single, most, &size);
	const ssize_t ret = negative_errno(
		piece.msg_iovlen == 1 ? REAL(recv)(call->fd, single.iov_base, size, flags)
				      : REAL(recvmsg)(call->fd, &piece, flags));

	if (ret > 0 && !(flags & MSG_PEEK))
		stream_count_add(&sock->shared.state->received, &transfer->cursor, (size_t)ret);
	tcp_call_leave_kernel(call);
	if (ret == -EAGAIN && sleeps_apart)
		return sleep_for_input(transfer);
	if (ret == -ENOTCONN && sock->shared.state->error)
		return take_error(sock);
	return ret ? ret : take_error(sock);
}

/* Another thread or a signal handler may have closed the descriptor while this call slept. */
static bool is_still_open(const struct tcp_call *call)
{
	return object_is_at(&call->sock->object, call->fd);
}

static ssize_t receive_some(struct transfer *transfer)
{
	struct tcp_call *call = transfer->call;

	if (!is_still_open(call))
		return -EBADF;
	if (tcp_call_enter_kernel(call, INPUT, &call->sock->shared.state->readers))
		return receive_from_kernel(transfer);
	return ring_receive(transfer);
}

static ssize_t finish(const struct transfer *transfer, ssize_t ret)
{
	if (transfer->done && ret < 0)
		tcp_defer_error(transfer->call->sock, (int)ret);
	if (transfer->done)
		return (ssize_t)transfer->done;
	if (ret != -ENOTSOCK)
		return ret;
	/* The descriptor was closed without libc, and its number now belongs to another file. */
	object_set(transfer->call->fd, NULL);
	return BY_KERNEL;
}

ssize_t tcp_receive(struct tcp_call *call, struct msghdr *message, int flags)
{
	const bool wants_all = (flags & (MSG_WAITALL | MSG_PEEK)) == MSG_WAITALL;
	struct transfer transfer = { .call = call, .direction = INPUT, .flags = flags };
	ssize_t ret;

	/* The kernel handles invalid requests, urgent data and the error queue. */
	if (!message || flags & (MSG_OOB | MSG_ERRQUEUE) ||
	    cursor_start(&transfer.cursor, message->msg_iov, message->msg_iovlen,
			 flags & MSG_TRUNC))
		return BY_KERNEL;
	if (!transfer.cursor.left) {
		tcp_return(call->sock, call->fd, "the program receives 0 bytes");
		return BY_KERNEL;
	}
	if (!call->sock->is_read_through_libc)
		call->sock->is_read_through_libc = true;
	tcp_note_use(call->sock);
	do {
		ret = receive_some(&transfer);
		if (ret > 0 && !(flags & MSG_PEEK))
			tcp_note_traffic(call->sock, call->fd, (size_t)ret);
		transfer.done += ret > 0 ? (size_t)ret : 0;
	} while (ret == TRY_AGAIN || (ret > 0 && wants_all && transfer.cursor.left));
	ret = finish(&transfer, ret);
	if (ret >= 0) {
		message->msg_namelen = message->msg_name ? 0 : message->msg_namelen;
		message->msg_controllen = 0;
		message->msg_flags = flags & MSG_CMSG_CLOEXEC;
	}
	return ret;
}

static ssize_t send_to_kernel(struct transfer *transfer, bool *is_short)
{
	struct tcp_call *call = transfer->call;
	const bool sleeps_apart = !kernel_can_wait(transfer);
	const int flags = transfer->flags | (transfer->done ? MSG_NOSIGNAL : 0) |
			  (sleeps_apart ? MSG_DONTWAIT : 0);
	struct iovec single;
	size_t size;
	const struct msghdr piece = piece_of(&transfer->cursor, &single, LONGEST_PIECE, &size);
	ssize_t ret = take_error(call->sock);

	if (size < transfer->cursor.left && !transfer->waiting_since)
		transfer->waiting_since = clock_now_ns();
	if (!ret)
		ret = negative_errno(piece.msg_iovlen == 1
					     ? REAL(send)(call->fd, single.iov_base, size, flags)
					     : REAL(sendmsg)(call->fd, &piece, flags));
	if (ret > 0)
		stream_count_add(&call->sock->shared.state->sent, &transfer->cursor, (size_t)ret);
	tcp_call_leave_kernel(call);
	*is_short = !sleeps_apart && ret != (ssize_t)size;
	if (ret != -EAGAIN || !sleeps_apart)
		return ret;
	ret = poll_kernel(transfer);
	return ret < 0 ? ret : TRY_AGAIN;
}

static ssize_t send_some(struct transfer *transfer, bool *is_short)
{
	struct tcp_call *call = transfer->call;

	if (!is_still_open(call))
		return -EBADF;
	if (tcp_call_enter_kernel(call, OUTPUT, &call->sock->shared.state->writers))
		return send_to_kernel(transfer, is_short);
	return ring_send(transfer);
}

/* With a threshold of 0, the first send waits for the move. */
static void prepare_to_send(struct tcp_call *call)
{
	tcp_note_use(call->sock);
	if (policy_get()->after_bytes)
		return;
	tcp_note_traffic(call->sock, call->fd, 0);
	ring_await_setup(call->sock);
}

ssize_t tcp_send(struct tcp_call *call, const struct msghdr *message, int flags)
{
	struct transfer transfer = { .call = call, .direction = OUTPUT, .flags = flags };
	bool is_short = false;
	ssize_t ret;

	if (!message)
		return BY_KERNEL;
	if (flags & (MSG_OOB | MSG_FASTOPEN) || message->msg_controllen) {
		tcp_socket_keep_on_tcp(call->sock, call->fd,
				       flags & MSG_OOB ? "the program sends urgent data"
						       : "a send needs the kernel's TCP");
		return BY_KERNEL;
	}
	if (cursor_start(&transfer.cursor, message->msg_iov, message->msg_iovlen, false) ||
	    !transfer.cursor.left)
		return BY_KERNEL;
	prepare_to_send(call);
	do {
		ret = send_some(&transfer, &is_short);
		if (ret > 0)
			tcp_note_traffic(call->sock, call->fd, (size_t)ret);
		transfer.done += ret > 0 ? (size_t)ret : 0;
	} while (ret == TRY_AGAIN || (ret > 0 && !is_short && transfer.cursor.left));
	return finish(&transfer, ret);
}

ssize_t tcp_send_file(struct tcp_call *call, int file, off64_t *position, size_t *size)
{
	struct shared_state *state = call->sock->shared.state;
	ssize_t ret;

	prepare_to_send(call);
	/* The digest needs the stream's first bytes, which sendfile() would not show us. */
	if (state->sent.bytes < FIRST_BYTES ||
	    !tcp_call_enter_kernel(call, OUTPUT, &state->writers))
		return BY_KERNEL;
	*size = MIN(*size, LONGEST_PIECE);
	ret = take_error(call->sock);
	if (!ret)
		ret = negative_errno(REAL(sendfile64)(call->fd, file, position, *size));
	state->sent.bytes += ret > 0 ? (uint64_t)ret : 0;
	tcp_call_leave_kernel(call);
	if (ret > 0)
		tcp_note_traffic(call->sock, call->fd, (size_t)ret);
	return ret;
}

ssize_t tcp_count_unread(struct tcp_call *call)
{
	ssize_t ret = TRY_AGAIN;
	int unread = 0;

	while (ret == TRY_AGAIN) {
		if (!tcp_call_enter_kernel(call, INPUT, &call->sock->shared.state->readers)) {
			ret = ring_count_unread(call->sock);
			continue;
		}
		ret = REAL(ioctl)(call->fd, FIONREAD, &unread) ? last_error() : unread;
		tcp_call_leave_kernel(call);
	}
	return ret;
}
