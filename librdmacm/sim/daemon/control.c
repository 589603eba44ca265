// SPDX-License-Identifier: BSD-2-Clause
#include "sim/daemon/control.h"

#include <assert.h>
#include <stdio.h>
#include <string.h>
#include <strings.h>
#include <sys/mman.h>

#include "common/clock.h"
#include "common/macros.h"
#include "sim/common/statuses.h"
#include "sim/daemon/daemon.h"
#include "sim/daemon/faults.h"
#include "sim/daemon/links.h"

static_assert((int)SIM_ERROR_SIZE <= (int)SIM_MAX_PAYLOAD, "an error is a reply");

enum {
	LONGEST_DELAY_MS = 60 * 60 * 1000,
	MOST_COMMANDS = 128, /* in one call, since other clients wait meanwhile */
};

static int take_status(struct script *script, struct fault *fault)
{
	static const char prefix[] = "IBV_WC_";
	const char *const what = "an error status such as RETRY_EXC_ERR";
	const char *name = script->word;

	if (script_take(script, what))
		return -EINVAL;
	if (!strncasecmp(name, prefix, strlen(prefix)))
		name += strlen(prefix);
	for (fault->status = 1; status_name(fault->status); fault->status++)
		if (!strcasecmp(name, status_name(fault->status)))
			return 0;
	return script_fail(script, "expected %s, not '%s'", what, script->word);
}

static int take_point(struct script *script, struct fault *fault)
{
	const bool of_requests = fault->action != FAULT_FAIL;
	const bool of_resolutions = fault->action == FAULT_FAIL || fault->action == FAULT_NONE;

	fault->point = FAULT_AT_WORK;
	if (fault->action == FAULT_FAIL && script_accept(script, fault_point_name(fault->point)))
		return take_status(script, fault);
	for (fault->point = 0; fault->point < FAULT_AT_WORK; fault->point++)
		if ((fault->point == FAULT_AT_REQUEST ? of_requests : of_resolutions) &&
		    script_accept(script, fault_point_name(fault->point)))
			return 0;
	if (!of_resolutions)
		return script_expected(script, "'request'");
	return script_expected(script, of_requests ? "request, address or route"
						   : "address, route or work");
}

static int take_selector(struct script *script, struct fault *fault)
{
	const char *const what = "a count from 1, 'all', or a share from 1% to 100%";
	const struct script before = *script;
	char *last;

	if (script_at_end(script)) {
		fault->countdown = 1;
		return 0;
	}
	if (script_accept(script, "all")) {
		fault->percent = 100;
		return 0;
	}
	if (script_take(script, what))
		return -EINVAL;
	if (word_to_number(script->word, 1, UINT32_MAX, &fault->countdown))
		return 0;
	last = script->word + strlen(script->word) - 1;
	if (*last == '%') {
		*last = '\0';
		if (word_to_number(script->word, 1, 100, &fault->percent))
			return 0;
	}
	*script = before;
	return script_expected(script, what);
}

static int add_fault(struct script *script, enum fault_action action)
{
	struct fault fault = { .action = action };
	uint32_t delay_ms = 0;

	if (take_point(script, &fault))
		return -EINVAL;
	if (action == FAULT_NONE &&
	    script_take_number(script, "milliseconds", 1, LONGEST_DELAY_MS, &delay_ms))
		return -EINVAL;
	fault.delay_ns = delay_ms * NS_PER_MS;
	if (take_selector(script, &fault))
		return -EINVAL;
	if (++script->fault_count > SIM_MAX_FAULTS)
		return script_fail(script, "at most %d faults can be pending", SIM_MAX_FAULTS);
	return script->is_dry_run ? 0 : faults_add(&fault);
}

static int clear(struct script *script)
{
	script->fault_count = 0;
	if (!script->is_dry_run)
		faults_clear();
	return 0;
}

static int switch_acm(struct script *script)
{
	const bool start = script_accept(script, "start");
	unsigned int named = SIM_MAX_HOSTS;

	if (!start && !script_accept(script, "stop"))
		return script_expected(script, "start or stop");
	if (!script_at_end(script) && links_take_host(script, &named))
		return -EINVAL;
	for (unsigned int host = 0; host < script->topology->host_count; host++)
		if (!script->is_dry_run && (named == SIM_MAX_HOSTS || named == host))
			acm_set_running(host, start);
	return 0;
}

static int set_cm_timeout(struct script *script)
{
	int64_t timeout_ns;

	if (!script_accept(script, "timeout"))
		return script_expected(script, "'timeout'");
	if (links_take_time(script, &timeout_ns))
		return -EINVAL;
	if (timeout_ns % NS_PER_MS)
		return script_fail(script, "expected whole milliseconds, not '%s'", script->word);
	if (!script->is_dry_run)
		cm_set_timeout(timeout_ns);
	return 0;
}

static int disconnect(struct script *script)
{
	uint32_t service = 0;
	unsigned int count;

	if (!script_at_end(script) &&
	    script_take_number(script, "an IP port number", 1, UINT16_MAX, &service))
		return -EINVAL;
	if (script->is_dry_run)
		return 0;
	count = cm_disconnect_established((uint16_t)service);
	dprintf(script->output, "disconnected %u\n", count);
	return 0;
}

static int run_command(struct script *script)
{
	static const struct {
		const char *word;
		int (*run)(struct script *script);
	} commands[] = {
		{ "acm", switch_acm },
		{ "address", addresses_command },
		{ "clear", clear },
		{ "cm", set_cm_timeout },
		{ "device", devices_command },
		{ "lid", ports_command_lid },
		{ "port", ports_command_port },
		{ "status", status_command },
		{ "disconnect", disconnect },
		{ "link", links_command_link },
		{ "partition", links_command_partition },
		{ "heal", links_command_heal },
		{ "crash", hosts_command_crash },
		{ "start", hosts_command_start },
	};

	for (size_t i = 0; i < ARRAY_SIZE(commands); i++)
		if (script_accept(script, commands[i].word))
			return commands[i].run(script);
	for (enum fault_action action = FAULT_NONE; action <= FAULT_FAIL; action++)
		if (script_accept(script, fault_action_name(action)))
			return add_fault(script, action);
	return script_expected(script, "a control command (see rdma-sim --help)");
}

static int run_each(struct script script, int (*run)(struct script *script))
{
	int ret = 0;

	while (faults_pending(script.fault_count))
		script.fault_count++;
	for (unsigned int count = 0; !ret && script_next_command(&script); count++) {
		if (count == MOST_COMMANDS)
			return script_fail(&script, "at most %d commands can be given at once",
					   MOST_COMMANDS);
		ret = run(&script);
		if (!ret && !script_at_end(&script))
			ret = script_expected(&script, "the command's end");
	}
	return ret;
}

static int run_commands(struct script script)
{
	int ret = run_each(script, run_command);

	if (ret || script.is_dry_run)
		return ret;
	ret = hosts_update_network();
	return ret ? script_fail(&script, "cannot change the hosts' IP network: %s", strerror(-ret))
		   : 0;
}

static int declare_on_each_host(struct script script)
{
	int ret = 0;

	for (script.host = 0; !ret && script.host < script.topology->host_count; script.host++)
		ret = run_each(script, devices_declare);
	return ret;
}

static int check_and_run(struct script script, int (*run)(struct script script))
{
	static struct sim_topology copy;
	int ret;

	topology_copy(&copy, &topology_page->topology);
	script.topology = &copy;
	script.is_dry_run = true;
	ret = run(script);
	script.topology = &topology_page->topology;
	script.is_dry_run = false;
	return ret ? ret : run(script);
}

int control_declare(const char *text, char error[SIM_ERROR_SIZE])
{
	const bool has_hosts = topology_page->topology.host_count > 1;
	struct script script = { .rest = text, .output = -1 };

	if (!*text)
		script.rest = has_hosts ? SIM_DEFAULT_HOST_DEVICES : SIM_DEFAULT_DEVICES;
	script.error = error;
	return check_and_run(script, declare_on_each_host);
}

int control_run(const char *text, unsigned int host, int output, char error[SIM_ERROR_SIZE])
{
	struct script script = { .rest = text, .host = host, .output = output };

	script.error = error;
	return check_and_run(script, run_commands);
}

/* The output goes to a memfd: it may not fit a reply, and the caller's descriptor could block. */
int control_answer(struct call *call)
{
	int ret;

	call->reply_fd = memfd_create("rdma-sim-output", MFD_CLOEXEC);
	if (call->reply_fd < 0)
		return last_error();
	ret = control_run(call->request, call->host, call->reply_fd, call->reply);
	call->reply_size = strlen(call->reply);
	return ret;
}
