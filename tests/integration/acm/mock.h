/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * A stand-in for ibacm. It has no thread: the test takes each request and answers it, and so
 * decides the order of events. The wire format is declared here again, apart from the library's.
 */
#ifndef TEST_MOCK_H
#define TEST_MOCK_H

#include "support.h"

/* Longer than any test, so that no lookup ends unless the test ends it. */
#define LONG_TIMEOUT_MS 600000

/* No host has this address. */
#define REMOTE_NODE "192.0.2.77"

#define PATH_FLAGS	  0x2b
#define ENTRY_SOURCE	  1
#define ENTRY_DESTINATION 2
#define ENTRY_NO_DELAY	  0x40000000
#define HEADER_SIZE	  16

enum transport {
	UNIX_SOCKET,
	TCP_SOCKET,
	TRANSPORTS,
};

enum entry_type {
	ENTRY_IPV4 = 2,
	ENTRY_IPV6 = 3,
	ENTRY_PATH = 0x10,
};

struct entry {
	uint32_t flags;
	uint32_t type : 16;
	union {
		uint8_t host[64];
		struct ibv_path_record path;
	};
};

struct message {
	uint8_t version;
	uint8_t opcode;
	uint8_t status;
	uint8_t scratch[3];
	uint16_t length;
	uint64_t transaction;
	struct entry entries[8];
	/* The connection that the message travels on. This field is not sent. */
	int fd;
};

/* Gives each test an empty RDMACM_ACM_DIR and a long ACM timeout, and stops the mock afterwards. */
void add_mock_fixture(TCase *tests);
void set_acm_timeout(int ms);

void mock_start(enum transport transport);
/* Closes every connection, but leaves the files behind, as a killed daemon does. */
void mock_stop(void);
uint16_t mock_tcp_port(void);
void mock_write_port_file(const char *text);
/* No client gets in until the next mock_take(). */
void mock_fill_queue(void);
/* The connections accepted since mock_start(). */
int mock_connections(void);
/* The connections dropped since mock_start() because a stray byte followed the request. */
int mock_withdrawals(void);
/* Accepts a connection, and reads nothing until a byte follows its request. */
void mock_stall_until_withdrawal(void);
/* Nobody has connected or sent anything that is not taken yet. */
bool mock_is_idle(void);

/* Waits for the next request on any connection. */
struct message mock_take(void);
/* Tolerates a client that has already closed its connection. */
void mock_send_part(const struct message *reply, size_t from, size_t to);
void mock_send(const struct message *reply);
void mock_answer(const struct message *request, struct ibv_path_record path);
void mock_refuse(const struct message *request);
void mock_hang_up(const struct message *request);

/* A successful reply with no entries. */
struct message reply_to(const struct message *request);
void add_path(struct message *reply, uint32_t flags, struct ibv_path_record path);
void add_source(struct message *reply, union address source);
void assert_entry_names(const struct entry *entry, uint32_t flags, union address address);

/* One lookup, answered with a path that no other gets. */
void assert_lookup_works(void);

#endif
