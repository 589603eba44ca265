/* SPDX-License-Identifier: BSD-2-Clause */
/* The guest's fabric, as the RDMA_TEST_* variables describe it. */
#ifndef TEST_FABRIC_H
#define TEST_FABRIC_H

#include <infiniband/ib.h>
#include <netinet/in.h>
#include <stdbool.h>
#include <stdint.h>
#include <sys/socket.h>
#include <sys/types.h>

/* Any address that the library takes. */
union address {
	struct sockaddr sa;
	struct sockaddr_in sin;
	struct sockaddr_in6 sin6;
	struct sockaddr_ib sib;
	struct sockaddr_storage storage;
};

enum fabric_device {
	FIRST_DEVICE,
	OTHER_DEVICE,
	/* InfiniBand only: the first device's other port. It has no device name of its own. */
	SECOND_PORT,
};

enum fabric_capability {
	FABRIC_DEVICES = 1 << 0,
	/* The InfiniBand connection protocol, with its paths, datagrams and multicast. */
	FABRIC_IB_CM = 1 << 1,
	FABRIC_ROCE = 1 << 2,
	FABRIC_IWARP = 1 << 3,
	FABRIC_INFINIBAND = 1 << 4,
	FABRIC_NO_DEVICES = 1 << 5,
};

/* Returns NULL outside the guest and the simulator. */
const char *fabric_name(void);
/* True if the fabric has every one of these capabilities. */
bool fabric_has(unsigned int capabilities);

/* Returns RDMA_TEST_<formatted name>, which must be set. */
const char *test_variable(const char *format, ...) __attribute__((format(printf, 1, 2)));

const char *fabric_device_name(enum fabric_device device);
const char *fabric_netdev(enum fabric_device device);
/* The family is AF_INET or AF_INET6; on InfiniBand, AF_IB gives the GID. */
const char *fabric_address_text(enum fabric_device device, int family);
/*
 * The address has port 0. For AF_IB it has the default pkey, and a service ID that fits any port
 * space.
 */
union address fabric_address(enum fabric_device device, int family);

/* InfiniBand only: one of the counters that docs/test-guest.md lists. */
long fabric_counter(const char *name);

/* Whether the commands of Linux 6.18 exist: those for RAI_SA and rdma_write_cm_event(). */
bool kernel_has_service_commands(void);

struct service_record {
	uint64_t id;
	const char *name;
	unsigned int port;	    /* as `fabric port-up` counts them */
	uint16_t pkey;		    /* 0 for the default one */
	unsigned int only_for_port; /* 0 if every port can find the record */
};

/* These three control the subnet administrator of the guest's InfiniBand fabric. */
void register_service(struct service_record record);
void silence_administrator(bool is_silent);
/* The administrator answers, and has no service record. */
void reset_administrator(void);

/* A parameter of the InfiniBand module, as docs/adapters.md lists them. 0 on other fabrics. */
long fabric_trait(const char *name);

/* Runs the guest's `fabric` command, as in fabric_command("port-down 3"), and waits for it. */
void fabric_command(const char *action);
/*
 * Starts the command and returns its process, for await_clean_exit(). Removing a software device
 * needs this, since the removal blocks while the test has the device open.
 */
pid_t fabric_command_start(const char *action);
/* Sets the guest's second host up. Use it as an unchecked fixture before open_on_peer(). */
void connect_peer(void);

/* Ports are in host order. */
union address parse_address(const char *text, uint16_t port);
union address wildcard_address(int family);
union address with_port(const struct sockaddr *address, uint16_t port);
uint16_t address_port(const struct sockaddr *address);
socklen_t address_size(const struct sockaddr *address);
/* Compares the family and the IP address or GID, but not the port. */
bool same_host(const struct sockaddr *a, const struct sockaddr *b);

#endif
