// SPDX-License-Identifier: BSD-2-Clause
/* Feeds the same bytes to the parsers of ibacm's replies, of the IP header and of rsockets. */
#undef NDEBUG
#include "target.h"

#include <assert.h>
#include <errno.h>

#include "cm/wire/wire.h"
#include "common/acm_wire.h"
#include "common/ip_header.h"

unsigned long accepted_replies;
unsigned long accepted_headers;

/* Takes what the parser asks for, a piece at a time, as from a socket. */
static size_t receive(struct acm_message *reply, const uint8_t *data, size_t size, size_t piece)
{
	size_t received = 0;
	int missing;

	while (received < size && (missing = acm_missing(reply, received)) > 0) {
		size_t count = size - received < piece ? size - received : piece;

		assert(received + missing <= sizeof(*reply));
		if (count > (size_t)missing)
			count = missing;
		memcpy((char *)reply + received, data + received, count);
		received += count;
	}
	return received;
}

static void check_answer(const struct acm_answer *answer, size_t received)
{
	const struct ibv_path_data *outbound =
		path_find_outbound(answer->paths, answer->path_count);
	const int family = answer->src.sa.sa_family;

	assert(answer->path_count >= 1 && 16 + 72 * answer->path_count <= received);
	assert(family == AF_UNSPEC || family == AF_INET || family == AF_INET6);
	assert(outbound || !path_find_installable(answer->paths, answer->path_count));
	for (size_t i = 0; i < answer->path_count; i++) {
		assert(!answer->paths[i].reserved);
		assert(be32toh(path_unpack(&answer->paths[i]).flow_label) < 1 << 20);
	}
}

static void try_reply(const uint8_t *data, size_t size)
{
	struct acm_message whole = { 0 };
	struct acm_message pieced;
	struct acm_answer answer;
	const size_t received = receive(&whole, data, size, SIZE_MAX);
	const uint64_t transaction = whole.header.transaction;
	const int ret = acm_decode(&whole, received, transaction, &answer);
	size_t pieced_size;
	int other;

	assert(!ret || ret == -EPROTO || ret == -EHOSTUNREACH);
	if (!ret) {
		check_answer(&answer, received);
		accepted_replies++;
	}
	other = acm_decode(&whole, received, transaction + 1, &answer);
	assert(other == -EPROTO);

	/* Neither the size of the pieces nor the buffer's earlier contents may matter. */
	memset(&pieced, 0x10, sizeof(pieced));
	pieced_size = receive(&pieced, data, size, 7);
	other = acm_decode(&pieced, pieced_size, transaction, &answer);
	assert(pieced_size == received && other == ret);
}

static void try_header(const uint8_t *data, size_t size)
{
	union sockaddr_any src;
	union sockaddr_any dst;
	struct ip_header rebuilt;
	size_t skipped;

	if (size && data[0])
		assert(ip_header_objection(data, size));
	if (ip_header_parse(data, size, &src, &dst))
		return;
	accepted_headers++;
	rebuilt = ip_header_build(&src, &dst);
	skipped = src.sa.sa_family == AF_INET ? 12 : 0;
	assert(size >= sizeof(rebuilt) && !data[0] && rebuilt.ip_version == (data[1] & 0xf0));
	assert(!memcmp(&rebuilt.src_port, data + 2, 2));
	assert(!memcmp(rebuilt.src + skipped, data + 4 + skipped, 16 - skipped));
	assert(!memcmp(rebuilt.dst + skipped, data + 20 + skipped, 16 - skipped));
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	try_reply(data, size);
	try_header(data, size);
	try_rsocket(data, size);
	return 0;
}
