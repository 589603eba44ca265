// SPDX-License-Identifier: BSD-2-Clause
#include "preload/real.h"

#include <dlfcn.h>
#include <link.h>
#include <rdma/rdma_cma.h>

#include "util/macros.h"

#define REAL_NAME(name) #name,

void *_Atomic real_functions[REAL_COUNT];

/* Where the two libraries lie in memory. */
static struct extent {
	_Atomic uintptr_t start;
	_Atomic uintptr_t end;
} extents[2];

void *real_look_up(enum real_function function)
{
	static const char *const names[] = { REAL_FUNCTIONS(REAL_NAME) };
	const int error = errno;
	void *found = dlsym(RTLD_NEXT, names[function]);

	real_functions[function] = found;
	errno = error;
	return found;
}

static int note_extent(struct dl_phdr_info *object, size_t size, void *unused)
{
	/* A string lies in its library, whereas a function's address may be a stub in the program.
	 */
	const uintptr_t inside[] = { (uintptr_t)rdma_event_str(RDMA_CM_EVENT_ESTABLISHED),
				     (uintptr_t)extents };
	uintptr_t start = UINTPTR_MAX;
	uintptr_t end = 0;

	(void)size;
	(void)unused;
	for (size_t i = 0; i < object->dlpi_phnum; i++) {
		const ElfW(Phdr) *segment = &object->dlpi_phdr[i];

		if (segment->p_type != PT_LOAD)
			continue;
		if (start == UINTPTR_MAX)
			start = object->dlpi_addr + segment->p_vaddr;
		end = object->dlpi_addr + segment->p_vaddr + segment->p_memsz;
	}
	for (size_t i = 0; i < ARRAY_SIZE(extents); i++)
		if (inside[i] >= start && inside[i] < end) {
			extents[i].start = start;
			extents[i].end = end;
		}
	return 0;
}

bool is_own_code(const void *address)
{
	if (!extents[0].end || !extents[1].end)
		dl_iterate_phdr(note_extent, NULL);
	for (size_t i = 0; i < ARRAY_SIZE(extents); i++)
		if ((uintptr_t)address >= extents[i].start && (uintptr_t)address < extents[i].end)
			return true;
	return false;
}

/* Now, because the loader cannot be asked from a signal handler. */
__attribute__((constructor)) static void look_up_all(void)
{
	for (enum real_function function = 0; function < REAL_COUNT; function++)
		real_find(function);
	is_own_code(NULL);
}
