// SPDX-License-Identifier: BSD-2-Clause
/*
 * A verbs provider maps each queue by itself, and fork() would copy thousands of such mappings for
 * a child that must not use any of them. Every other mapping is left alone.
 */
#include "preload/base/real.h"
#include "preload/tcp/rings.h"

API void *mmap(void *addr, size_t len, int prot, int flags, int fd, off_t offset)
{
	void *start;

	/*
	 * An allocator may call mmap() before our constructor runs, and dlsym() would reenter the
	 * allocator.
	 */
	if (!real_functions[REAL_mmap])
		return mmap64(addr, len, prot, flags, fd, offset);
	start = REAL(mmap)(addr, len, prot, flags, fd, offset);
	if (fd >= 0 && start != MAP_FAILED && rings_are_opening())
		madvise(start, len, MADV_DONTFORK);
	return start;
}
