// SPDX-License-Identifier: BSD-2-Clause
#include "sim/daemon/daemon.h"

#include <fcntl.h>
#include <signal.h>
#include <stdalign.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "common/clock.h"
#include "common/fd.h"
#include "common/macros.h"
#include "sim/common/sockets.h"
#include "sim/daemon/capture.h"
#include "sim/daemon/control.h"
#include "sim/daemon/faults.h"
#include "sim/daemon/links.h"
#include "sim/daemon/listeners.h"
#include "sim/daemon/loop.h"

/* The daemon exits after this if its launcher was killed before it could take a reference. */
#define STARTUP_TIMEOUT_NS (30 * NS_PER_S)

struct session {
	struct source source;
	struct list_node node;
	struct listener_set *through;
	struct listener_set *added; /* or NULL */
	uint32_t number;
	pid_t pid;
	bool has_reference;
	struct usage usage;
};

static const char *fabric_name;
static struct listener_set *first_listeners;
static struct list sessions;
static uint32_t last_session;
static int references;
static bool was_referenced;
static bool has_ended;

static void end_if_unreferenced(struct timer *unused)
{
	(void)unused;
	has_ended = !references;
}

static int set_reference(struct session *session, bool has_reference)
{
	if (has_ended)
		return -ENODEV;
	if (session->has_reference != has_reference) {
		references += has_reference ? 1 : -1;
		session->has_reference = has_reference;
		was_referenced = true;
		end_if_unreferenced(NULL);
	}
	return references;
}

static int answer_hello(const struct session *session, struct call *call)
{
	const struct sim_hello *hello = call->request;
	struct sim_welcome *welcome = call->reply;

	if (hello->version != SIM_PROTOCOL_VERSION || hello->page_size != sizeof(*topology_page))
		return -EPROTO;
	*welcome = (struct sim_welcome){ .session = call->session,
					 .host = call->host,
					 .origin = session->through->origin };
	snprintf(welcome->fabric, sizeof(welcome->fabric), "%s", fabric_name);
	call->reply_size = sizeof(*welcome);
	call->reply_fd = topology_page_open();
	return call->reply_fd < 0 ? call->reply_fd : 0;
}

static int renumber(struct session *session, struct call *call)
{
	struct sim_welcome *welcome = call->reply;

	session->number = ++last_session;
	registry_renumber(call->session, session->number);
	cm_renumber(call->session, session->number);
	welcome->session = session->number;
	call->reply_size = sizeof(*welcome);
	return 0;
}

static int open_socket(struct call *call)
{
	const int32_t *type = call->request;

	call->reply_fd = sim_socket(*type);
	return call->reply_fd < 0 ? call->reply_fd : 0;
}

static int answer(struct session *session, int32_t number, struct call *call)
{
	switch (number) {
	case SIM_CALL_HELLO:
		return answer_hello(session, call);
	case SIM_CALL_REF:
	case SIM_CALL_UNREF:
		return set_reference(session, number == SIM_CALL_REF);
	case SIM_CALL_RENUMBER:
		return renumber(session, call);
	case SIM_CALL_CONTROL:
		return control_answer(call);
	case SIM_CALL_CM_OPEN:
		return cm_open(call);
	case SIM_CALL_CM_COMMAND:
		return cm_command(call);
	case SIM_CALL_CLAIM_QPS:
	case SIM_CALL_WATCH_DEVICE:
	case SIM_CALL_ATTACH:
	case SIM_CALL_DETACH:
	case SIM_CALL_LIST_GROUP:
		return registry_answer(number, call);
	case SIM_CALL_SHARE_USAGE:
		return usage_accept(&session->usage, call);
	case SIM_CALL_COUNTERS:
		return usage_answer_counters(call);
	case SIM_CALL_OPEN_QUEUES:
		return links_answer_queues(call);
	case SIM_CALL_COUNT_WORK:
		return (int)faults_apply(FAULT_AT_WORK).status;
	case SIM_CALL_START_CAPTURE:
	case SIM_CALL_CAPTURE:
	case SIM_CALL_CHECK_CAPTURE:
		return capture_answer(number, call);
	case SIM_CALL_OPEN_SOCKET:
		return open_socket(call);
	case SIM_CALL_OPEN_NAMESPACE:
		return hosts_answer_namespace(call);
	case SIM_CALL_ADD_LISTENER:
		return session->through->origin == SIM_FROM_FILE
			       ? listeners_answer_add(&session->added, call)
			       : -EINVAL;
	default:
		return -ENOSYS;
	}
}

static void end_session(struct session *session)
{
	set_reference(session, false);
	registry_end_session(session->number);
	usage_retire(&session->usage);
	loop_remove(&session->source);
	list_remove(&sessions, &session->node);
	listeners_put(session->through);
	listeners_put(session->added);
	free(session);
}

static int serve_call(struct session *session)
{
	static alignas(max_align_t) char request[SIM_MAX_PAYLOAD + 1];
	static alignas(max_align_t) char reply[SIM_MAX_PAYLOAD];
	struct sim_message message = { .payload = request, .size = SIM_MAX_PAYLOAD };
	struct call call = { .session = session->number,
			     .pid = session->pid,
			     .host = session->through->host,
			     .request = request,
			     .request_fd = -1,
			     .reply = reply,
			     .reply_fd = -1 };
	int ret = sim_receive(session->source.fd, &message);

	if (!ret) {
		call.request_size = message.size;
		call.request_fd = message.fd;
		memset(request + message.size, 0, sizeof(request) - message.size);
		memset(reply, 0, sizeof(reply));
		ret = answer(session, message.word, &call);
	} else if (ret != -EMFILE) {
		return ret == -EAGAIN ? 0 : ret;
	}

	/* A caller waits for each reply, so one whose socket is full has broken the protocol. */
	message = (struct sim_message){ ret, reply, call.reply_size, call.reply_fd };
	ret = sim_send(session->source.fd, &message);
	if (call.request_fd >= 0)
		fd_close(call.request_fd);
	if (call.reply_fd >= 0)
		fd_close(call.reply_fd);
	return ret;
}

static void session_ready(struct source *source, bool hung_up)
{
	struct session *session = container_of(source, struct session, source);

	if (hung_up || serve_call(session))
		end_session(session);
}

int daemon_add_client(int fd, struct listener_set *set, pid_t pid)
{
	struct session *session = malloc(sizeof(*session));
	int ret;

	if (!session)
		return -ENOMEM;
	*session = (struct session){ .source = { fd, session_ready },
				     .through = set,
				     .number = ++last_session,
				     .pid = pid };
	ret = loop_add(&session->source);
	if (ret) {
		free(session);
		return ret;
	}
	set->references++;
	list_append(&sessions, &session->node);
	return 0;
}

void daemon_kill_guests(unsigned int host)
{
	const struct session *each;

	list_for_each(each, &sessions, node)
		if (each->through->origin == SIM_FROM_GUEST && each->through->host == host &&
		    each->pid > 0 && !each->has_reference)
			kill(each->pid, SIGKILL);
}

/* With hosts, only launchers connect here, and then move to a host. */
static int open_first_listeners(int listener, bool has_hosts)
{
	int ret;

	first_listeners = listeners_new(has_hosts ? SIM_FROM_OUTSIDE : SIM_FROM_OWN, 0);
	if (!first_listeners)
		return -ENOMEM;
	ret = listeners_add(first_listeners, SIM_SERVICE_CALLS, listener);
	return ret || has_hosts ? ret : listeners_complete(first_listeners, fabric_name);
}

/* Fails at start-up, with a reason, if the daemon has no descriptor left for a first session. */
static int check_room_for_session(int listener)
{
	const int fd = fcntl(listener, F_DUPFD_CLOEXEC, 0);

	if (fd < 0)
		return last_error();
	fd_close(fd);
	return 0;
}

int daemon_prepare(const char *fabric, int listener, uint64_t seed, unsigned int host_count)
{
	static struct timer startup_deadline = { .expired = end_if_unreferenced };
	int ret = loop_init();

	if (ret)
		return ret;
	ret = topology_page_init(seed);
	if (ret)
		return ret;
	ret = links_init();
	if (ret)
		return ret;
	fabric_name = fabric;
	topology_page->topology.host_count = host_count;
	cm_init(fabric);
	ret = open_first_listeners(listener, host_count > 1);
	if (ret)
		return ret;
	timer_start(&startup_deadline, STARTUP_TIMEOUT_NS);
	return check_room_for_session(listener);
}

bool daemon_run(void)
{
	while (!has_ended)
		loop_run_once();
	listeners_remove_file();
	listeners_close(first_listeners);
	return was_referenced;
}
