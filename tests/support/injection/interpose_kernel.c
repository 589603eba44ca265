// SPDX-License-Identifier: BSD-2-Clause
/* Catches the commands that are written to the connection manager's device. */
#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "interposer.h"

static command_hook *before[COMMAND_LIMIT];
static command_hook *after[COMMAND_LIMIT];
static ssize_t (*real_write)(int fd, const void *buffer, size_t size);
static dev_t channel_device;

__attribute__((constructor)) static void find_device(void)
{
	const int fd = open("/dev/infiniband/rdma_cm", O_PATH | O_CLOEXEC);
	struct stat node;

	real_write = next_symbol("write");
	if (fd >= 0 && fstat(fd, &node) == 0)
		channel_device = node.st_rdev;
	if (fd >= 0)
		close(fd);
}

void inject_before(int command, command_hook *hook)
{
	before[command] = hook;
}

void inject_after(int command, command_hook *hook)
{
	after[command] = hook;
}

void reset_hooks(void)
{
	memset(before, 0, sizeof(before));
	memset(after, 0, sizeof(after));
}

static bool is_channel(int fd)
{
	struct stat file;

	return fstat(fd, &file) == 0 && S_ISCHR(file.st_mode) && file.st_rdev == channel_device;
}

static void *response_of(const struct ucma_abi_cmd_hdr *header)
{
	const size_t offset = header->cmd == UCMA_CMD_CREATE_ID
				      ? offsetof(struct ucma_abi_create_id, response)
				      : sizeof(*header);
	uint64_t address = 0;

	if (header->out)
		memcpy(&address, (const char *)header + offset, sizeof(address));
	return (void *)(uintptr_t)address;
}

static ssize_t run_command(int fd, const struct ucma_abi_cmd_hdr *header, size_t size)
{
	const int number = (int)header->cmd;
	struct command command = {
		.fd = fd,
		.request = header,
		.size = size,
		.response = response_of(header),
		.result = -planned_error(number),
	};

	if (!command.result && before[number])
		before[number](&command);
	if (!command.result) {
		command.result = real_write(fd, header, size);
		if (command.result < 0)
			command.result = -errno;
		else if (after[number])
			after[number](&command);
	}
	log_call(number, command.result == (ssize_t)size);
	if (command.result >= 0)
		return command.result;
	errno = (int)-command.result;
	return -1;
}

ssize_t write(int fd, const void *buffer, size_t size)
{
	const struct ucma_abi_cmd_hdr *header = buffer;

	if (size >= sizeof(*header) && is_channel(fd) && header->cmd < COMMAND_LIMIT)
		return run_command(fd, header, size);
	return real_write(fd, buffer, size);
}
