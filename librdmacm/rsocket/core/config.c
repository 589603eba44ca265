// SPDX-License-Identifier: BSD-2-Clause
#include "rsocket/core/config.h"

#include <errno.h>
#include <pthread.h>

#include <sys/param.h>

#include "common/clock.h"
#include "common/settings.h"
#include "common/trace.h"
#include "rsocket/proto/wire.h"

enum {
	DEFAULT_POLLING_US = 10,
	MAX_POLLING_US = 1000 * 1000,
};

/* With the spare entries added, the queues stay just below the powers of two that drivers use. */
static const struct sizes default_sizes = {
	.send_queue = 96,
	.receive_queue = 384,
	.send_buffer = 128 * 1024,
	.receive_buffer = 128 * 1024,
	.inline_data = 64,
};

static uint32_t clamp(uint32_t value, uint32_t least, uint32_t most)
{
	return MIN(MAX(value, least), most);
}

void sizes_clamp(struct sizes *sizes)
{
	sizes->send_queue = clamp(sizes->send_queue, MIN_QUEUE, MAX_QUEUE);
	sizes->receive_queue = clamp(sizes->receive_queue, MIN_QUEUE, MAX_QUEUE);
	sizes->send_buffer = clamp(sizes->send_buffer, MIN_BUFFER, MAX_BUFFER);
	sizes->receive_buffer = clamp(sizes->receive_buffer, MIN_BUFFER, MAX_BUFFER) & ~1U;
	sizes->inline_data = MIN(sizes->inline_data, MAX_INLINE);
	sizes->iomaps = wire_round_iomaps(sizes->iomaps);
}

/* Returns false if the number keeps its default. */
static bool read_number(const char *directory, const char *name, uint32_t most, uint32_t *number)
{
	const int ret = settings_read_number(directory, name, most, number);

	if (ret == -EINVAL)
		trace_error(
			NULL,
			"%s/%s is ignored: it must hold one decimal number in ASCII, from 0 to %u",
			directory, name, most);
	else if (ret && ret != -ENOENT)
		trace_error(NULL, "%s/%s is ignored: %s", directory, name, trace_result(ret));
	return !ret;
}

struct config config_read(const char *directory)
{
	struct config config = { .sizes = default_sizes };
	uint32_t polling_us = DEFAULT_POLLING_US;

	read_number(directory, "sqsize_default", UINT16_MAX, &config.sizes.send_queue);
	read_number(directory, "rqsize_default", UINT16_MAX, &config.sizes.receive_queue);
	config.sizes.has_set_send_default =
		read_number(directory, "wmem_default", MAX_BUFFER, &config.sizes.send_buffer);
	config.sizes.has_set_receive_default =
		read_number(directory, "mem_default", MAX_BUFFER, &config.sizes.receive_buffer);
	read_number(directory, "inline_default", UINT16_MAX, &config.sizes.inline_data);
	read_number(directory, "iomap_size", UINT16_MAX, &config.sizes.iomaps);
	read_number(directory, "polling_time", MAX_POLLING_US, &polling_us);
	config.polling_ns = (uint32_t)(polling_us * NS_PER_US);
	sizes_clamp(&config.sizes);
	return config;
}

static struct config system_config;

static void read_system_config(void)
{
	system_config = config_read(settings_rsocket_dir());
}

const struct config *config_get(void)
{
	static pthread_once_t once = PTHREAD_ONCE_INIT;

	pthread_once(&once, read_system_config);
	return &system_config;
}
