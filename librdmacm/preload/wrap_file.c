// SPDX-License-Identifier: BSD-2-Clause
/* The calls that join a socket to a file or to stdio, inside the kernel or libc. */
#include <rdma/rsocket.h>
#include <sys/param.h>

#include "preload/carrier.h"

enum {
	PIECE = 32 * 1024
};

static ssize_t copy_file(int rsocket, int file, off64_t *position, size_t size)
{
	char piece[PIECE];
	size_t done = 0;

	while (done < size) {
		const ssize_t got =
			pread64(file, piece, MIN(sizeof(piece), size - done), *position);
		const ssize_t sent = got > 0 ? rsend(rsocket, piece, (size_t)got, 0) : got;

		if (sent < 0 && !done)
			return errno == ESPIPE ? -EINVAL : last_error();
		if (sent > 0) {
			done += (size_t)sent;
			*position += sent;
		}
		if (sent <= 0 || sent < got)
			break;
	}
	return (ssize_t)done;
}

static ssize_t send_file(struct conduit *conduit, int fd, int file, off64_t *position, size_t size)
{
	const int rsocket = carrier_for(conduit, fd, TO_SEND, 0);
	off64_t own;
	ssize_t ret;

	if (rsocket < 0)
		return rsocket;
	if (position)
		return copy_file(rsocket, file, position, size);
	own = lseek64(file, 0, SEEK_CUR);
	if (own < 0)
		return errno == ESPIPE ? -EINVAL : last_error();
	ret = copy_file(rsocket, file, &own, size);
	lseek64(file, own, SEEK_SET);
	return ret;
}

static ssize_t send_file_ours(int fd, int file, off64_t *position, size_t size)
{
	return with_conduit(fd, conduit, send_file(conduit, fd, file, position, size));
}

API ssize_t sendfile64(int out_fd, int in_fd, off64_t *offset, size_t count)
{
	return ours_or(send_file_ours(out_fd, in_fd, offset, count),
		       REAL(sendfile64)(out_fd, in_fd, offset, count));
}

API ssize_t sendfile(int out_fd, int in_fd, off_t *offset, size_t count)
{
	off64_t wide = offset && object_exists(out_fd) ? *offset : 0;
	const ssize_t ret = send_file_ours(out_fd, in_fd, offset ? &wide : NULL, count);

	if (ret > 0 && offset)
		*offset = (off_t)wide;
	return ours_or(ret, REAL(sendfile)(out_fd, in_fd, offset, count));
}

static bool may_use_rdma(int fd)
{
	return with_conduit(fd, conduit, conduit->state != ON_KERNEL) == true;
}

/* EINVAL is the answer on which programs go back to read() and write(). */
API ssize_t splice(int fdin, off64_t *offin, int fdout, off64_t *offout, size_t len,
		   unsigned int flags)
{
	if (may_use_rdma(fdin) || may_use_rdma(fdout))
		return api_errno(refuse(NULL, EINVAL, "preload: splice cannot reach an rsocket"));
	return REAL(splice)(fdin, offin, fdout, offout, len, flags);
}

static ssize_t read_cookie(void *cookie, char *buffer, size_t size)
{
	return read((int)(intptr_t)cookie, buffer, size);
}

/* stdio takes a short write for a failure. */
static ssize_t write_cookie(void *cookie, const char *buffer, size_t size)
{
	size_t done = 0;

	for (ssize_t sent = 1; sent > 0 && done<size; done += sent> 0 ? (size_t)sent : 0)
		sent = write((int)(intptr_t)cookie, buffer + done, size - done);
	return (ssize_t)done;
}

static int seek_cookie(void *cookie, off64_t *position, int whence)
{
	*position = lseek64((int)(intptr_t)cookie, *position, whence);
	return *position < 0 ? -1 : 0;
}

static int close_cookie(void *cookie)
{
	return close((int)(intptr_t)cookie);
}

/* libc's own streams make their system calls past this library. */
API FILE *fdopen(int fd, const char *modes)
{
	const cookie_io_functions_t functions = { read_cookie, write_cookie, seek_cookie,
						  close_cookie };
	FILE *stream;

	if (!object_exists(fd))
		return REAL(fdopen)(fd, modes);
	stream = fopencookie((void *)(intptr_t)fd, modes, functions);
	if (stream)
		stream->_fileno = fd;
	return stream;
}
