// SPDX-License-Identifier: BSD-2-Clause
#include "session.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "sim/common/protocol.h"
#include "support.h"

int open_session(void)
{
	const int fd =
		sim_open_session(getenv(SIM_FABRIC_VARIABLE), &(struct sim_welcome){ 0 }, NULL);

	require(fd >= 0, "no session: %s", strerror(-fd));
	return fd;
}

const char *fabric_control(const char *format, ...)
{
	static char output[SIM_MAX_PAYLOAD];
	const int session = open_session();
	char order[256];
	int file = -1;
	struct sim_exchange exchange = { order, 0, NULL, output, sizeof(output) - 1, &file };
	va_list arguments;

	va_start(arguments, format);
	vsnprintf(order, sizeof(order), format, arguments);
	va_end(arguments);
	exchange.request_size = strlen(order);
	memset(output, 0, sizeof(output));
	require(!sim_call_on(session, SIM_CALL_CONTROL, &exchange), "%s: %s", order, output);
	require(pread(file, output, sizeof(output) - 1, 0) >= 0, "%s has no output", order);
	close(file);
	close(session);
	return output;
}
