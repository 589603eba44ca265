// SPDX-License-Identifier: BSD-2-Clause
/* Each call that moves data, repeated to the end: TCP does not determine how much one call moves.
 */
#include <fcntl.h>
#include <poll.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/param.h>
#include <sys/sendfile.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <unistd.h>

#include "endpoint.h"
#include "pattern.h"

struct message {
	struct iovec pieces[3];
	struct mmsghdr header;
};

static void split(struct message *message, char *bytes, size_t size)
{
	*message = (struct message){
		.pieces = { { bytes, size / 3 },
			    { NULL, 0 },
			    { bytes + size / 3, size - size / 3 } },
		.header.msg_hdr = { .msg_iov = message->pieces, .msg_iovlen = 3 },
	};
}

static ssize_t send_by_file(int fd, const char *bytes, size_t size)
{
	const int file = memfd_create("piece", MFD_CLOEXEC);
	const ssize_t sent = pwrite(file, bytes, size, 0) < 0 ? -1 : sendfile(fd, file, NULL, size);

	close(file);
	return sent;
}

static ssize_t splice_through_pipe(int fd, char *bytes, size_t size, bool sends)
{
	ssize_t done;
	int ends[2];

	if (pipe2(ends, O_CLOEXEC | O_NONBLOCK))
		return -1;
	if (sends) {
		done = write(ends[1], bytes, size);
		done = done < 0 ? done : splice(ends[0], NULL, fd, NULL, (size_t)done, 0);
	} else {
		done = splice(fd, NULL, ends[1], NULL, size, 0);
		done = done <= 0 ? done : read(ends[0], bytes, (size_t)done);
	}
	close(ends[0]);
	close(ends[1]);
	return done;
}

static ssize_t use_stream(int fd, char *bytes, size_t size, bool sends)
{
	FILE *stream = fdopen(dup(fd), sends ? "w" : "r");
	size_t done;

	if (!stream)
		return -1;
	/* A buffer would take bytes that later calls expect. */
	if (!sends)
		setvbuf(stream, NULL, _IONBF, 0);
	done = sends ? fwrite(bytes, 1, size, stream) : fread(bytes, 1, size, stream);
	return fclose(stream) ? -1 : (ssize_t)done;
}

static ssize_t send_by_stdout(int fd, const char *bytes, size_t size)
{
	const int saved = dup(STDOUT_FILENO);
	ssize_t sent = -1;

	if (dup2(fd, STDOUT_FILENO) >= 0 && fwrite(bytes, 1, size, stdout) == size &&
	    !fflush(stdout))
		sent = (ssize_t)size;
	dup2(saved, STDOUT_FILENO);
	close(saved);
	return sent;
}

static ssize_t send_some(int fd, enum send_call call, char *bytes, size_t size)
{
	struct message message;

	split(&message, bytes, size);
	switch (call) {
	case SEND_WRITE:
		return write(fd, bytes, size);
	case SEND_WRITEV:
		return writev(fd, message.pieces, 3);
	case SEND_SEND:
		return send(fd, bytes, size, MSG_NOSIGNAL);
	case SEND_DONTWAIT:
		return sendto(fd, bytes, size, MSG_DONTWAIT, NULL, 0);
	case SEND_SENDMSG:
		return sendmsg(fd, &message.header.msg_hdr, 0);
	case SEND_SENDMMSG:
		return sendmmsg(fd, &message.header, 1, 0) < 0 ? -1
							       : (ssize_t)message.header.msg_len;
	case SEND_SENDFILE:
		return send_by_file(fd, bytes, size);
	case SEND_SPLICE:
		return splice_through_pipe(fd, bytes, size, true);
	case SEND_FWRITE:
		return use_stream(fd, bytes, size, true);
	case SEND_DPRINTF:
		return dprintf(fd, "%.*s", (int)size, bytes);
	case SEND_STDOUT:
		return send_by_stdout(fd, bytes, size);
	default:
		return syscall(SYS_write, fd, bytes, size);
	}
}

/* Reads what it has peeked at. If the two differ, a NUL spoils the result. */
static ssize_t peek_and_read(int fd, char *bytes, size_t size)
{
	static char peeked[PATTERN_PERIOD];
	const ssize_t seen = recv(fd, peeked, size, MSG_PEEK);
	ssize_t got;

	if (seen <= 0)
		return seen;
	got = recv(fd, bytes, (size_t)seen, MSG_DONTWAIT);
	for (ssize_t i = 0; i < seen; i++) {
		if (i >= got || bytes[i] != peeked[i])
			bytes[i] = '\0';
	}
	return seen;
}

static ssize_t receive_some(int fd, enum receive_call call, char *bytes, size_t size)
{
	struct message message;

	split(&message, bytes, size);
	switch (call) {
	case RECEIVE_READ:
		return read(fd, bytes, size);
	case RECEIVE_READV:
		return readv(fd, message.pieces, 3);
	case RECEIVE_RECV:
		return recvfrom(fd, bytes, size, 0, NULL, NULL);
	case RECEIVE_WAITALL:
		return recv(fd, bytes, size, MSG_WAITALL);
	case RECEIVE_DONTWAIT:
		return recv(fd, bytes, size, MSG_DONTWAIT);
	case RECEIVE_PEEK:
		return peek_and_read(fd, bytes, size);
	case RECEIVE_RECVMSG:
		return recvmsg(fd, &message.header.msg_hdr, 0);
	case RECEIVE_RECVMMSG:
		if (recvmmsg(fd, &message.header, 1, 0, NULL) < 0)
			return -1;
		return message.header.msg_len;
	case RECEIVE_SPLICE:
		return splice_through_pipe(fd, bytes, size, false);
	case RECEIVE_FREAD:
		return use_stream(fd, bytes, size, false);
	default:
		return syscall(SYS_read, fd, bytes, size);
	}
}

static bool is_blocking(int fd)
{
	return !(fcntl(fd, F_GETFL) & O_NONBLOCK);
}

static void await(int fd, short event)
{
	poll(&(struct pollfd){ fd, event, 0 }, 1, -1);
}

int64_t send_pattern(int fd, enum send_call call, size_t offset, size_t size)
{
	const bool must_finish = is_blocking(fd) && call != SEND_DONTWAIT && call != SEND_SPLICE;
	size_t done = 0;

	while (done < size) {
		const size_t piece = MIN(size - done, PATTERN_PERIOD);
		const ssize_t sent = send_some(fd, call, (char *)pattern_at(offset + done), piece);

		if (sent < 0 && (errno != EAGAIN || must_finish))
			return -errno;
		if (sent < 0) {
			await(fd, POLLOUT);
			continue;
		}
		done += (size_t)sent;
		if (must_finish && (size_t)sent < piece)
			break;
	}
	return (int64_t)done;
}

int64_t receive_pattern(int fd, enum receive_call call, size_t offset, size_t size)
{
	static char bytes[PATTERN_PERIOD];
	const bool must_wait =
		is_blocking(fd) && call != RECEIVE_DONTWAIT && call != RECEIVE_SPLICE;
	size_t done = 0;

	while (done < size) {
		const size_t piece = MIN(size - done, PATTERN_PERIOD);
		const ssize_t got = receive_some(fd, call, bytes, piece);
		size_t right;

		if (got < 0 && (errno != EAGAIN || must_wait))
			return -errno;
		if (got < 0) {
			await(fd, POLLIN);
			continue;
		}
		right = pattern_match(bytes, offset + done, (size_t)got);
		done += right;
		if (!got || right < (size_t)got)
			break;
		if (must_wait && call == RECEIVE_WAITALL && right < piece)
			break;
	}
	return (int64_t)done;
}

int64_t fill_with_pattern(int fd, size_t offset, size_t limit)
{
	size_t done = 0;

	while (done < limit) {
		const ssize_t sent = send(fd, pattern_at(offset + done),
					  MIN(limit - done, PATTERN_PERIOD), MSG_DONTWAIT);

		if (sent < 0)
			return errno == EAGAIN ? (int64_t)done : -errno;
		done += (size_t)sent;
	}
	return (int64_t)done;
}
