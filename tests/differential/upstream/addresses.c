// SPDX-License-Identifier: BSD-2-Clause
/* Ids before any connection: devices, channels, binding, resolution, options and migration. */
#include <fcntl.h>
#include <infiniband/ib.h>
#include <poll.h>

#include "scenario.h"

/* Reserved for documentation, and on no link of the guest. */
#define FOREIGN_HOST "203.0.113.1"

static const enum rdma_port_space spaces[] = { RDMA_PS_TCP, RDMA_PS_UDP, RDMA_PS_IB,
					       RDMA_PS_IPOIB };

static void event_names(int variant UNUSED)
{
	for (int type = RDMA_CM_EVENT_ADDR_RESOLVED; type <= RDMA_CM_EVENT_TIMEWAIT_EXIT; type++)
		note("name", "%s", rdma_event_str(type));
	note("name", "%s", rdma_event_str(1000));
}

static void device_list(int variant UNUSED)
{
	int count = -1;
	struct ibv_context **first = rdma_get_devices(&count);
	struct ibv_context **second = rdma_get_devices(NULL);

	REQUIRE(first && second && count > 0);
	for (int i = 0; i < count; i++) {
		note(ibv_get_device_name(first[i]->device), "object %u", object(first[i]));
		FACT(first[i] == second[i]);
	}
	FACT(!first[count] && !second[count]);
	rdma_free_devices(first);
	rdma_free_devices(second);
	describe_id("on a listed device", bound_id(RDMA_PS_TCP));
}

static void idle_channel(int variant UNUSED)
{
	struct rdma_event_channel *channel = rdma_create_event_channel();
	struct rdma_cm_event *event;
	int fd;

	REQUIRE(channel);
	fd = channel->fd;
	CALL(fcntl(fd, F_GETFD));
	CALL(fcntl(fd, F_GETFL));
	note_whether_event_waits(channel);
	MUST(fcntl(fd, F_SETFL, O_NONBLOCK));
	CALL(rdma_get_cm_event(channel, &event));
	rdma_destroy_event_channel(channel);
	CALL(fcntl(fd, F_GETFD));
}

/* Debian declares it in rsocket.h, which we do not have. */
int rpoll(struct pollfd *fds, nfds_t count, int timeout_ms);

static void rpoll_on_a_channel(int variant UNUSED)
{
	struct rdma_cm_id *id = new_id(RDMA_PS_TCP);
	struct pollfd readable = { .fd = id->channel->fd, .events = POLLIN };

	CALL(rpoll(&readable, 1, 0));
	CALL(rpoll(&readable, 1, 1));
	MUST(rdma_resolve_addr(id, NULL, service_address(), TIMEOUT_MS));
	CALL(rpoll(&readable, 1, -1));
	note("revents", "%#x", readable.revents);
}

static void listen_unbound(int variant)
{
	struct rdma_cm_id *id = new_id(spaces[variant]);

	describe_id("new", id);
	CALL(rdma_listen(id, 0));
	describe_id("listening", id);
	CALL(rdma_listen(id, 8));
	CALL(rdma_destroy_id(id));
}

static void bind_addresses(int variant)
{
	const char *const hosts[] = { "0.0.0.0", "::", own_host(0), own_host(1), other_host() };

	for (int i = 0; i < COUNT(hosts); i++) {
		struct rdma_cm_id *id = new_id(RDMA_PS_TCP);

		CALL(rdma_bind_addr(id, address(hosts[i], variant ? service_port : 0)));
		describe_id("bound", id);
		CALL(rdma_listen(id, 1));
		describe_id("listening", id);
		CALL(rdma_destroy_id(id));
		forget_objects();
	}
}

static void bind_conflicts(int variant UNUSED)
{
	struct rdma_cm_id *owner = listening_id(RDMA_PS_TCP, own_host(0));
	struct rdma_cm_id *id = new_id(RDMA_PS_TCP);

	CALL(rdma_bind_addr(owner, address(own_host(0), 0)));
	CALL(rdma_bind_addr(id, service_address()));
	CALL(rdma_bind_addr(id, address("0.0.0.0", service_port)));
	CALL(rdma_bind_addr(id, address(FOREIGN_HOST, service_port)));
	CALL(rdma_bind_addr(id, address("fe80::1", service_port)));
	describe_id("after failed binds", id);
	CALL(rdma_bind_addr(id, address(other_host(), service_port)));
	describe_id("on the other device", id);
	CALL(rdma_bind_addr(new_id(RDMA_PS_UDP), service_address()));
}

static void bind_ib_wildcard(int variant UNUSED)
{
	struct rdma_cm_id *id = new_id(RDMA_PS_IB);
	struct sockaddr_ib wildcard = native_address("::", RDMA_PS_IB, service_port);

	CALL(rdma_bind_addr(id, (struct sockaddr *)&wildcard));
	describe_id("bound", id);
}

static void resolve_steps(int variant)
{
	const char *host = own_host(variant % 2);
	struct rdma_cm_id *id = new_id(RDMA_PS_TCP);
	struct sockaddr *source = variant / 2 == 1 ? address(host, 0) : NULL;

	if (variant / 2 == 2)
		MUST(rdma_bind_addr(id, address(host, service_port)));
	MUST(rdma_resolve_addr(id, source, address(host, 1234), TIMEOUT_MS));
	describe_id("resolving", id);
	pass_event(id, RDMA_CM_EVENT_ADDR_RESOLVED);
	describe_id("address resolved", id);
	resolve_route(id);
	describe_id("route resolved", id);
	CALL(rdma_destroy_id(id));
}

static void resolve_failures(int variant UNUSED)
{
	struct rdma_cm_id *id = new_id(RDMA_PS_TCP);

	CALL(rdma_resolve_addr(id, address(FOREIGN_HOST, 0), service_address(), TIMEOUT_MS));
	CALL(rdma_resolve_addr(id, address(own_host(1), 0), service_address(), TIMEOUT_MS));
	id = new_id(RDMA_PS_TCP);
	resolve_address(id, own_host(0));
	CALL(rdma_resolve_addr(id, NULL, service_address(), TIMEOUT_MS));
	CALL(rdma_resolve_route(id, 0));
	resolve_route(id);
	CALL(rdma_resolve_route(id, TIMEOUT_MS));
	describe_id("resolved", id);
}

static int set_flag(struct rdma_cm_id *id, int name, int value)
{
	return rdma_set_option(id, RDMA_OPTION_ID, name, &value, sizeof(value));
}

static void option_checks(int variant)
{
	struct rdma_cm_id *id = new_id(spaces[variant]);
	uint8_t zeros[sizeof(struct ibv_path_data)] = { 0 };
	const size_t lengths[] = { 0, 1, sizeof(int), sizeof(zeros) };

	for (int level = RDMA_OPTION_ID; level <= RDMA_OPTION_IB + 1; level++) {
		for (int name = 0; name <= RDMA_OPTION_ID_ACK_TIMEOUT + 1; name++) {
			note("option", "level %d name %d", level, name);
			for (int i = 0; i < COUNT(lengths); i++)
				CALL(rdma_set_option(id, level, name, zeros, lengths[i]));
		}
	}
}

static void shared_port(int variant)
{
	const int name = variant ? RDMA_OPTION_ID_AFONLY : RDMA_OPTION_ID_REUSEADDR;
	struct rdma_cm_id *first = new_id(RDMA_PS_TCP);
	struct rdma_cm_id *second = new_id(RDMA_PS_TCP);
	const char *second_host = variant ? "::" : "0.0.0.0";

	CALL(set_flag(first, name, 1));
	CALL(rdma_bind_addr(first, address("0.0.0.0", service_port)));
	CALL(set_flag(second, name, 0));
	CALL(rdma_bind_addr(second, address(second_host, service_port)));
	CALL(set_flag(second, name, 1));
	CALL(rdma_bind_addr(second, address(second_host, service_port)));
	CALL(rdma_listen(first, 1));
	CALL(set_flag(first, name, 0));
}

static void migrate_queued_event(int variant UNUSED)
{
	struct rdma_cm_id *id = new_id(RDMA_PS_TCP);
	struct rdma_event_channel *old = id->channel;
	struct rdma_event_channel *target = rdma_create_event_channel();

	REQUIRE(target);
	MUST(rdma_resolve_addr(id, NULL, service_address(), TIMEOUT_MS));
	CALL(rdma_migrate_id(id, target));
	FACT(id->channel == target);
	note_whether_event_waits(old);
	pass_event(id, RDMA_CM_EVENT_ADDR_RESOLVED);
	CALL(rdma_migrate_id(id, target));
	resolve_route(id);
	describe_id("migrated", id);
	CALL(rdma_destroy_id(id));
}

const struct scenario address_scenarios[] = {
	SCENARIO(event_names, 1, ON_ALL),
	SCENARIO(device_list, 1, ON_ALL),
	SCENARIO(idle_channel, 1, ON_ALL),
	SCENARIO(rpoll_on_a_channel, 1, ON_ALL),
	SCENARIO(listen_unbound, COUNT(spaces), ON_ALL),
	SCENARIO(bind_addresses, 2, ON_ALL),
	SCENARIO(bind_conflicts, 1, ON_ALL),
	SCENARIO(bind_ib_wildcard, 1, ON_ALL),
	SCENARIO(resolve_steps, 6, ON_ALL),
	SCENARIO(resolve_failures, 1, ON_ALL),
	SCENARIO(option_checks, 2, ON_ALL),
	SCENARIO(shared_port, 2, ON_ALL),
	SCENARIO(migrate_queued_event, 1, ON_ALL),
	{ 0 },
};
