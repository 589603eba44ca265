// SPDX-License-Identifier: BSD-2-Clause
#include "fabric.h"

#include <arpa/inet.h>
#include <fcntl.h>
#include <inttypes.h>
#include <spawn.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/utsname.h>
#include <unistd.h>

#include "assertions.h"
#include "process.h"
#include "simulator.h"

static const struct {
	const char *name;
	unsigned int capabilities;
} fabrics[] = {
	{ "none", FABRIC_NO_DEVICES },
	{ "roce", FABRIC_DEVICES | FABRIC_IB_CM | FABRIC_ROCE },
	{ "iwarp", FABRIC_DEVICES | FABRIC_IWARP },
	{ "ib", FABRIC_DEVICES | FABRIC_IB_CM | FABRIC_INFINIBAND },
};

const char *fabric_name(void)
{
	return getenv("RDMA_TEST_FABRIC");
}

bool fabric_has(unsigned int capabilities)
{
	const char *name = fabric_name();

	for (size_t i = 0; name && i < ARRAY_SIZE(fabrics); i++) {
		if (strcmp(name, fabrics[i].name) == 0)
			return (fabrics[i].capabilities & capabilities) == capabilities;
	}
	return capabilities == 0;
}

const char *test_variable(const char *format, ...)
{
	char name[64] = "RDMA_TEST_";
	const size_t used = strlen(name);
	const char *value;
	va_list arguments;

	va_start(arguments, format);
	vsnprintf(name + used, sizeof(name) - used, format, arguments);
	va_end(arguments);
	value = getenv(name);
	require(value, "%s is not set", name);
	return value;
}

static const char *device_variable(enum fabric_device device, const char *suffix)
{
	static const char *const prefixes[] = {
		[FIRST_DEVICE] = "",
		[OTHER_DEVICE] = "OTHER_",
		[SECOND_PORT] = "PORT2_",
	};

	return test_variable("%s%s", prefixes[device], suffix);
}

const char *fabric_device_name(enum fabric_device device)
{
	return device_variable(device, "DEVICE");
}

const char *fabric_netdev(enum fabric_device device)
{
	return device_variable(device, "NETDEV");
}

const char *fabric_address_text(enum fabric_device device, int family)
{
	if (family == AF_IB)
		return device_variable(device, "GID");
	return device_variable(device, family == AF_INET6 ? "ADDR6" : "ADDR");
}

union address fabric_address(enum fabric_device device, int family)
{
	union address parsed = parse_address(fabric_address_text(device, family), 0);
	union address native = wildcard_address(AF_IB);

	if (family != AF_IB)
		return parsed;
	native.sib.sib_pkey = 0xffff;
	memcpy(&native.sib.sib_addr, &parsed.sin6.sin6_addr, sizeof(native.sib.sib_addr));
	return native;
}

long fabric_counter(const char *name)
{
	char path[128], text[32];

	if (on_simulator()) {
		const long count = simulator_counter(name);

		require(count >= 0, "the simulator does not count %s", name);
		return count;
	}
	snprintf(path, sizeof(path), "/sys/devices/memib/counters/%s", name);
	require(read_text_file(path, text, sizeof(text)), "cannot read %s", path);
	return strtol(text, NULL, 10);
}

bool kernel_has_service_commands(void)
{
	struct utsname system;

	assert_ok(uname(&system));
	return !on_simulator() && strverscmp(system.release, "6.18") >= 0;
}

static void control_memib(const char *name, const char *text)
{
	char path[128];
	int fd;

	snprintf(path, sizeof(path), "/sys/devices/memib/%s", name);
	fd = open(path, O_WRONLY | O_CLOEXEC);
	require(fd >= 0 && write(fd, text, strlen(text)) > 0, "cannot write '%s' to %s: %s", text,
		path, strerror(errno));
	close(fd);
}

void register_service(struct service_record record)
{
	char text[128];

	snprintf(text, sizeof(text), "%" PRIx64 " %s %u %x %u", record.id, record.name, record.port,
		 record.pkey ? record.pkey : 0xffff, record.only_for_port);
	control_memib("services", text);
}

void silence_administrator(bool is_silent)
{
	control_memib("sa_silent", is_silent ? "1" : "0");
}

void reset_administrator(void)
{
	silence_administrator(false);
	control_memib("services", "none");
}

long fabric_trait(const char *name)
{
	char path[128], text[32];

	if (on_simulator() || !fabric_has(FABRIC_INFINIBAND))
		return 0;
	snprintf(path, sizeof(path), "/sys/module/memib/parameters/%s", name);
	require(read_text_file(path, text, sizeof(text)), "cannot read %s", path);
	return strtol(text, NULL, 10);
}

pid_t fabric_command_start(const char *action)
{
	char *const argv[] = { "sh", "-c", "exec fabric $0", (char *)action, NULL };
	pid_t command;

	ck_assert_int_eq(posix_spawnp(&command, argv[0], NULL, NULL, argv, environ), 0);
	return command;
}

void fabric_command(const char *action)
{
	await_clean_exit(fabric_command_start(action));
}

void connect_peer(void)
{
	fabric_command("peer true");
}

union address wildcard_address(int family)
{
	union address address = { .storage.ss_family = family };

	return address;
}

union address parse_address(const char *text, uint16_t port)
{
	int family = strchr(text, ':') ? AF_INET6 : AF_INET;
	union address address = wildcard_address(family);
	void *host = family == AF_INET6 ? (void *)&address.sin6.sin6_addr : &address.sin.sin_addr;

	require(inet_pton(family, text, host) == 1, "'%s' is not an IP address", text);
	return with_port(&address.sa, port);
}

socklen_t address_size(const struct sockaddr *address)
{
	switch (address->sa_family) {
	case AF_INET:
		return sizeof(struct sockaddr_in);
	case AF_INET6:
		return sizeof(struct sockaddr_in6);
	case AF_IB:
		return sizeof(struct sockaddr_ib);
	default:
		return sizeof(address->sa_family);
	}
}

static union address copy_address(const struct sockaddr *address)
{
	union address copy = wildcard_address(AF_UNSPEC);

	memcpy(&copy, address, address_size(address));
	return copy;
}

union address with_port(const struct sockaddr *address, uint16_t port)
{
	union address copy = copy_address(address);

	if (address->sa_family == AF_IB) {
		copy.sib.sib_sid = htobe64((be64toh(copy.sib.sib_sid) & ~0xffffULL) | port);
		copy.sib.sib_sid_mask |= htobe64(RDMA_IB_IP_PORT_MASK);
	} else if (address->sa_family == AF_INET6) {
		copy.sin6.sin6_port = htons(port);
	} else {
		copy.sin.sin_port = htons(port);
	}
	return copy;
}

uint16_t address_port(const struct sockaddr *address)
{
	union address copy = copy_address(address);

	if (address->sa_family == AF_IB)
		return (uint16_t)be64toh(copy.sib.sib_sid);
	return ntohs(address->sa_family == AF_INET6 ? copy.sin6.sin6_port : copy.sin.sin_port);
}

bool same_host(const struct sockaddr *a, const struct sockaddr *b)
{
	union address x = copy_address(a);
	union address y = copy_address(b);

	if (a->sa_family != b->sa_family)
		return false;
	if (a->sa_family == AF_IB)
		return memcmp(x.sib.sib_addr.sib_raw, y.sib.sib_addr.sib_raw,
			      sizeof(x.sib.sib_addr.sib_raw)) == 0;
	if (a->sa_family == AF_INET6)
		return IN6_ARE_ADDR_EQUAL(&x.sin6.sin6_addr, &y.sin6.sin6_addr);
	return x.sin.sin_addr.s_addr == y.sin.sin_addr.s_addr;
}
