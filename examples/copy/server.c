// SPDX-License-Identifier: BSD-2-Clause
#include <ctype.h>
#include <inttypes.h>
#include <limits.h>
#include <stdio.h>
#include <string.h>

#include "../address.h"
#include "copy.h"
#include "draft.h"
#include "progress.h"

/* One client's file. Functions return 0, or -1 after saying why. */
struct delivery {
	struct sock sock;
	struct header request;
	char name[PATH_MAX];
	struct progress progress;
};

static int receive_request(struct delivery *delivery)
{
	if (sock_receive(&delivery->sock, &delivery->request, sizeof(delivery->request)))
		return -1;
	if (delivery->request.version)
		return fail("the client speaks version %u", delivery->request.version);
	return 0;
}

/* Checks that the request is @command, followed by @least to @most bytes. */
static int expect(const struct delivery *delivery, enum command command, size_t least, size_t most)
{
	const struct header *request = &delivery->request;

	if (request->command != command)
		return fail("the client sent command %u out of turn", request->command);
	if (request->length < sizeof(*request) + least || request->length > sizeof(*request) + most)
		return fail("command %u cannot be %u bytes long", command, request->length);
	return 0;
}

static int answer(const struct delivery *delivery, int error)
{
	const struct header header = {
		.command = delivery->request.command | ANSWER,
		.length = sizeof(header),
		.value = error,
		.tag = delivery->request.tag,
	};

	if (error) {
		draft_discard();
		fail("cannot store '%s': %s", delivery->name, strerror(error));
	}
	return sock_send(&delivery->sock, &header, sizeof(header)) || error ? -1 : 0;
}

static int open_file(struct delivery *delivery)
{
	char *name = delivery->name;
	size_t size;
	int error;

	if (expect(delivery, OPEN, 1, sizeof(delivery->name)))
		return -1;
	size = delivery->request.length - sizeof(delivery->request);
	if (sock_receive(&delivery->sock, name, size))
		return -1;
	if (!memchr(name, '\0', size))
		return fail("the file's name has no end");
	error = draft_open(name, delivery->request.value);
	/* From here on the name is only shown. */
	for (; *name; name++)
		*name = isprint((unsigned char)*name) ? *name : '?';
	return answer(delivery, error);
}

static int write_file(struct delivery *delivery)
{
	static char chunk[CHUNK_SIZE];
	struct progress *progress = &delivery->progress;
	int error = 0;
	size_t size;

	if (expect(delivery, WRITE, sizeof(progress->size), sizeof(progress->size)) ||
	    sock_receive(&delivery->sock, &progress->size, sizeof(progress->size)))
		return -1;
	printf("receiving '%s' from %s\n", delivery->name,
	       address_host((const struct sockaddr *)&delivery->sock.peer).text);
	/* The client reads no answer until it has sent everything. */
	while ((size = progress_next(progress, sizeof(chunk)))) {
		if (sock_receive(&delivery->sock, chunk, size))
			return -1;
		if (!error)
			error = draft_write(chunk, size);
		progress_add(progress, size);
	}
	return answer(delivery, error);
}

static int receive_file(struct delivery *delivery, unsigned int timeout_s)
{
	const struct timeval timeout = { .tv_sec = timeout_s };

	/* Clients are served in turn, so a silent one would hold up the rest. */
	if (rsetsockopt(delivery->sock.fd, SOL_SOCKET, SO_RCVTIMEO, &timeout, sizeof(timeout)))
		return fail_call("rsetsockopt", errno);
	if (receive_request(delivery) || open_file(delivery) || receive_request(delivery))
		return -1;
	if (delivery->request.command == WRITE &&
	    (write_file(delivery) || receive_request(delivery)))
		return -1;
	if (expect(delivery, CLOSE, 0, 0) || answer(delivery, draft_publish()))
		return -1;
	printf("stored '%s', %" PRIu64 " bytes\n", delivery->name, delivery->progress.size);
	return 0;
}

int receive_files(struct sock *listener, const struct place *place, const char *folder,
		  unsigned int timeout_s)
{
	const int error = draft_set_up(folder);

	if (error)
		return fail("cannot enter '%s': %s", folder, strerror(error));
	if (sock_open(listener, place, SOCK_STREAM) || sock_listen(listener))
		return -1;
	printf("listening on port %u\n", place->port);
	for (;;) {
		struct delivery delivery = { 0 };

		if (sock_accept(listener, &delivery.sock))
			return -1;
		receive_file(&delivery, timeout_s);
		draft_discard();
		sock_close(&delivery.sock);
	}
}
