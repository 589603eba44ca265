// SPDX-License-Identifier: BSD-2-Clause
#include "passing.h"

#include <string.h>
#include <sys/socket.h>

struct message {
	struct msghdr header;
	struct iovec piece;
	char byte;
	_Alignas(struct cmsghdr) char control[CMSG_SPACE(sizeof(int))];
};

static struct cmsghdr *prepare(struct message *message)
{
	*message = (struct message){
		.header = {
			.msg_iov = &message->piece,
			.msg_iovlen = 1,
			.msg_control = message->control,
			.msg_controllen = sizeof(message->control),
		},
		.piece = { &message->byte, 1 },
	};
	return (struct cmsghdr *)message->control;
}

int pass_descriptor(int channel, int fd)
{
	struct message message;
	struct cmsghdr *rights = prepare(&message);

	rights->cmsg_len = CMSG_LEN(sizeof(fd));
	rights->cmsg_level = SOL_SOCKET;
	rights->cmsg_type = SCM_RIGHTS;
	memcpy(CMSG_DATA(rights), &fd, sizeof(fd));
	return sendmsg(channel, &message.header, 0) == 1 ? 0 : -1;
}

int take_descriptor(int channel)
{
	struct message message;
	const struct cmsghdr *rights = prepare(&message);
	int fd = -1;

	if (recvmsg(channel, &message.header, 0) == 1 && message.header.msg_controllen)
		memcpy(&fd, CMSG_DATA(rights), sizeof(fd));
	return fd;
}
