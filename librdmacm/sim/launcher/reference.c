// SPDX-License-Identifier: BSD-2-Clause
/* Starting or joining a fabric's daemon, and counting as a reference to it. */
#include "sim/launcher/launcher.h"

#include <fcntl.h>
#include <inttypes.h>
#include <poll.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include "common/clock.h"
#include "common/fd.h"
#include "common/macros.h"
#include "common/trace.h"
#include "sim/common/protocol.h"
#include "sim/common/sockets.h"
#include "sim/daemon/control.h"
#include "sim/daemon/daemon.h"
#include "sim/daemon/listeners.h"

/* A daemon that is exiting keeps its socket name for a moment, so joining is retried. */
#define JOIN_TRIES    200
#define JOIN_PAUSE_NS (5 * NS_PER_MS)

/* The daemon's exit status if it could not even accept its own launcher. */
enum {
	EXIT_NEVER_REFERENCED = 1
};

/* Closes all but `fd` and the standard descriptors, and returns the new number of `fd`. */
static int keep_only(int fd)
{
	const int kept = STDERR_FILENO + 1;
	struct rlimit limit;

	dup2(fd, kept);
	fd_close_from(kept + 1);
	if (!getrlimit(RLIMIT_NOFILE, &limit)) {
		limit.rlim_cur = limit.rlim_max;
		setrlimit(RLIMIT_NOFILE, &limit);
	}
	return kept;
}

/* The daemon may outlive this launcher, so it must not keep its pipes or working directory. */
static void detach(void)
{
	const char *level = getenv("RDMACM_LOG");
	const char *file = getenv("RDMACM_LOG_FILE");
	const bool traces_to_file = file && *file;
	const bool traces_here = level && *level && !traces_to_file;
	const int null = open("/dev/null", O_RDWR);

	for (int fd = 0; fd <= (traces_here ? STDOUT_FILENO : STDERR_FILENO); fd++)
		dup2(null, fd);
	close(null);
	/* The trace file's path may be relative. */
	if (!traces_to_file && chdir("/"))
		trace_error(NULL, "rdma-sim: the daemon stays in the launcher's directory");
}

/* The daemon answers no call until its devices and faults are set up. */
static _Noreturn void run_daemon(const char *fabric, int listener, const struct options *options)
{
	char error[SIM_ERROR_SIZE] = "";
	int ret;

	setsid();
	signal(SIGPIPE, SIG_IGN);
	prctl(PR_SET_NAME, "rdma-sim-fabric");
	ret = daemon_prepare(fabric, keep_only(listener), options->seed, options->hosts + 1);
	if (!ret && options->name)
		ret = listeners_open_file(options->name);
	/* A launcher in another network namespace was quicker, so this one's will join that. */
	if (ret == -EADDRINUSE && options->name)
		_exit(EXIT_SUCCESS);
	if (ret)
		fail("cannot start the fabric: %s", strerror(-ret));
	atexit(listeners_remove_file);
	if (options->hosts && hosts_prepare(fabric, error))
		fail("--hosts: %s", error);
	if (control_declare(options->devices, error))
		fail("--device: %s", error);
	if (options->hosts && hosts_start_all(error))
		fail("--hosts: %s", error);
	if (control_run(options->commands, 0, STDOUT_FILENO, error))
		fail("--fault: %s", error);
	detach();
	trace_error(NULL, "rdma-sim: the seed is %" PRIu64, options->seed);
	_exit(daemon_run() ? EXIT_SUCCESS : EXIT_NEVER_REFERENCED);
}

/* Returns the daemon's pid, or 0 if another daemon has the name. */
static pid_t start_daemon(const char *fabric, const struct options *options)
{
	const int listener = sim_listen_for(fabric, SIM_SERVICE_CALLS);
	pid_t daemon_pid;

	if (listener == -EADDRINUSE)
		return 0;
	if (listener < 0)
		fail("cannot open a Unix socket: %s", strerror(-listener));
	daemon_pid = fork();
	if (daemon_pid < 0)
		fail("cannot start a process: %s", strerror(errno));
	if (!daemon_pid)
		run_daemon(fabric, listener, options);
	close(listener);
	return daemon_pid;
}

static int join(const char *fabric, uint32_t *number)
{
	struct sim_welcome welcome = { 0 };
	const int session = sim_open_session(fabric, &welcome, NULL);
	int ret;

	if (session < 0)
		return session;
	ret = sim_call_on(session, SIM_CALL_REF, &(struct sim_exchange){ 0 });
	if (ret < 0) {
		close(session);
		return ret;
	}
	*number = welcome.session;
	return session;
}

static int join_as_guest(char fabric[SIM_FABRIC_SIZE], const struct options *options,
			 uint32_t *number)
{
	struct sim_welcome welcome = { 0 };
	const int first = guest_open_session(options->name, &welcome);
	int ret;

	if (first < 0)
		return first;
	welcome.fabric[SIM_FABRIC_SIZE - 1] = '\0';
	ret = join(welcome.fabric, number);
	if (ret == -ENODEV) {
		ret = guest_add_listeners(first, welcome.fabric, options->host);
		if (!ret)
			ret = join(welcome.fabric, number);
	}
	close(first);
	if (ret >= 0)
		memcpy(fabric, welcome.fabric, SIM_FABRIC_SIZE);
	return ret;
}

static int join_by_name(char fabric[SIM_FABRIC_SIZE], const struct options *options,
			uint32_t *number)
{
	const int session = join(fabric, number);

	return session == -ENODEV ? join_as_guest(fabric, options, number) : session;
}

_Noreturn void fail_to_reach(int ret)
{
	if (ret == -ENODEV)
		fail("that fabric is not running");
	if (ret == -EACCES)
		fail("that fabric is another user's");
	if (ret == -EPROTO)
		fail("that fabric was started by another version of rdma-sim");
	fail("cannot reach the fabric: %s", strerror(-ret));
}

/* Reaps a daemon that exited early. Returns, for a retry, if another launcher used and ended it. */
static void await_early_end(pid_t daemon_pid)
{
	int status = 0;

	if (waitpid(daemon_pid, &status, 0) < 0)
		exit(EXIT_SIMULATOR);
	if (WIFSIGNALED(status))
		fail_to_reach(-ENODEV);
	if (WEXITSTATUS(status) == EXIT_NEVER_REFERENCED)
		fail("the fabric is short of memory or descriptors");
	/* A daemon that failed has printed the reason. */
	if (WEXITSTATUS(status))
		exit(EXIT_SIMULATOR);
}

struct reference reference_take(char fabric[SIM_FABRIC_SIZE], const struct options *options)
{
	struct reference reference = { .session = -ENODEV, .own_sessions = 1 };

	for (int i = 0; i < JOIN_TRIES && reference.session == -ENODEV && !reference.daemon_pid;
	     i++) {
		if (i)
			nanosleep(&(struct timespec){ .tv_nsec = JOIN_PAUSE_NS }, NULL);
		if (options->name)
			reference.session =
				join_by_name(fabric, options, &reference.session_number);
		if (reference.session != -ENODEV)
			break;
		if (options->has_host && options->host > options->hosts)
			fail_to_reach(-ENODEV);
		reference.daemon_pid = start_daemon(fabric, options);
		reference.session = join(fabric, &reference.session_number);
		if (reference.daemon_pid && reference.session == -ENODEV) {
			await_early_end(reference.daemon_pid);
			reference.daemon_pid = 0;
		}
	}
	if (reference.session >= 0)
		return reference;
	if (reference.daemon_pid) {
		kill(reference.daemon_pid, SIGKILL);
		waitpid(reference.daemon_pid, NULL, 0);
	}
	fail_to_reach(reference.session);
}

int connect_without_reference(const char *fabric, const char *name)
{
	struct sim_welcome welcome;
	int session = sim_open_session(fabric, &welcome, NULL);

	if (session == -ENODEV && name)
		session = guest_open_session(name, &welcome);
	if (session < 0)
		fail_to_reach(session);
	return session;
}

/* Session numbers are consecutive, so a gap shows that another was opened. */
bool fabric_was_used(const char *fabric, struct reference reference)
{
	struct sim_welcome welcome = { 0 };
	const int session = sim_open_session(fabric, &welcome, NULL);

	if (session >= 0)
		close(session);
	return welcome.session != reference.session_number + reference.own_sessions;
}

void reference_release(struct reference reference)
{
	const int left =
		sim_call_on(reference.session, SIM_CALL_UNREF, &(struct sim_exchange){ 0 });

	if (left < 0)
		warnx("the fabric ended before the command did");
	if (left > 0)
		return;
	/* The session closes when the daemon exits. */
	poll(&(struct pollfd){ .fd = reference.session, .events = POLLIN }, 1, -1);
	if (reference.daemon_pid)
		waitpid(reference.daemon_pid, NULL, 0);
}
