// SPDX-License-Identifier: BSD-2-Clause
/* Sending control commands to a running daemon. */
#include "sim/launcher/launcher.h"

#include <errno.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "sim/common/protocol.h"
#include "sim/common/usage.h"

static void print_file(int fd)
{
	char chunk[BUFSIZ];
	ssize_t size;

	for (off_t offset = 0; (size = pread(fd, chunk, sizeof(chunk), offset)) > 0; offset += size)
		if (fwrite(chunk, (size_t)size, 1, stdout) != 1 || fflush(stdout))
			fail("cannot write: %s", strerror(errno));
}

void control_send(int session, const char *commands)
{
	char error[SIM_MAX_PAYLOAD + 1] = "";
	int output = -1;
	struct sim_exchange exchange = { .request = commands,
					 .request_size = strlen(commands),
					 .reply = error,
					 .reply_size = SIM_MAX_PAYLOAD,
					 .reply_fd = &output };
	const int ret = sim_call_on(session, SIM_CALL_CONTROL, &exchange);

	if (ret == -ENODEV)
		fail("the fabric has ended");
	if (ret < 0)
		fail("%s", error[0] ? error : strerror(-ret));
	print_file(output);
	close(output);
}

struct traffic control_count_traffic(int session)
{
	struct traffic sum = { 0 };

	for (uint32_t slot = 0; slot < SIM_PORT_SLOTS; slot++) {
		struct sim_counters counters = { 0 };
		struct sim_exchange exchange = { .request = &slot,
						 .request_size = sizeof(slot),
						 .reply = &counters,
						 .reply_size = sizeof(counters) };
		const int ret = sim_call_on(session, SIM_CALL_COUNTERS, &exchange);

		if (ret == -ERANGE)
			break;
		if (ret)
			fail("the fabric has ended, so its traffic is unknown");
		sum.messages += counters.values[SIM_RECEIVED][SIM_MESSAGES];
		sum.bytes += counters.values[SIM_RECEIVED][SIM_BYTES];
	}
	return sum;
}
