// SPDX-License-Identifier: BSD-2-Clause
/* The launcher's part in --capture. */
#include "sim/launcher/launcher.h"

#include <fcntl.h>
#include <string.h>
#include <unistd.h>

void capture_start(int session, const char *path)
{
	const int fd = open(path, O_WRONLY | O_CREAT | O_CLOEXEC, 0666);
	int ret;

	if (fd < 0)
		fail("cannot open %s: %s", path, strerror(errno));
	ret = sim_call_on(session, SIM_CALL_START_CAPTURE,
			  &(struct sim_exchange){ .request_fd = &fd });
	close(fd);
	if (ret == -EBUSY)
		fail("another run is capturing this fabric already");
	if (ret)
		fail("cannot write to %s: %s", path, strerror(-ret));
}

bool capture_is_complete(int session, const char *path)
{
	const int ret = sim_call_on(session, SIM_CALL_CHECK_CAPTURE, &(struct sim_exchange){ 0 });

	if (ret)
		warnx("the capture in %s ends early: %s", path, strerror(-ret));
	return !ret;
}
