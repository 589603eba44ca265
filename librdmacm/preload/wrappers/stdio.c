// SPDX-License-Identifier: BSD-2-Clause
/* stdio, whose system calls do not pass through the wrappers. */
#include <stdio_ext.h>

#include "preload/base/real.h"
#include "preload/direct/socket.h"
#include "preload/direct/wait.h"
#include "preload/tcp/tracking.h"
#include "preload/wrappers/wrappers.h"

__attribute__((format(printf, 3, 4))) API int __dprintf_chk(int fd, int flag, const char *format,
							    ...);

static const char uses_stdio[] = "the program uses stdio on it";

static ssize_t read_cookie(void *cookie, char *buffer, size_t size)
{
	return read((int)(intptr_t)cookie, buffer, size);
}

/* Everything is written, since stdio treats a short write as a failure. */
static ssize_t write_cookie(void *cookie, const char *buffer, size_t size)
{
	size_t done = 0;

	while (done < size) {
		const ssize_t sent = write((int)(intptr_t)cookie, buffer + done, size - done);

		if (sent <= 0)
			break;
		done += (size_t)sent;
	}
	return (ssize_t)done;
}

static int seek_cookie(void *cookie, off64_t *position, int whence)
{
	*position = lseek64((int)(intptr_t)cookie, *position, whence);
	return *position < 0 ? -1 : 0;
}

static int close_cookie(void *cookie)
{
	return close_for_program((int)(intptr_t)cookie);
}

API FILE *fdopen(int fd, const char *modes)
{
	const cookie_io_functions_t functions = { read_cookie, write_cookie, seek_cookie,
						  close_cookie };
	struct direct_socket *sock = direct_get(fd);
	FILE *stream;

	if (!sock) {
		tcp_keep_on_tcp(fd, uses_stdio);
		return REAL(fdopen)(fd, modes);
	}
	sock->has_stream = true;
	direct_put(sock);
	stream = fopencookie((void *)(intptr_t)fd, modes, functions);
	if (stream)
		stream->_fileno = fd;
	return stream;
}

static int descriptor_of(FILE *stream)
{
	const int error = errno;
	const int fd = stream && object_map.end ? fileno(stream) : -1;

	errno = error;
	return fd;
}

/* Call before libc closes the stream's descriptor. Returns the errno of a failed flush, or 0. */
static int forget_stream(FILE *stream)
{
	const int fd = descriptor_of(stream);
	int error = 0;

	if (!object_exists(fd))
		return 0;
	if (__fpending(stream) && fflush(stream))
		error = errno;
	prepare_to_close(fd);
	return error;
}

API int fclose(FILE *stream)
{
	const int error = forget_stream(stream);
	const int result = REAL(fclose)(stream);

	return error ? api_errno(-error) : result;
}

/* libc's freopen() crashes on a stream from fopencookie(). */
static bool prepare_to_reopen(FILE *stream)
{
	const bool is_standard = stream == stdin || stream == stdout || stream == stderr;
	struct direct_socket *sock = is_standard ? NULL : direct_get(descriptor_of(stream));
	const bool has_cookie = sock && sock->has_stream;

	if (sock)
		direct_put(sock);
	if (has_cookie)
		api_errno(refuse(NULL, EOPNOTSUPP,
				 "preload: a direct socket's stream cannot be reopened"));
	else
		forget_stream(stream);
	return !has_cookie;
}

API FILE *freopen(const char *filename, const char *modes, FILE *stream)
{
	return prepare_to_reopen(stream) ? REAL(freopen)(filename, modes, stream) : NULL;
}

API FILE *freopen64(const char *filename, const char *modes, FILE *stream)
{
	return prepare_to_reopen(stream) ? REAL(freopen64)(filename, modes, stream) : NULL;
}

__attribute__((format(printf, 2, 0))) static int print_directly(int fd, const char *format,
								va_list arguments)
{
	char *text;
	const int length = vasprintf(&text, format, arguments);
	ssize_t sent;

	if (length < 0)
		return -1;
	sent = write_cookie((void *)(intptr_t)fd, text, (size_t)length);
	free_as_program(text);
	return sent == length ? length : -1;
}

API int vdprintf(int fd, const char *fmt, va_list arg)
{
	if (direct_needs_rpoll(fd))
		return print_directly(fd, fmt, arg);
	tcp_keep_on_tcp(fd, uses_stdio);
	return REAL(vdprintf)(fd, fmt, arg);
}

int __vdprintf_chk(int fd, int flag, const char *format, va_list arguments)
{
	if (direct_needs_rpoll(fd))
		return print_directly(fd, format, arguments);
	tcp_keep_on_tcp(fd, uses_stdio);
	return REAL(__vdprintf_chk)(fd, flag, format, arguments);
}

API int dprintf(int fd, const char *fmt, ...)
{
	va_list arguments;
	int result;

	va_start(arguments, fmt);
	result = vdprintf(fd, fmt, arguments);
	va_end(arguments);
	return result;
}

int __dprintf_chk(int fd, int flag, const char *format, ...)
{
	va_list arguments;
	int result;

	va_start(arguments, format);
	result = __vdprintf_chk(fd, flag, format, arguments);
	va_end(arguments);
	return result;
}

API void backtrace_symbols_fd(void *const *array, int size, int fd)
{
	tcp_keep_on_tcp(fd, "libc writes a backtrace to it");
	REAL(backtrace_symbols_fd)(array, size, fd);
}
