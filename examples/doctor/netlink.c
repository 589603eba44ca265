// SPDX-License-Identifier: BSD-2-Clause
#include "netlink.h"

#include <errno.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

struct netlink_message netlink_request(uint16_t type, size_t attributes_at)
{
	return (struct netlink_message){
		.header = { (uint32_t)NLMSG_LENGTH(attributes_at), type, NLM_F_REQUEST, 0, 0 },
		.bytes = "",
		.attributes_at = attributes_at,
	};
}

void netlink_append(struct netlink_message *message, uint16_t type, const void *value, size_t size)
{
	const struct rtattr header = { (unsigned short)RTA_LENGTH(size), type };
	char *end = message->bytes + message->header.nlmsg_len - NLMSG_HDRLEN;

	memcpy(end, &header, sizeof(header));
	memcpy(end + sizeof(header), value, size);
	message->header.nlmsg_len += RTA_SPACE(size);
}

int netlink_exchange(int protocol, struct netlink_message *message)
{
	const int fd = socket(AF_NETLINK, SOCK_RAW | SOCK_CLOEXEC, protocol);
	ssize_t size = -1;
	int error;

	if (fd < 0)
		return errno;
	if (send(fd, message, message->header.nlmsg_len, 0) > 0)
		size = recv(fd, message, NLMSG_LENGTH(sizeof(message->bytes)), 0);
	error = errno;
	close(fd);
	if (size < 0)
		return error;
	if (message->header.nlmsg_len < NLMSG_LENGTH(sizeof(message->error)) ||
	    message->header.nlmsg_len > (size_t)size)
		return EPROTO;
	return message->header.nlmsg_type == NLMSG_ERROR ? -message->error : 0;
}

bool netlink_extract(const struct netlink_message *message, uint16_t type, void *value, size_t size)
{
	const size_t end = message->header.nlmsg_len - NLMSG_HDRLEN;
	struct rtattr header;

	for (size_t at = message->attributes_at; at + RTA_LENGTH(size) <= end;
	     at += RTA_ALIGN(header.rta_len)) {
		memcpy(&header, message->bytes + at, sizeof(header));
		if (header.rta_len < sizeof(header))
			break;
		if (header.rta_type == type && header.rta_len == RTA_LENGTH(size)) {
			memcpy(value, message->bytes + at + sizeof(header), size);
			return true;
		}
	}
	return false;
}
