// SPDX-License-Identifier: BSD-2-Clause
#include "preload/base/caller.h"

#include <link.h>
#include <pthread.h>
#include <stdatomic.h>
#include <string.h>
#include <unistd.h>

#include "common/macros.h"
#include "common/preload_hooks.h"
#include "common/text.h"

static const char *const library_names[] = { "librdmacm.so", "libibverbs.so", "librdma-sim.so" };

/* The address range of each library above. The last entry is the preload, whose name may vary. */
static struct extent {
	_Atomic uintptr_t start;
	_Atomic uintptr_t end;
} extents[ARRAY_SIZE(library_names) + 1];

static atomic_bool extents_are_known;
static _Atomic pid_t own_pid;

THREAD_LOCAL bool preload_is_calling;
atomic_bool process_is_sandboxed;

bool rspreload_is_caller(void)
{
	return preload_is_calling;
}

static struct extent *extent_for(const char *path, uintptr_t start, uintptr_t end)
{
	const char *slash = strrchr(path, '/');

	if ((uintptr_t)extents >= start && (uintptr_t)extents < end)
		return &extents[ARRAY_SIZE(library_names)];
	for (size_t i = 0; i < ARRAY_SIZE(library_names); i++)
		if (text_starts_with(slash ? slash + 1 : path, library_names[i]))
			return &extents[i];
	return NULL;
}

static int note_extent(struct dl_phdr_info *object, size_t size, void *unused)
{
	uintptr_t start = UINTPTR_MAX;
	uintptr_t end = 0;
	struct extent *extent;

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
	extent = extent_for(object->dlpi_name, start, end);
	if (extent) {
		extent->start = start;
		extent->end = end;
	}
	return 0;
}

bool is_library_code(const void *address)
{
	if (!extents_are_known) {
		dl_iterate_phdr(note_extent, NULL);
		extents_are_known = true;
	}
	for (size_t i = 0; i < ARRAY_SIZE(extents); i++)
		if ((uintptr_t)address >= extents[i].start && (uintptr_t)address < extents[i].end)
			return true;
	return false;
}

bool is_vfork_child(void)
{
	return own_pid && !process_is_sandboxed && own_pid != getpid();
}

static void note_pid(void)
{
	own_pid = getpid();
}

/* dl_iterate_phdr() is not async-signal-safe, so the address ranges are found at load time. */
__attribute__((constructor)) static void prepare(void)
{
	is_library_code(NULL);
	note_pid();
	pthread_atfork(NULL, NULL, note_pid);
}
