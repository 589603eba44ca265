// SPDX-License-Identifier: BSD-2-Clause
/* sendfile(), splice() and POSIX AIO, whose I/O the kernel or libc's own threads perform. */
#include <sys/param.h>

#include "preload/base/pool.h"
#include "preload/base/real.h"
#include "preload/direct/wait.h"
#include "preload/tcp/io.h"
#include "preload/tcp/tracking.h"
#include "preload/wrappers/conversion.h"
#include "preload/wrappers/wrappers.h"

enum {
	PIECE = 64 * 1024,
	/* This is the kernel's limit, MAX_RW_COUNT. */
	LONGEST_TRANSFER = 0x7ffff000,
};

/* The buffers come from a pool, since the caller may be on a coroutine's small stack. */
static struct pool buffers = { .size = PIECE };

static void put_buffer(void *buffer)
{
	pool_put(&buffers, buffer);
}

static ssize_t send_bytes(int fd, void *bytes, size_t size, int flags)
{
	struct iovec iov = { bytes, size };
	const ssize_t ret =
		socket_send(fd, &(struct msghdr){ .msg_iov = &iov, .msg_iovlen = 1 }, flags);

	return ret == BY_KERNEL ? negative_errno(REAL(send)(fd, bytes, size, flags)) : ret;
}

/*
 * Reads and sends one piece, and shortens `size` to its length. Returns BY_KERNEL if pread() cannot
 * read the file.
 */
static ssize_t copy_piece(int fd, int file, off64_t *position, size_t *size, int flags)
{
	const off64_t start = position ? *position : lseek64(file, 0, SEEK_CUR);
	void *buffer = start < 0 ? NULL : pool_get(&buffers);
	struct cleanup cleanup;
	ssize_t ret;

	if (!buffer)
		return BY_KERNEL;
	cleanup_push(&cleanup, put_buffer, buffer);
	ret = pread64(file, buffer, MIN(*size, PIECE), start);
	if (ret > 0) {
		*size = (size_t)ret;
		ret = send_bytes(fd, buffer, *size, flags);
	} else if (ret < 0) {
		ret = BY_KERNEL;
	}
	cleanup_run(&cleanup);
	if (ret > 0 && position)
		*position += ret;
	else if (ret > 0)
		lseek64(file, start + ret, SEEK_SET);
	return ret;
}

static ssize_t send_piece(int fd, int file, off64_t *position, size_t *size, int flags)
{
	struct tcp_call call;
	ssize_t ret = BY_KERNEL;

	if (tcp_call_begin(&call, fd)) {
		ret = tcp_send_file(&call, file, position, size);
		tcp_call_end(&call);
	} else if (!direct_needs_rpoll(fd)) {
		return negative_errno(REAL(sendfile64)(fd, file, position, *size));
	}
	if (ret == BY_KERNEL)
		ret = copy_piece(fd, file, position, size, flags);
	if (ret != BY_KERNEL)
		return ret;
	if (direct_needs_rpoll(fd))
		return REAL(fcntl)(file, F_GETFD) < 0 ? -EBADF : -EINVAL;
	/*
	 * The kernel can send files that need aligned reads, and reports the error for any other.
	 */
	tcp_keep_on_tcp(fd, "the program sends a file that cannot be copied");
	return negative_errno(REAL(sendfile64)(fd, file, position, *size));
}

static ssize_t send_file(int fd, int file, off64_t *position, size_t size)
{
	size_t done = 0;

	tcp_keep_on_tcp(file, "the program splices from it");
	if (!object_exists(fd) || !size)
		return BY_KERNEL;
	convert_if_refused(fd);
	for (size = MIN(size, LONGEST_TRANSFER); done < size;) {
		size_t piece = size - done;
		const ssize_t sent =
			send_piece(fd, file, position, &piece, done ? MSG_NOSIGNAL : 0);

		if (sent < 0 && done)
			socket_defer_error(fd, (int)sent);
		if (sent < 0 && !done)
			return sent;
		done += sent > 0 ? (size_t)sent : 0;
		if (sent != (ssize_t)piece)
			break;
	}
	return (ssize_t)done;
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

/*
 * splice() is zero-copy on TCP, so the socket stays there. For a direct socket, EINVAL makes
 * programs copy the data themselves.
 */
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
