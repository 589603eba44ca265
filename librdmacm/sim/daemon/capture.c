// SPDX-License-Identifier: BSD-2-Clause
/* The capture file. It is big-endian, and ends with a whole block after each write. */
#include "sim/daemon/capture.h"

#include <signal.h>
#include <sys/param.h>

#include "common/fd.h"
#include "common/macros.h"

enum {
	BLOCK_SECTION = 0x0a0d0d0a,
	BLOCK_INTERFACE = 1,
	BLOCK_PACKET = 6,
	BLOCK_HEADER_SIZE = 8,
	BLOCK_OVERHEAD = 160,
	BYTE_ORDER_MAGIC = 0x1a2b3c4d,
	OPTION_COMMENT = 1,
	OPTION_NAME = 2,
	OPTION_RESOLUTION = 9,
	LINKTYPE_ETHERNET = 1,
	/* Wireshark decodes InfiniBand only inside ERF records, and not as its own link type. */
	LINKTYPE_ERF = 197,
	ERF_HEADER_SIZE = 16,
	ERF_TYPE_INFINIBAND = 21,
	ERF_VARYING_LENGTH = 4,
};

static int file = -1;
static off_t file_size;
static int failure;
static uint8_t block[MAX_FRAME + BLOCK_OVERHEAD];

static void set_file(int fd)
{
	if (file >= 0)
		fd_close(file);
	file = fd;
	topology_begin_change();
	topology_page->links.is_captured = fd >= 0;
	topology_end_change(NULL);
}

static void write_block(size_t size)
{
	for (size_t done = 0; file >= 0 && done < size;) {
		const ssize_t written = write(file, block + done, size - done);

		if (written >= 0) {
			done += (size_t)written;
		} else if (errno != EINTR) {
			/* The reader of a pipe may leave when it has seen enough. */
			failure = errno == EPIPE ? 0 : last_error();
			if (done && failure && ftruncate(file, file_size))
				failure = last_error();
			set_file(-1);
		}
	}
	file_size += (off_t)size;
}

static void pad(uint8_t **at)
{
	put_bytes(at, NULL, (size_t)(block - *at) & 3);
}

/* The block's body starts at BLOCK_HEADER_SIZE, and ends at `end`. */
static void finish_block(uint32_t type, uint8_t *end)
{
	uint8_t *at = block;
	size_t size;

	pad(&end);
	size = (size_t)(end - block) + sizeof(uint32_t);
	put_number(&end, size, 4);
	put_number(&at, type, 4);
	put_number(&at, size, 4);
	write_block(size);
}

static void put_option(uint8_t **at, unsigned int code, const void *value, size_t size)
{
	put_number(at, code, 2);
	put_number(at, size, 2);
	put_bytes(at, value, size);
	pad(at);
}

static void write_interface(unsigned int link_type, const char *name)
{
	static const uint8_t nanoseconds = 9;
	uint8_t *at = block + BLOCK_HEADER_SIZE;

	put_number(&at, link_type, 2);
	put_number(&at, 0, 2);
	put_number(&at, ERF_HEADER_SIZE + MAX_FRAME, 4);
	put_option(&at, OPTION_NAME, name, strlen(name));
	put_option(&at, OPTION_RESOLUTION, &nanoseconds, sizeof(nanoseconds));
	put_option(&at, 0, NULL, 0);
	finish_block(BLOCK_INTERFACE, at);
}

static int start(struct call *call)
{
	uint8_t *at = block + BLOCK_HEADER_SIZE;

	if (call->request_fd < 0)
		return -EBADF;
	if (file >= 0)
		return -EBUSY;
	/* The old contents go only now, in case another run is writing to this very file. */
	if (ftruncate(call->request_fd, 0) && errno != EINVAL)
		return last_error();
	signal(SIGXFSZ, SIG_IGN);
	set_file(call->request_fd);
	call->request_fd = -1;
	file_size = 0;
	failure = 0;
	put_number(&at, BYTE_ORDER_MAGIC, 4);
	put_number(&at, 1, 2); /* version 1.0 */
	put_number(&at, 0, 2);
	put_number(&at, UINT64_MAX, 8); /* the section's length is unknown */
	finish_block(BLOCK_SECTION, at);
	write_interface(LINKTYPE_ETHERNET, "roce");
	write_interface(LINKTYPE_ERF, "ib");
	return failure;
}

static void put_erf_header(uint8_t **at, struct timespec time, size_t length)
{
	const uint64_t fraction = ((uint64_t)time.tv_nsec << 32) / NS_PER_S;

	/* The time alone is little-endian. */
	put_number(at, __builtin_bswap64((uint64_t)time.tv_sec << 32 | fraction), 8);
	put_number(at, ERF_TYPE_INFINIBAND, 1);
	put_number(at, ERF_VARYING_LENGTH, 1);
	put_number(at, ERF_HEADER_SIZE + length, 2);
	put_number(at, 0, 2);
	put_number(at, length, 2);
}

static void put_fate(uint8_t **at, enum wire_fate fate)
{
	const char *comment =
		fate == WIRE_LOST
			? "lost"
			: "lost: this is the earlier acknowledgement, which did not arrive";

	pad(at);
	put_option(at, OPTION_COMMENT, comment, strlen(comment));
	put_option(at, 0, NULL, 0);
}

static void write_packet(const struct wire_message *message, const uint8_t *payload, uint32_t size)
{
	uint8_t *at = block + BLOCK_HEADER_SIZE;
	const size_t lead = message->on_infiniband ? ERF_HEADER_SIZE : 0;
	struct timespec now;
	size_t length;

	clock_gettime(CLOCK_REALTIME, &now);
	put_number(&at, !!message->on_infiniband, 4);
	put_number(&at, (uint64_t)(now.tv_sec * NS_PER_S + now.tv_nsec), 8);
	length = frame_encode(at + 2 * sizeof(uint32_t) + lead, message, payload, size);
	put_number(&at, lead + length, 4);
	put_number(&at, lead + length, 4);
	if (lead)
		put_erf_header(&at, now, length);
	at += length;
	if (message->fate != WIRE_SENT)
		put_fate(&at, message->fate);
	finish_block(BLOCK_PACKET, at);
}

void capture_write(const struct wire_message *message, const uint8_t *payload, uint32_t size)
{
	struct wire_message packet = *message;

	do {
		const uint32_t part = MIN(size, 128U << message->mtu);

		write_packet(&packet, payload, part);
		packet.offset += part;
		payload += part;
		size -= part;
	} while (size);
}

static int take_message(const struct call *call)
{
	const struct wire_message *message = call->request;

	if (call->request_size < sizeof(*message) ||
	    call->request_size > sizeof(*message) + SIM_CAPTURE_PART ||
	    message->operation >= WIRE_OPERATIONS || message->fate >= WIRE_FATES ||
	    message->mtu < IBV_MTU_256 || message->mtu > IBV_MTU_4096)
		return -EINVAL;
	capture_write(message, (const uint8_t *)(message + 1),
		      (uint32_t)(call->request_size - sizeof(*message)));
	return 0;
}

int capture_answer(enum sim_call number, struct call *call)
{
	if (number == SIM_CALL_START_CAPTURE)
		return start(call);
	return number == SIM_CALL_CAPTURE ? take_message(call) : failure;
}
