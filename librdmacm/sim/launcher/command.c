// SPDX-License-Identifier: BSD-2-Clause
/*
 * Running the command. Between the launcher and the command stands a keeper process, a subreaper
 * that adopts the command's orphans. The keeper has no other children, and survives to end them if
 * the launcher is killed.
 */
#include "sim/launcher/launcher.h"

#include <dirent.h>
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

/* A background server usually ends a moment after its client, so it is not signalled at once. */
#define GRACE_NS       NS_PER_S
#define TERM_WAIT_NS   (2 * NS_PER_S)
#define SCAN_PERIOD_NS (50 * NS_PER_MS)
#define MAX_TERMINATED 1024

#define SIGNAL_LAUNCHER_GONE SIGRTMIN

static const int forwarded[] = { SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGUSR1, SIGUSR2 };

_Noreturn void command_exec(char *const argv[])
{
	execvp(argv[0], argv);
	const int status = errno == ENOENT ? EXIT_NOT_FOUND : EXIT_CANNOT_RUN;

	warn("cannot run %s", argv[0]);
	_exit(status);
}

static _Noreturn void execute(char *const argv[], struct host_entry entry, pid_t parent)
{
	host_enter(entry);
	prctl(PR_SET_PDEATHSIG, SIGTERM);
	if (getppid() != parent)
		_exit(EXIT_SIMULATOR);
	command_exec(argv);
}

/* Forwards signals, except the terminal's, which the command got too. It may have missed SIGHUP. */
static int await_keeper(pid_t keeper, const sigset_t *signals)
{
	int status;

	while (waitpid(keeper, &status, WNOHANG) != keeper) {
		siginfo_t info;

		if (sigwaitinfo(signals, &info) > 0 && info.si_signo != SIGCHLD &&
		    (info.si_code != SI_KERNEL || info.si_signo == SIGHUP))
			kill(keeper, info.si_signo);
	}
	return status;
}

/* False if the launcher exited before the command. */
static bool await_command(pid_t command, pid_t launcher, const sigset_t *signals, int *status)
{
	while (getppid() == launcher) {
		siginfo_t info;
		pid_t ended;

		/* Forward only the launcher's signals: others went to the whole group. */
		if (sigwaitinfo(signals, &info) > 0 && info.si_signo != SIGCHLD &&
		    info.si_signo != SIGNAL_LAUNCHER_GONE && info.si_pid == launcher)
			kill(command, info.si_signo);
		while ((ended = waitpid(-1, status, WNOHANG)) > 0)
			if (ended == command)
				return true;
	}
	return false;
}

static bool is_child(pid_t pid)
{
	char path[64];
	char text[256];
	const char *fields;

	snprintf(path, sizeof(path), "/proc/%d/stat", pid);
	/* The name, in brackets, is followed by the state and the parent. */
	fields = file_read_text(path, text, sizeof(text)) > 0 ? strrchr(text, ')') : NULL;
	return fields && strlen(fields) > strlen(") S ") &&
	       strtol(fields + strlen(") S "), NULL, 10) == getpid();
}

/* Each child gets one SIGTERM, since a second might interrupt its clean-up. */
static bool first_sigterm_for(pid_t pid)
{
	static pid_t terminated[MAX_TERMINATED];
	static size_t count;

	for (size_t i = 0; i < count; i++)
		if (terminated[i] == pid)
			return false;
	if (count < ARRAY_SIZE(terminated))
		terminated[count++] = pid;
	return true;
}

/* Returns how many children this user may signal. */
static unsigned int signal_children(int number)
{
	DIR *directory = opendir("/proc");
	unsigned int count = 0;

	for (const struct dirent *entry; directory && (entry = readdir(directory));) {
		const pid_t pid = (pid_t)strtol(entry->d_name, NULL, 10);

		if (pid > 0 && is_child(pid))
			count += !kill(pid,
				       number == SIGTERM && !first_sigterm_for(pid) ? 0 : number);
	}
	if (directory)
		closedir(directory);
	return count;
}

static bool has_children(void)
{
	pid_t ended;

	while ((ended = waitpid(-1, NULL, WNOHANG)) > 0)
		continue;
	return !ended;
}

static void end_children(int64_t grace_ns, const sigset_t *signals)
{
	const struct timespec pause = clock_timespec(SCAN_PERIOD_NS);
	const int64_t deadline = clock_ns_after(grace_ns);

	while (has_children()) {
		const int64_t late = clock_now_ns() - deadline;

		if (late >= 0 && !signal_children(late < TERM_WAIT_NS ? SIGTERM : SIGKILL))
			return;
		sigtimedwait(signals, NULL, &pause);
	}
}

static pid_t start_process(void)
{
	const pid_t pid = fork();

	if (pid < 0)
		fail("cannot start a process: %s", strerror(errno));
	return pid;
}

/* How signals were handled when the launcher started. */
struct inherited {
	sigset_t blocked;
	sighandler_t on_child;
};

static _Noreturn void run_keeper(char *const argv[], struct host_entry entry, pid_t launcher,
				 sigset_t *signals, const struct inherited *inherited)
{
	const pid_t own = getpid();
	int status = 0;
	pid_t command;

	sigaddset(signals, SIGNAL_LAUNCHER_GONE);
	sigprocmask(SIG_BLOCK, signals, NULL);
	prctl(PR_SET_NAME, "rdma-sim-keeper");
	prctl(PR_SET_PDEATHSIG, SIGNAL_LAUNCHER_GONE);
	prctl(PR_SET_CHILD_SUBREAPER, 1);
	command = start_process();
	if (!command) {
		signal(SIGCHLD, inherited->on_child);
		sigprocmask(SIG_SETMASK, &inherited->blocked, NULL);
		execute(argv, entry, own);
	}
	end_children(await_command(command, launcher, signals, &status) ? GRACE_NS : 0, signals);
	exit_like(status);
}

int command_run(char *const argv[], struct host_entry entry)
{
	const pid_t own = getpid();
	/* If SIGCHLD is ignored, children leave no exit status. */
	struct inherited inherited = { .on_child = signal(SIGCHLD, SIG_DFL) };
	sigset_t signals;
	pid_t keeper;

	sigemptyset(&signals);
	sigaddset(&signals, SIGCHLD);
	for (size_t i = 0; i < ARRAY_SIZE(forwarded); i++)
		sigaddset(&signals, forwarded[i]);
	sigprocmask(SIG_BLOCK, &signals, &inherited.blocked);
	keeper = start_process();
	if (!keeper)
		run_keeper(argv, entry, own, &signals, &inherited);
	return await_keeper(keeper, &signals);
}

/* A shell leaves its loop on Ctrl-C only if the program has really died of the signal. */
_Noreturn void exit_like(int status)
{
	sigset_t signals;

	if (WIFEXITED(status))
		exit(WEXITSTATUS(status));
	setrlimit(RLIMIT_CORE, &(struct rlimit){ 0 });
	signal(WTERMSIG(status), SIG_DFL);
	sigemptyset(&signals);
	sigaddset(&signals, WTERMSIG(status));
	sigprocmask(SIG_UNBLOCK, &signals, NULL);
	raise(WTERMSIG(status));
	exit(128 + WTERMSIG(status));
}
