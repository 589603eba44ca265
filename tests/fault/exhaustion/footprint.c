// SPDX-License-Identifier: BSD-2-Clause
#include "footprint.h"

#include <stdlib.h>

#include "allocator.h"
#include "kernel_objects.h"
#include "support.h"

long process_status(const char *field)
{
	char text[4096];
	const char *line;

	require(read_text_file("/proc/self/status", text, sizeof(text)), "no process status");
	line = strstr(text, field);
	require(line, "the process status has no %s", field);
	return strtol(line + strlen(field) + strlen(":"), NULL, 10);
}

struct footprint take_footprint(void)
{
	await_single_thread();
	return (struct footprint){
		.heap_blocks = count_heap_blocks(),
		.descriptors = count_descriptors(""),
		.kernel_ids = count_kernel_ids(),
		.kernel_resources = count_kernel_resources(),
	};
}

void assert_same_footprint(struct footprint now, struct footprint expected, const char *occasion)
{
	require(memcmp(&now, &expected, sizeof(now)) == 0,
		"%s: %+ld heap blocks, %+ld descriptors, %+ld kernel ids, %+ld kernel resources",
		occasion, now.heap_blocks - expected.heap_blocks,
		now.descriptors - expected.descriptors, now.kernel_ids - expected.kernel_ids,
		now.kernel_resources - expected.kernel_resources);
}
