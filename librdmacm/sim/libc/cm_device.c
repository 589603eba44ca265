// SPDX-License-Identifier: BSD-2-Clause
/* The process's end of /dev/infiniband/rdma_cm. */
#include "sim/libc/wrappers.h"

#include <fcntl.h>
#include <string.h>
#include <sys/param.h>
#include <unistd.h>

#include "common/fd.h"
#include "common/lock.h"
#include "common/macros.h"
#include "common/trace.h"
#include "sim/common/cm_protocol.h"
#include "sim/common/sockets.h"
#include "sim/libc/session.h"

int cm_device_open(int flags)
{
	int fd = -1;
	int ret = session_call(SIM_CALL_CM_OPEN, &(struct sim_exchange){ .reply_fd = &fd });

	if (ret)
		return refuse(NULL, -ret, "rdma-sim: no channel from the fabric: %s",
			      trace_result(ret));
	if (!(flags & O_CLOEXEC) && fcntl(fd, F_SETFD, 0))
		ret = last_error();
	else if (flags & O_NONBLOCK)
		ret = fd_set_nonblocking(fd, true);
	if (ret) {
		fd_close(fd);
		return ret;
	}
	return fd;
}

/* What follows the prefix, or NULL if `text` is NULL or starts otherwise. */
static const char *after(const char *text, const char *prefix)
{
	return text && !strncmp(text, prefix, strlen(prefix)) ? text + strlen(prefix) : NULL;
}

bool cm_device_identify(int fd, uint32_t *number)
{
	const char *fabric = session_fabric();
	const int error = errno;
	struct sockaddr_un name = { 0 };
	socklen_t size = sizeof(name) - 1;
	const char *digits;

	if (!fabric || getsockname(fd, (struct sockaddr *)&name, &size)) {
		errno = error;
		return false;
	}
	if (name.sun_family != AF_UNIX || name.sun_path[0])
		return false;
	digits = after(after(after(name.sun_path + 1, SIM_SOCKET_PREFIX), fabric),
		       "/" SIM_CM_SOCKET);
	if (!digits)
		return false;
	for (*number = 0; *digits >= '0' && *digits <= '9'; digits++)
		*number = 10 * *number + (uint32_t)(*digits - '0');
	return true;
}

static void *pointer_from(uint64_t address)
{
	return (void *)(uintptr_t)address; /* NOLINT(performance-no-int-to-ptr) */
}

/* The field with the address for the command's response, or NULL if it has no response. */
static const __u64 *response_field(const union sim_cm_command *command)
{
	switch (command->header.cmd) {
	case UCMA_CMD_CREATE_ID:
		return &command->create_id.response;
	/* In all of these, the field directly follows the header. */
	case UCMA_CMD_DESTROY_ID:
	case UCMA_CMD_QUERY_ROUTE:
	case UCMA_CMD_INIT_QP_ATTR:
	case UCMA_CMD_GET_EVENT:
	case UCMA_CMD_JOIN_IP_MCAST:
	case UCMA_CMD_LEAVE_MCAST:
	case UCMA_CMD_MIGRATE_ID:
	case UCMA_CMD_QUERY:
	case UCMA_CMD_JOIN_MCAST:
		return &command->get_event.response;
	default:
		return NULL;
	}
}

/* Copies the option's value and returns its length. The daemon refuses one that is too long. */
static int add_option(struct sim_cm_request *request)
{
	const struct ucma_abi_set_option *command = &request->command.set_option;

	if (!command->optlen || command->optlen > sizeof(request->option))
		return 0;
	if (!command->optval)
		return refuse(NULL, EFAULT, "rdma-sim: the option's value is NULL");
	memcpy(request->option, pointer_from(command->optval), command->optlen);
	return (int)command->optlen;
}

static int add_former_channel(struct sim_cm_request *request)
{
	const int fd = (int)request->command.migrate_id.fd;

	if (cm_device_identify(fd, &request->former_channel))
		return 0;
	return refuse(NULL, fcntl(fd, F_GETFD) < 0 ? ENOENT : EINVAL,
		      "rdma-sim: descriptor %d is no channel", fd);
}

/* Adds what the daemon cannot read from this process. Returns the length of any option's value. */
static int complete(struct sim_cm_request *request)
{
	const __u64 *response = response_field(&request->command);

	if (response && !*response && request->command.header.out)
		return refuse(NULL, EFAULT, "rdma-sim: the place for the response is NULL");
	switch (request->command.header.cmd) {
	case UCMA_CMD_SET_OPTION:
		return add_option(request);
	case UCMA_CMD_MIGRATE_ID:
		return add_former_channel(request);
	case UCMA_CMD_BIND_IP:
	case UCMA_CMD_RESOLVE_IP:
	case UCMA_CMD_BIND:
	case UCMA_CMD_RESOLVE_ADDR:
		request->may_bind_low_ports = is_capable(CAP_NET_BIND_SERVICE);
		return 0;
	default:
		return 0;
	}
}

static void drain(int fd, unsigned int count)
{
	char byte;

	while (count--)
		recv(fd, &byte, sizeof(byte), MSG_DONTWAIT);
}

/* Like a system call, this cannot be cut short by a signal's handler or by cancellation. */
static int call_daemon(int fd, const struct sim_cm_request *request, size_t size)
{
	const __u64 *response = response_field(&request->command);
	struct sim_cm_reply reply = { 0 };
	struct sim_exchange exchange = { .request = request,
					 .request_size = size,
					 .reply = &reply,
					 .reply_size = sizeof(reply) - 1 };
	const int state = cancel_disable();
	int ret;

	signals_block();
	ret = session_call(SIM_CALL_CM_COMMAND, &exchange);
	drain(fd, reply.drain);
	drain((int)request->command.migrate_id.fd, reply.drain_former);
	if (!ret && response && *response)
		memcpy(pointer_from(*response), &reply.response,
		       MIN(reply.response_size, sizeof(reply.response)));
	signals_unblock();
	cancel_restore(state);
	if (reply.cause[0])
		trace_error(NULL, "rdma-sim: %s", reply.cause);
	return ret;
}

/* Peeking obeys O_NONBLOCK, SA_RESTART and cancellation just as the kernel's own wait does. */
static int await_event(int fd)
{
	char byte;
	const ssize_t size = recv(fd, &byte, sizeof(byte), MSG_PEEK);

	if (size > 0)
		return 0;
	if (!size || errno == ECONNRESET)
		return refuse(NULL, ENODEV, "rdma-sim: the fabric has ended");
	return last_error();
}

static bool is_open(int fd, uint32_t number)
{
	uint32_t found;

	return cm_device_identify(fd, &found) && found == number;
}

static int get_event(int fd, const struct sim_cm_request *request, size_t size)
{
	const int flags = fcntl(fd, F_GETFL);
	int ret;

	do
		ret = call_daemon(fd, request, size);
	while (ret == -EAGAIN && is_open(fd, request->channel) && !(ret = await_event(fd)));
	if (!ret || ret == -EINTR || (flags >= 0 && (flags & O_NONBLOCK)) ||
	    is_open(fd, request->channel))
		return ret;
	/*
	 * Another thread has closed the channel, as rping does when it ends. The kernel would keep
	 * the file open for this thread, which would then wait for a signal or cancellation.
	 */
	pause();
	return -EINTR;
}

int cm_device_write(int fd, uint32_t number, const void *command, size_t size)
{
	const size_t fixed_size = offsetof(struct sim_cm_request, option);
	struct sim_cm_request request;
	int option_size;

	if (size && !command)
		return -EFAULT;
	memset(&request, 0, fixed_size);
	request.channel = number;
	request.written = (uint32_t)MIN(size, UINT32_MAX);
	if (size)
		memcpy(&request.command, command, MIN(size, sizeof(request.command)));
	option_size = complete(&request);
	if (option_size < 0)
		return option_size;
	if (request.command.header.cmd == UCMA_CMD_GET_EVENT)
		return get_event(fd, &request, fixed_size);
	return call_daemon(fd, &request, fixed_size + (size_t)option_size);
}
