// SPDX-License-Identifier: BSD-2-Clause
#include <stdio.h>
#include <string.h>
#include <sys/random.h>
#include <unistd.h>

#include "sim/launcher/command.h"
#include "sim/launcher/environment.h"
#include "sim/launcher/fail.h"
#include "sim/launcher/hold.h"

int main(int argc, char **argv)
{
	char *const *command = argv + 1 + (argc > 1 && !strcmp(argv[1], "--"));
	uint64_t numbers[2];
	char fabric[64];
	struct hold hold;
	int status;

	if (!command[0])
		fail("usage: rdma-sim -- COMMAND [ARGUMENT...]");
	if (getrandom(numbers, sizeof(numbers), 0) < 0)
		fail("no random numbers");
	snprintf(fabric, sizeof(fabric), "%u/~%016llx", geteuid(), (unsigned long long)numbers[0]);
	environment_prepare(fabric);
	hold = hold_take(fabric, numbers[1]);
	status = command_run(command, hold.server);
	hold_release(hold);
	exit_like(status);
}
