// SPDX-License-Identifier: BSD-2-Clause
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/random.h>
#include <sys/wait.h>
#include <unistd.h>

#include "sim/launcher/launcher.h"

/* Keeps sockets off descriptors 0 to 2, where they would get messages. exec() frees them again. */
static void reserve_standard_descriptors(void)
{
	for (int fd = 0; fd <= STDERR_FILENO; fd++)
		if (fcntl(fd, F_GETFD) < 0 && open("/", O_PATH | O_CLOEXEC) < 0)
			fail("cannot open a descriptor: %s", strerror(errno));
}

static uint64_t random_number(void)
{
	uint64_t number;

	if (getrandom(&number, sizeof(number), 0) < 0)
		fail("no random numbers: %s", strerror(errno));
	return number;
}

static const char *enclosing_fabric(const char *option)
{
	const char *fabric = getenv(SIM_FABRIC_VARIABLE);

	if (!fabric || !*fabric)
		fail("outside a run of rdma-sim, %s needs --name", option);
	return fabric;
}

static int control(const char *named, const struct options *options)
{
	const char *fabric = options->name ? named : enclosing_fabric("--control");

	control_send(connect_without_reference(fabric, options->name), options->commands);
	return EXIT_SUCCESS;
}

/* The enclosing run keeps the fabric, and ends whatever this command leaves. */
static _Noreturn void run_on_host(const struct options *options)
{
	host_enter(host_prepare(enclosing_fabric("--host"), options));
	command_exec(options->argv);
}

static void apply_to_running(const struct options *options, struct reference reference)
{
	if (options->has_seed || options->devices[0])
		fail("the fabric '%s' is running already, so it is too late for %s", options->name,
		     options->has_seed ? "--seed" : "--device");
	if (options->hosts)
		fail("the fabric '%s' is running already, so it is too late for --hosts",
		     options->name);
	if (options->trace)
		fail("the fabric '%s' is running already, so it is too late for --trace; "
		     "RDMACM_LOG=error traces the command's own side",
		     options->name);
	if (options->commands[0])
		control_send(reference.session, options->commands);
}

/* Death by a signal that asks the command to stop is not a failure. */
static bool has_failed(int status)
{
	if (WIFEXITED(status))
		return WEXITSTATUS(status);
	return WTERMSIG(status) != SIGINT && WTERMSIG(status) != SIGTERM &&
	       WTERMSIG(status) != SIGHUP && WTERMSIG(status) != SIGPIPE;
}

static bool had_enough_traffic(const struct options *options, int session, struct traffic before)
{
	const struct traffic now = control_count_traffic(session);

	if (now.messages == before.messages)
		warnx("the command succeeded, but no RDMA message was delivered");
	else if (now.bytes - before.bytes < options->required_bytes)
		warnx("the command succeeded, but RDMA carried only %" PRIu64 " of the %" PRIu64
		      " bytes required",
		      now.bytes - before.bytes, options->required_bytes);
	else
		return true;
	return false;
}

static _Noreturn void run(char fabric[SIM_FABRIC_SIZE], struct options *options)
{
	struct host_entry entry = NO_HOST_ENTRY;
	struct traffic before = { 0 };
	struct reference reference;
	int status;

	if (!options->has_seed)
		options->seed = (uint32_t)random_number(); /* short enough to type */
	environment_prepare(options);
	reference = reference_take(fabric, options);
	environment_set_fabric(fabric);
	if (!reference.daemon_pid)
		apply_to_running(options, reference);
	if (options->capture)
		capture_start(reference.session, options->capture);
	if (options->hosts || !reference.daemon_pid) {
		entry = host_prepare(fabric, options);
		reference.own_sessions++;
	}
	if (options->requires_traffic)
		before = control_count_traffic(reference.session);
	status = command_run(options->argv, entry);
	/* A closed stderr pipe must not change the exit status. */
	signal(SIGPIPE, SIG_IGN);
	if (reference.daemon_pid && !options->has_seed && has_failed(status) &&
	    fabric_was_used(fabric, reference))
		warnx("the command failed; --seed %" PRIu64 " repeats this run's random choices",
		      options->seed);
	if (!status && options->requires_traffic &&
	    !had_enough_traffic(options, reference.session, before))
		status = EXIT_NO_TRAFFIC << 8; /* as a wait status */
	if (options->capture && !capture_is_complete(reference.session, options->capture) &&
	    !status)
		status = EXIT_SIMULATOR << 8;
	reference_release(reference);
	exit_like(status);
}

int main(int argc, char **argv)
{
	static struct options options;
	char fabric[SIM_FABRIC_SIZE];

	reserve_standard_descriptors();
	options_parse(argc, argv, &options);
	/* --name allows no tilde, so a private fabric cannot clash with a named one. */
	if (options.name)
		snprintf(fabric, sizeof(fabric), "%u/%s", geteuid(), options.name);
	else
		snprintf(fabric, sizeof(fabric), "%u/~%016" PRIx64, geteuid(), random_number());
	if (options.is_control)
		return control(fabric, &options);
	if (options.has_host && !options.name && !options.hosts)
		run_on_host(&options);
	run(fabric, &options);
}
