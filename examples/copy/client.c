// SPDX-License-Identifier: BSD-2-Clause
#include <fcntl.h>
#include <inttypes.h>
#include <limits.h>
#include <stdio.h>
#include <string.h>
#include <sys/param.h>
#include <sys/stat.h>

#include "../measure.h"
#include "copy.h"

struct request {
	struct header header;
	union {
		char name[PATH_MAX];
		uint64_t size;
	};
};

static int send_request(const struct sock *sock, struct request *request, enum command command,
			size_t extra)
{
	request->header.command = command;
	request->header.length = sizeof(request->header) + extra;
	return sock_send(sock, request, request->header.length);
}

static int await_answer(const struct sock *sock, enum command command, const char *name)
{
	struct header answer;

	if (sock_receive(sock, &answer, sizeof(answer)))
		return -1;
	if (answer.version || answer.command != (command | ANSWER) ||
	    answer.length != sizeof(answer))
		return fail("the server's answer makes no sense");
	if (answer.value)
		return fail("the server cannot store '%s': %s", name, strerror((int)answer.value));
	return 0;
}

static int send_contents(const struct sock *sock, int fd, uint64_t size)
{
	static char chunk[CHUNK_SIZE];
	struct progress progress = { .size = size };
	struct request request = { .size = size };
	size_t wanted;

	if (send_request(sock, &request, WRITE, sizeof(request.size)))
		return -1;
	while ((wanted = progress_next(&progress, sizeof(chunk)))) {
		const ssize_t count = read(fd, chunk, wanted);

		if (count <= 0)
			return count ? fail_call("read", errno) : fail("the file has shrunk");
		if (sock_send(sock, chunk, count))
			return -1;
		progress_add(&progress, count);
	}
	return 0;
}

static int copy(const struct sock *sock, int fd, const struct stat *file, const char *name)
{
	struct request opening = { .header.value = file->st_mode }, closing = { 0 };
	const uint64_t size = file->st_size;
	const double start = now();
	double seconds;

	snprintf(opening.name, sizeof(opening.name), "%s", name);
	if (send_request(sock, &opening, OPEN, roundup(strlen(opening.name) + 1, 8)) ||
	    await_answer(sock, OPEN, name))
		return -1;
	if (size && (send_contents(sock, fd, size) || await_answer(sock, WRITE, name)))
		return -1;
	if (send_request(sock, &closing, CLOSE, 0) || await_answer(sock, CLOSE, name))
		return -1;
	seconds = now() - start;
	printf("copied %" PRIu64 " bytes in %.2f s, %.2f Gb/s\n", size, seconds,
	       (double)size * 8 / 1e9 / seconds);
	return 0;
}

int send_file(struct sock *sock, const struct address_spec *spec, const char *source,
	      const char *name)
{
	/* Opening a pipe would block. */
	const int fd = open(source, O_RDONLY | O_NONBLOCK | O_CLOEXEC);
	struct stat file;
	int result;

	if (fd < 0 || fstat(fd, &file))
		result = fail("cannot read '%s': %s", source, strerror(errno));
	else if (!S_ISREG(file.st_mode))
		result = fail("'%s' is not a plain file", source);
	else if (strlen(name) >= PATH_MAX)
		result = fail("the destination's name is too long");
	else
		result = sock_open(sock, spec, SOCK_STREAM) || sock_connect(sock) ||
			 copy(sock, fd, &file, name);
	if (fd >= 0)
		close(fd);
	return result;
}
