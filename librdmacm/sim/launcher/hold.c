// SPDX-License-Identifier: BSD-2-Clause
#include "sim/launcher/hold.h"

#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include "sim/caller.h"
#include "sim/fabric/server.h"
#include "sim/launcher/fail.h"
#include "sim/sockets.h"
#include "util/macros.h"

/* A fabric that is ending keeps its name for a moment. */
enum {
	JOIN_TRIES = 200,
	JOIN_PAUSE_MS = 5,
};

/* The fabric may outlive this launcher, and must not keep its terminal, pipes or folder. */
static int detach(int listener)
{
	const int kept = STDERR_FILENO + 1;
	const int moved = fcntl(listener, F_DUPFD, kept);
	const int null = open("/dev/null", O_RDWR);
	struct rlimit limit;

	setsid();
	signal(SIGPIPE, SIG_IGN);
	prctl(PR_SET_NAME, "rdma-sim-fabric");
	for (int fd = 0; fd <= (getenv("RDMACM_LOG") ? STDOUT_FILENO : STDERR_FILENO); fd++)
		dup2(null, fd);
	dup2(moved, kept);
	closefrom(kept + 1);
	if (!getrlimit(RLIMIT_NOFILE, &limit)) {
		limit.rlim_cur = limit.rlim_max;
		setrlimit(RLIMIT_NOFILE, &limit);
	}
	return kept;
}

/* Returns 0 if the name is taken. */
static pid_t start_server(const char *fabric, uint64_t seed)
{
	const int listener = sim_listen(fabric, SIM_CALLS_SOCKET, SOCK_SEQPACKET);
	pid_t server;

	if (listener == -EADDRINUSE)
		return 0;
	if (listener < 0)
		fail("cannot open a Unix socket: %s", strerror(-listener));
	server = fork();
	if (server < 0)
		fail("cannot start a process: %s", strerror(errno));
	if (!server)
		_exit(-server_run(fabric, detach(listener), seed));
	close(listener);
	return server;
}

static int join(const char *fabric)
{
	struct sim_welcome welcome;
	const int session = sim_open_session(fabric, &welcome, NULL);
	const int ret = session < 0
				? session
				: sim_call_on(session, SIM_CALL_HOLD, &(struct sim_exchange){ 0 });

	if (ret < 0 && session >= 0)
		close(session);
	return ret < 0 ? ret : session;
}

struct hold hold_take(const char *fabric, uint64_t seed)
{
	struct hold hold = { -ENODEV, 0 };
	int status = 0;

	for (int i = 0; i < JOIN_TRIES && hold.session == -ENODEV && !hold.server; i++) {
		poll(NULL, 0, i ? JOIN_PAUSE_MS : 0);
		hold.server = start_server(fabric, seed);
		hold.session = join(fabric);
	}
	if (hold.session >= 0)
		return hold;
	if (hold.session == -EACCES)
		fail("another user's process has taken this fabric's name; choose another");
	if (hold.session == -EPROTO)
		fail("this fabric was started by another version of rdma-sim");
	if (hold.server && hold.session != -ENODEV)
		kill(hold.server, SIGKILL);
	if (hold.server && waitpid(hold.server, &status, 0) > 0 && WIFEXITED(status))
		hold.session = -WEXITSTATUS(status);
	fail("cannot start the fabric: %s", strerror(-hold.session));
}

void hold_release(struct hold hold)
{
	const int left = sim_call_on(hold.session, SIM_CALL_RELEASE, &(struct sim_exchange){ 0 });

	if (left < 0)
		warnx("the fabric ended before the command did");
	if (left > 0)
		return;
	/* The session closes as the server exits. */
	poll(&(struct pollfd){ .fd = hold.session, .events = POLLIN }, 1, -1);
	if (hold.server)
		waitpid(hold.server, NULL, 0);
}
