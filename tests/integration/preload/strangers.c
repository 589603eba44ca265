// SPDX-License-Identifier: BSD-2-Clause
/*
 * An RDMA peer that does not hold the TCP connection can neither read nor add a byte. The true
 * peer is a plain socket here, so that the mock has no rival.
 */
#include "mock_peer.h"
#include "suites.h"

enum {
	NOBODY = 65534
};

static const struct nonce chosen_by_mock = { "chosen by mock" };

static struct move_message echo_of(struct nonce secret)
{
	return (struct move_message){ .type = MOVE_ECHO, .nonce = secret };
}

/*
 * The client is plain, and lets others listen on its port, as SO_REUSEADDR does. With MOVE_TTL it
 * claims the opposite, which gives the mock what only the client's own user could have.
 */
static struct link link_with_open_port(int *side_listener, int ttl)
{
	struct link link = { .listener = new_listener(first_address()) };
	const union address server = name_of(link.listener);

	link.client = plain_socket(SOCK_STREAM, first_address());
	set_option(link.client, SOL_SOCKET, SO_REUSEADDR, 1);
	set_option(link.client, IPPROTO_IP, IP_TTL, ttl);
	assert_ok((int)syscall(SYS_connect, link.client, &server.sa, sizeof(server.sin)));
	*side_listener = plain_listener(name_of(link.client));
	link.server = accept_next(link.listener);
	assert_talk(link.client, link.server);
	return link;
}

static struct link link_with_plain_server(void)
{
	struct link link = { .listener = plain_listener(first_address()) };

	link.client = new_client(name_of(link.listener));
	link.server = (int)syscall(SYS_accept4, link.listener, NULL, NULL, 0);
	assert_talk(link.client, link.server);
	return link;
}

static void assert_undisturbed(struct link link, const struct mock_peer *mock)
{
	put_text(link.client, "private");
	put_text(link.server, "secret");
	expect_text(link.server, "private");
	expect_text(link.client, "secret");
	assert_talk_by_tcp(link.client, link.server);
	assert_ok(shutdown(link.client, SHUT_WR));
	expect_end(link.server);
	assert_ok(shutdown(link.server, SHUT_WR));
	expect_end(link.client);
	ck_assert(mock_ring_is_untouched(mock));
}

/* Plays a client that has the library. A relay would be at `port_error` from the server's port. */
static struct link prove_both_ways(struct mock_peer *mock, __be16 port_error)
{
	int side_listener;
	const struct link link = link_with_open_port(&side_listener, MOVE_TTL);
	const struct move_invitation invitation = take_invitation(side_listener);
	struct move_token token;

	ck_assert(mock_connect(mock, invitation));
	ck_assert_uint_eq(be64toh(mock_await(mock, MOVE_PAUSE).offset), strlen("answer"));
	mock_send(mock, challenge_after("answer", chosen_by_mock));
	await_input(link.client);
	ck_assert_int_eq(read(link.client, &token, sizeof(token)), sizeof(token));
	mock_send(mock, echo_of(token.secret));

	mock_send(mock, pause_after("question"));
	token = token_for(mock_await(mock, MOVE_CHALLENGE).nonce,
			  invitation.rdma_port ^ port_error);
	ck_assert_int_eq(write(link.client, &token, sizeof(token)), sizeof(token));
	return link;
}

/* Shows that the mock speaks the protocol, so that the others are kept out for the right reason. */
START_TEST(a_peer_that_holds_the_connection_is_let_in)
{
	struct mock_peer *mock = mock_create();
	const struct link link = prove_both_ways(mock, 0);

	mock_await(mock, MOVE_ECHO);
	mock_write(mock, "by RDMA");
	expect_text(link.server, "by RDMA");
	put_text(link.server, "and back");
	mock_await(mock, MOVE_DATA);
	ck_assert_str_eq(mock->memory.ring, "and back");
}
END_TEST

START_TEST(a_stranger_that_relays_the_proofs_causes_a_reset)
{
	struct mock_peer *mock = mock_create();
	const struct link link = prove_both_ways(mock, htobe16(1));

	mock_write(mock, "forged data");
	expect_reset(link.server);
	assert_traced("fd %d is reset: ", link.server);
	ck_assert(mock_ring_is_untouched(mock));
}
END_TEST

START_TEST(a_request_without_the_invitations_secret_is_rejected)
{
	struct mock_peer *stranger = mock_create();
	struct mock_peer *invited = mock_create();
	int side_listener;
	struct move_invitation invitation;
	struct move_invitation guess;

	link_with_open_port(&side_listener, MOVE_TTL);
	guess = invitation = take_invitation(side_listener);
	guess.secret.bytes[NONCE_SIZE - 1] ^= 1;
	ck_assert(!mock_connect(stranger, guess));
	ck_assert(mock_connect(invited, invitation));
}
END_TEST

enum trick {
	STAY_SILENT,
	ECHO_A_GUESS,
	CHALLENGE_AND_ECHO_A_GUESS,
	CLAIM_A_TOKEN_WAS_SENT,
	HANG_UP,
	TRICKS,
};

/* The stranger knows what the library's program has read, and guesses what it has written. */
static void play_trick(struct mock_peer *mock, enum trick trick, const char *read,
		       const char *written)
{
	mock_send(mock, pause_after(read));
	mock_await(mock, MOVE_CHALLENGE);
	mock_write(mock, "forged data");
	if (trick == CHALLENGE_AND_ECHO_A_GUESS) {
		mock_send(mock, challenge_after(written, chosen_by_mock));
		/* Time for a token to go out, if the library would send one. */
		usleep(50000);
	}
	if (trick == ECHO_A_GUESS || trick == CHALLENGE_AND_ECHO_A_GUESS)
		mock_send(mock, echo_of((struct nonce){ { 0 } }));
	if (trick == CLAIM_A_TOKEN_WAS_SENT)
		mock_send(mock,
			  (struct move_message){ .type = MOVE_STOP, .flags = STOP_TOKEN_WAS_SENT });
	if (trick == HANG_UP)
		assert_ok(rdma_disconnect(mock->id));
}

START_TEST(a_stranger_on_the_servers_host_neither_reads_nor_adds_a_byte)
{
	struct mock_peer *mock = mock_create();
	const struct link link = link_with_plain_server();

	mock_invite(mock, dial_client(first_address(), name_of(link.client)), name_of(link.server));
	mock_accept(mock);
	play_trick(mock, _i, "answer", "question");
	assert_undisturbed(link, mock);
}
END_TEST

START_TEST(a_stranger_on_the_clients_port_neither_reads_nor_adds_a_byte)
{
	struct mock_peer *mock = mock_create();
	int side_listener;
	const struct link link = link_with_open_port(&side_listener, MOVE_TTL);

	ck_assert(mock_connect(mock, take_invitation(side_listener)));
	assert_ok(close(side_listener));
	mock_await(mock, MOVE_PAUSE);
	play_trick(mock, _i, "question", "anthem");
	assert_undisturbed(link, mock);
}
END_TEST

START_TEST(an_invitation_from_another_host_is_ignored)
{
	struct mock_peer *mock = mock_create();
	const struct link link = link_with_plain_server();
	const int side = dial_client(fabric_address(OTHER_DEVICE, AF_INET), name_of(link.client));
	char byte;

	mock_invite(mock, side, name_of(link.server));
	await_input(side);
	ck_assert_int_le(read(side, &byte, 1), 0);
	assert_undisturbed(link, mock);
	assert_no_event(mock->id->channel);
}
END_TEST

START_TEST(an_invitation_for_another_connection_is_ignored)
{
	struct mock_peer *mock = mock_create();
	const struct link link = link_with_plain_server();

	mock_invite(mock, dial_client(first_address(), name_of(link.client)), name_of(link.client));
	assert_undisturbed(link, mock);
	assert_no_event(mock->id->channel);
}
END_TEST

/* The usual initial TTLs, one above the library's, and a client with the library behind a router.
 */
static const int other_ttls[] = { 64, 128, 255, MOVE_TTL + 1, MOVE_TTL - 1 };

START_TEST(a_server_never_calls_a_port_that_is_not_reserved)
{
	int side_listener;
	const struct link link = link_with_open_port(&side_listener, other_ttls[_i]);

	assert_talk_by_tcp(link.client, link.server);
	ck_assert_int_eq(poll(&(struct pollfd){ side_listener, POLLIN, 0 }, 1, 0), 0);
	assert_traced("fd %d uses TCP: %s", link.server,
		      other_ttls[_i] == MOVE_TTL - 1 ? "more routers"
						     : "the client has no preload");
}
END_TEST

START_TEST(a_setting_lets_a_server_call_across_routers)
{
	int side_listener;

	setenv("RDMACM_PRELOAD_ROUTERS", "2", 1);
	link_with_open_port(&side_listener, MOVE_TTL - 2);
	ck_assert_uint_eq(be64toh(take_invitation(side_listener).magic), MOVE_MAGIC);
}
END_TEST

enum reuse {
	NO_REUSE,
	REUSE_BEFORE_CONNECT,
	REUSE_AFTER_CONNECT,
	REUSES,
};

static struct link link_with(enum reuse reuse)
{
	const int client = new_socket(AF_INET, SOCK_STREAM);
	struct link link;

	if (reuse == REUSE_BEFORE_CONNECT)
		set_option(client, SOL_SOCKET, SO_REUSEADDR, 1);
	link = join(client, new_listener(first_address()));
	if (reuse == REUSE_AFTER_CONNECT)
		set_option(client, SOL_SOCKET, SO_REUSEADDR, 1);
	return link;
}

START_TEST(a_client_sees_its_own_options_and_moves)
{
	const int ttl = get_option(new_socket(AF_INET, SOCK_STREAM), IPPROTO_IP, IP_TTL);
	const struct link link = link_with(_i);

	ck_assert_int_eq(get_option(link.client, SOL_SOCKET, SO_REUSEPORT), 0);
	ck_assert_int_eq(get_option(link.client, SOL_SOCKET, SO_REUSEADDR), _i != NO_REUSE);
	assert_fails(setsockopt(link.client, IPPROTO_IP, IP_TTL, &(int){ 999 }, sizeof(int)),
		     EINVAL);
	ck_assert_int_eq(get_option(link.client, IPPROTO_IP, IP_TTL), ttl);
	assert_talk_by_rdma(link.client, link.server);
}
END_TEST

START_TEST(a_program_can_share_its_clients_port_as_over_tcp)
{
	const union address address = name_of(link_with(_i).client);
	const int fd = new_socket(AF_INET, SOCK_STREAM);

	set_option(fd, SOL_SOCKET, SO_REUSEADDR, 1);
	if (_i == NO_REUSE) {
		assert_fails(bind(fd, &address.sa, sizeof(address.sin)), EADDRINUSE);
	} else {
		assert_ok(bind(fd, &address.sa, sizeof(address.sin)));
		assert_ok(listen(fd, 1));
	}
}
END_TEST

static bool can_bind_closed_clients_port(void)
{
	const struct link link = link_with(REUSE_BEFORE_CONNECT);
	const union address address = name_of(link.client);
	const int fd = new_socket(AF_INET, SOCK_STREAM);

	assert_ok(close(link.client));
	set_option(fd, SOL_SOCKET, SO_REUSEADDR, 1);
	return !bind(fd, &address.sa, sizeof(address.sin));
}

/* connect() may choose a port that an earlier test's client still has in TIME_WAIT. */
START_TEST(a_closed_clients_port_is_free_as_over_tcp)
{
	for (int tries = 1; !can_bind_closed_clients_port(); tries++)
		require(tries < 2, "bind: %m");
}
END_TEST

START_TEST(a_client_that_is_bound_to_a_shared_port_stays_on_tcp)
{
	const union address address = first_address();
	const int client = new_socket(AF_INET, SOCK_STREAM);
	struct link link;

	set_option(client, SOL_SOCKET, SO_REUSEADDR, 1);
	assert_ok(bind(client, &address.sa, sizeof(address.sin)));
	link = join(client, new_listener(address));
	assert_talk_by_tcp(link.client, link.server);
	assert_traced("fd %d uses TCP: it was bound with SO_REUSEADDR", client);
	assert_traced("fd %d uses TCP: the client has no preload", link.server);
}
END_TEST

START_TEST(a_client_keeps_the_ttl_that_it_has_chosen)
{
	const int client = new_socket(AF_INET, SOCK_STREAM);
	struct link link;

	set_option(client, IPPROTO_IP, IP_TTL, 100);
	link = join(client, new_listener(first_address()));
	ck_assert_int_eq(get_option(link.server, IPPROTO_IP, IP_MULTICAST_TTL), 100);
	assert_talk_by_tcp(link.client, link.server);
}
END_TEST

static void fail_to_take_port(int client)
{
	const union address address = name_of(client);
	int fd;

	assert_ok(setuid(NOBODY));
	fd = (int)syscall(SYS_socket, AF_INET, SOCK_STREAM, 0);
	set_option(fd, SOL_SOCKET, SO_REUSEADDR, 1);
	set_option(fd, SOL_SOCKET, SO_REUSEPORT, 1);
	assert_fails(bind(fd, &address.sa, sizeof(address.sin)), EADDRINUSE);
}

START_TEST(another_user_cannot_take_a_clients_port)
{
	const struct link link = link_with(_i);

	await_success(start_child(fail_to_take_port, link.client));
	assert_talk_by_rdma(link.client, link.server);
}
END_TEST

/* At 0, the first send would wait for a mock that can answer only after it. */
static void lower_threshold(void)
{
	setenv("RDMACM_PRELOAD_AFTER_BYTES", "1", 1);
}

static void add_tests(TCase *tests)
{
	use_default_settings(tests);
	tcase_add_checked_fixture(tests, lower_threshold, NULL);
	tcase_add_test(tests, a_peer_that_holds_the_connection_is_let_in);
	tcase_add_test(tests, a_stranger_that_relays_the_proofs_causes_a_reset);
	tcase_add_test(tests, a_request_without_the_invitations_secret_is_rejected);
	tcase_add_loop_test(tests, a_stranger_on_the_servers_host_neither_reads_nor_adds_a_byte, 0,
			    TRICKS);
	tcase_add_loop_test(tests, a_stranger_on_the_clients_port_neither_reads_nor_adds_a_byte, 0,
			    TRICKS);
	tcase_add_test(tests, an_invitation_from_another_host_is_ignored);
	tcase_add_test(tests, an_invitation_for_another_connection_is_ignored);
	tcase_add_loop_test(tests, a_server_never_calls_a_port_that_is_not_reserved, 0,
			    ARRAY_SIZE(other_ttls));
	tcase_add_test(tests, a_setting_lets_a_server_call_across_routers);
	tcase_add_loop_test(tests, a_client_sees_its_own_options_and_moves, 0, REUSES);
	tcase_add_loop_test(tests, a_program_can_share_its_clients_port_as_over_tcp, 0, REUSES);
	tcase_add_test(tests, a_client_that_is_bound_to_a_shared_port_stays_on_tcp);
	tcase_add_test(tests, a_closed_clients_port_is_free_as_over_tcp);
	tcase_add_test(tests, a_client_keeps_the_ttl_that_it_has_chosen);
	/* The simulator's namespace has only one user. */
	if (!on_simulator())
		tcase_add_loop_test(tests, another_user_cannot_take_a_clients_port, 0, REUSES);
}

const struct test_suite strangers_suite = { "strangers", FABRIC_INFINIBAND, add_tests, true };
