/* SPDX-License-Identifier: BSD-2-Clause */
/* The administrator's defaults: one number in each file of /etc/rdma/rsocket. */
#ifndef RSOCKET_CORE_CONFIG_H
#define RSOCKET_CORE_CONFIG_H

#include <stdbool.h>
#include <stdint.h>

enum {
	MIN_QUEUE = 16,
	MAX_QUEUE = 65534,
	MIN_BUFFER = 4096,
	MAX_BUFFER = 1 << 30,
	MAX_INLINE = 1024,
};

struct sizes {
	uint32_t send_queue;
	uint32_t receive_queue;
	uint32_t send_buffer;
	uint32_t receive_buffer;
	uint32_t inline_data;
	uint32_t iomaps;
	bool has_own_send_buffer; /* the application has set SO_SNDBUF */
	bool has_own_receive_buffer;
	bool has_set_send_default; /* the administrator has set wmem_default */
	bool has_set_receive_default;
};

struct config {
	struct sizes sizes;
	uint32_t polling_ns;
};

/* Brings each size into its range. */
void sizes_clamp(struct sizes *sizes);

/* A missing or bad file leaves its default, and the trace says why. */
struct config config_read(const char *directory);

/* The system's configuration, which the first call reads. */
const struct config *config_get(void);

#endif
