// SPDX-License-Identifier: BSD-2-Clause
#include <ctype.h>
#include <inttypes.h>
#include <limits.h>
#include <stdio.h>
#include <string.h>

#include "../address.h"
#include "copy.h"

/* One client's file. Functions return 0, or -1 after saying why. */
struct upload {
	struct sock sock;
	struct header request;
	char name[PATH_MAX];
	struct progress progress;
};

static int receive_request(struct upload *upload)
{
	if (sock_receive(&upload->sock, &upload->request, sizeof(upload->request)))
		return -1;
	if (upload->request.version)
		return fail("the client speaks version %u", upload->request.version);
	return 0;
}

/* Checks that the request is @command, followed by @least to @most bytes. */
static int expect(const struct upload *upload, enum command command, size_t least, size_t most)
{
	const struct header *request = &upload->request;

	if (request->command != command)
		return fail("the client sent command %u out of turn", request->command);
	if (request->length < sizeof(*request) + least || request->length > sizeof(*request) + most)
		return fail("command %u cannot be %u bytes long", command, request->length);
	return 0;
}

static int answer(const struct upload *upload, int error)
{
	const struct header header = {
		.command = upload->request.command | ANSWER,
		.length = sizeof(header),
		.value = error,
		.tag = upload->request.tag,
	};

	if (error) {
		temp_file_discard();
		fail("cannot store '%s': %s", upload->name, strerror(error));
	}
	return sock_send(&upload->sock, &header, sizeof(header)) || error ? -1 : 0;
}

static int open_file(struct upload *upload)
{
	char *name = upload->name;
	size_t size;
	int error;

	if (expect(upload, OPEN, 1, sizeof(upload->name)))
		return -1;
	size = upload->request.length - sizeof(upload->request);
	if (sock_receive(&upload->sock, name, size))
		return -1;
	if (!memchr(name, '\0', size))
		return fail("the file's name has no end");
	error = temp_file_open(name, upload->request.value);
	/* From here on the name is only shown. */
	for (; *name; name++)
		*name = isprint((unsigned char)*name) ? *name : '?';
	return answer(upload, error);
}

static int write_file(struct upload *upload)
{
	static char chunk[CHUNK_SIZE];
	struct progress *progress = &upload->progress;
	int error = 0;
	size_t size;

	if (expect(upload, WRITE, sizeof(progress->size), sizeof(progress->size)) ||
	    sock_receive(&upload->sock, &progress->size, sizeof(progress->size)))
		return -1;
	printf("receiving '%s' from %s\n", upload->name,
	       address_host((const struct sockaddr *)&upload->sock.peer).text);
	/* The client reads no answer until it has sent everything. */
	while ((size = progress_next(progress, sizeof(chunk)))) {
		if (sock_receive(&upload->sock, chunk, size))
			return -1;
		if (!error)
			error = temp_file_write(chunk, size);
		progress_add(progress, size);
	}
	return answer(upload, error);
}

static int receive_file(struct upload *upload, unsigned int timeout_s)
{
	const struct timeval timeout = { .tv_sec = timeout_s };

	/* Clients are served in turn, so a silent one would hold up the rest. */
	if (rsetsockopt(upload->sock.fd, SOL_SOCKET, SO_RCVTIMEO, &timeout, sizeof(timeout)))
		return fail_call("rsetsockopt", errno);
	if (receive_request(upload) || open_file(upload) || receive_request(upload))
		return -1;
	if (upload->request.command == WRITE && (write_file(upload) || receive_request(upload)))
		return -1;
	if (expect(upload, CLOSE, 0, 0) || answer(upload, temp_file_publish()))
		return -1;
	printf("stored '%s', %" PRIu64 " bytes\n", upload->name, upload->progress.size);
	return 0;
}

int receive_files(struct sock *listener, const struct address_spec *spec, const char *directory,
		  unsigned int timeout_s)
{
	const int error = temp_file_set_up(directory);

	if (error)
		return fail("cannot enter '%s': %s", directory, strerror(error));
	if (sock_open(listener, spec, SOCK_STREAM) || sock_listen(listener))
		return -1;
	printf("listening on port %u\n", spec->port);
	for (;;) {
		struct upload upload = { 0 };

		if (sock_accept(listener, &upload.sock))
			return -1;
		receive_file(&upload, timeout_s);
		temp_file_discard();
		sock_close(&upload.sock);
	}
}
