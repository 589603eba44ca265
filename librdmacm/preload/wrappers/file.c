// SPDX-License-Identifier: BSD-2-Clause
/* The calls that join a socket to a file inside the kernel, or to libc's own threads. */
#include <sys/param.h>

#include "preload/base/real.h"
#include "preload/direct/wait.h"
#include "preload/tcp/io.h"
#include "preload/tcp/tracking.h"
#include "preload/wrappers/conversion.h"
#include "preload/wrappers/io.h"

enum {
	PIECE = 32 * 1024,
	/* As the kernel's. */
	LONGEST_TRANSFER = 0x7ffff000,
};

static ssize_t send_piece(int fd, void *bytes, size_t size, int flags)
{
	struct iovec iov = { bytes, size };
	const ssize_t ret =
		socket_send(fd, &(struct msghdr){ .msg_iov = &iov, .msg_iovlen = 1 }, flags);

	return ret == BY_KERNEL ? negative_errno(REAL(send)(fd, bytes, size, flags)) : ret;
}

/* `done` bytes have been sent already. */
static ssize_t copy_from(int fd, int file, off64_t *position, size_t size, size_t done)
{
	char piece[PIECE];

	while (done < size) {
		const ssize_t got = negative_errno(
			pread64(file, piece, MIN(sizeof(piece), size - done), *position));
		const ssize_t sent =
			got > 0 ? send_piece(fd, piece, (size_t)got, done ? MSG_NOSIGNAL : 0) : got;

		if (sent < 0 && !done)
			return sent;
		if (sent > 0) {
			done += (size_t)sent;
			*position += sent;
		}
		if (sent <= 0 || sent < got)
			break;
	}
	return (ssize_t)done;
}

static ssize_t copy_file(int fd, int file, off64_t *position, size_t size, size_t done)
{
	off64_t own = position ? *position : lseek64(file, 0, SEEK_CUR);
	ssize_t ret;

	if (own < 0 && !position)
		return last_error();
	ret = copy_from(fd, file, &own, size, done);
	if (position)
		*position = own;
	else
		lseek64(file, own, SEEK_SET);
	return ret;
}

static ssize_t send_file(int fd, int file, off64_t *position, size_t size)
{
	struct tcp_call call;
	size_t sent = 0;
	ssize_t ret;

	tcp_keep_on_tcp(file, "the program splices from it");
	if (!object_exists(fd) || !size)
		return BY_KERNEL;
	size = MIN(size, LONGEST_TRANSFER);
	convert_if_refused(fd);
	if (direct_needs_rpoll(fd)) {
		ret = copy_file(fd, file, position, size, 0);
		return ret == -ESPIPE ? -EINVAL : ret;
	}
	if (!tcp_call_begin(&call, fd))
		return BY_KERNEL;
	ret = tcp_send_file(&call, file, position, size, &sent);
	tcp_call_end(&call);
	if (ret == BY_KERNEL)
		ret = copy_file(fd, file, position, size, sent);
	if (ret != -ESPIPE)
		return ret;
	tcp_keep_on_tcp(fd, "the program sends a file that cannot be read at an offset");
	return BY_KERNEL;
}

API ssize_t sendfile64(int out_fd, int in_fd, off64_t *offset, size_t count)
{
	const ssize_t ret = send_file(out_fd, in_fd, offset, count);

	return ret == BY_KERNEL ? REAL(sendfile64)(out_fd, in_fd, offset, count) : libc_result(ret);
}

API ssize_t sendfile(int out_fd, int in_fd, off_t *offset, size_t count)
{
	off64_t wide = offset && object_exists(out_fd) ? *offset : 0;
	const ssize_t ret = send_file(out_fd, in_fd, offset ? &wide : NULL, count);

	if (ret > 0 && offset)
		*offset = (off_t)wide;
	return ret == BY_KERNEL ? REAL(sendfile)(out_fd, in_fd, offset, count) : libc_result(ret);
}

/* On TCP it copies nothing, so it is as well left there. EINVAL tells programs to copy. */
API ssize_t splice(int fdin, off64_t *offin, int fdout, off64_t *offout, size_t len,
		   unsigned int flags)
{
	tcp_keep_on_tcp(fdin, "the program splices from it");
	tcp_keep_on_tcp(fdout, "the program splices to it");
	if (direct_needs_rpoll(fdin) || direct_needs_rpoll(fdout))
		return api_errno(refuse(NULL, EINVAL, "preload: splice cannot reach an rsocket"));
	return REAL(splice)(fdin, offin, fdout, offout, len, flags);
}

static const char uses_aio[] = "the program uses POSIX AIO on it";

API int aio_read(struct aiocb *aiocbp)
{
	tcp_keep_on_tcp(aiocbp->aio_fildes, uses_aio);
	return REAL(aio_read)(aiocbp);
}

API int aio_read64(struct aiocb64 *aiocbp)
{
	tcp_keep_on_tcp(aiocbp->aio_fildes, uses_aio);
	return REAL(aio_read64)(aiocbp);
}

API int aio_write(struct aiocb *aiocbp)
{
	tcp_keep_on_tcp(aiocbp->aio_fildes, uses_aio);
	return REAL(aio_write)(aiocbp);
}

API int aio_write64(struct aiocb64 *aiocbp)
{
	tcp_keep_on_tcp(aiocbp->aio_fildes, uses_aio);
	return REAL(aio_write64)(aiocbp);
}

API int lio_listio(int mode, struct aiocb *const list[restrict], int nent, struct sigevent *sig)
{
	for (int i = 0; i < nent; i++)
		tcp_keep_on_tcp(list[i] ? list[i]->aio_fildes : -1, uses_aio);
	return REAL(lio_listio)(mode, list, nent, sig);
}

API int lio_listio64(int mode, struct aiocb64 *const list[restrict], int nent, struct sigevent *sig)
{
	for (int i = 0; i < nent; i++)
		tcp_keep_on_tcp(list[i] ? list[i]->aio_fildes : -1, uses_aio);
	return REAL(lio_listio64)(mode, list, nent, sig);
}
