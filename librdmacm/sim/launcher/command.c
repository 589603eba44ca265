// SPDX-License-Identifier: BSD-2-Clause
#include "sim/launcher/command.h"

#include <dirent.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include "sim/launcher/fail.h"
#include "util/clock.h"
#include "util/fd.h"
#include "util/macros.h"

/* A background server usually ends a moment after its client, so it is not signalled at once. */
enum {
	GRACE_MS = 1000,
	TERM_WAIT_MS = 2000,
	LOOK_MS = 50,
};

static const int forwarded[] = { SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGUSR1, SIGUSR2 };

static _Noreturn void execute(char *const argv[], pid_t parent)
{
	prctl(PR_SET_PDEATHSIG, SIGTERM);
	if (getppid() != parent)
		_exit(EXIT_SIMULATOR);
	execvp(argv[0], argv);
	const int status = errno == ENOENT ? EXIT_NOT_FOUND : EXIT_CANNOT_RUN;

	warn("cannot run %s", argv[0]);
	_exit(status);
}

static int await_command(pid_t command, const sigset_t *signals)
{
	for (;;) {
		siginfo_t info;
		int status;
		pid_t ended;

		/* The terminal's signals have reached the command already; a hang-up may not have. */
		if (sigwaitinfo(signals, &info) > 0 && info.si_signo != SIGCHLD &&
		    (info.si_code != SI_KERNEL || info.si_signo == SIGHUP))
			kill(command, info.si_signo);
		while ((ended = waitpid(-1, &status, WNOHANG)) > 0)
			if (ended == command)
				return status;
	}
}

static bool is_child(long pid)
{
	char path[64];
	char text[256];
	const char *fields;

	snprintf(path, sizeof(path), "/proc/%ld/stat", pid);
	/* The name, in brackets, is followed by the state and the parent. */
	fields = file_read_text(path, text, sizeof(text)) > 0 ? strrchr(text, ')') : NULL;
	return fields && strlen(fields) > strlen(") S ") &&
	       strtol(fields + strlen(") S "), NULL, 10) == getpid();
}

/* Orphans become this process's children. Returns how many it could signal; 0 only counts them. */
static unsigned int signal_orphans(pid_t spared, int number)
{
	DIR *folder = opendir("/proc");
	unsigned int count = 0;

	while (waitpid(-1, NULL, WNOHANG) > 0)
		continue;
	for (const struct dirent *entry; folder && (entry = readdir(folder));) {
		const long pid = strtol(entry->d_name, NULL, 10);

		count += pid > 0 && pid != spared && is_child(pid) && !kill((pid_t)pid, number);
	}
	if (folder)
		closedir(folder);
	return count;
}

static void end_orphans(pid_t spared, const sigset_t *signals)
{
	const struct timespec pause = clock_timespec(LOOK_MS * NS_PER_MS);
	const int64_t start = clock_now_ms();
	bool asked = false;
	int number = 0;

	while (signal_orphans(spared, number)) {
		sigtimedwait(signals, NULL, &pause);
		number = 0;
		if (clock_now_ms() - start > GRACE_MS + TERM_WAIT_MS) {
			number = SIGKILL;
		} else if (!asked && clock_now_ms() - start > GRACE_MS) {
			number = SIGTERM;
			asked = true;
		}
	}
}

int command_run(char *const argv[], pid_t spared)
{
	const pid_t own = getpid();
	/* If it is ignored, children leave no status. */
	const sighandler_t on_child = signal(SIGCHLD, SIG_DFL);
	sigset_t signals, before;
	pid_t command;
	int status;

	sigemptyset(&signals);
	sigaddset(&signals, SIGCHLD);
	for (size_t i = 0; i < ARRAY_SIZE(forwarded); i++)
		sigaddset(&signals, forwarded[i]);
	sigprocmask(SIG_BLOCK, &signals, &before);
	prctl(PR_SET_CHILD_SUBREAPER, 1);

	command = fork();
	if (command < 0)
		fail("cannot start a process: %s", strerror(errno));
	if (!command) {
		signal(SIGCHLD, on_child);
		sigprocmask(SIG_SETMASK, &before, NULL);
		execute(argv, own);
	}
	status = await_command(command, &signals);
	end_orphans(spared, &signals);
	return status;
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
