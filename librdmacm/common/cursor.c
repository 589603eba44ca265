// SPDX-License-Identifier: BSD-2-Clause
#include "common/cursor.h"

#include <errno.h>
#include <limits.h>
#include <string.h>
#include <sys/param.h>

int cursor_start(struct cursor *cursor, const struct iovec *iov, size_t count, bool unwanted)
{
	*cursor = (struct cursor){ .iov = iov };
	if (count > IOV_MAX)
		return -EINVAL;
	if (count && !iov)
		return -EFAULT;
	for (size_t i = 0; i < count; i++) {
		if (iov[i].iov_len > SSIZE_MAX - cursor->left)
			return -EINVAL;
		if (iov[i].iov_len && !iov[i].iov_base && !unwanted)
			return -EFAULT;
		cursor->left += iov[i].iov_len;
	}
	return 0;
}

/* Steps over the next bytes that lie together, at most `*size`, and sets that to their number. */
static char *next_piece(struct cursor *cursor, size_t *size)
{
	size_t start;

	while (cursor->offset == cursor->iov->iov_len) {
		cursor->iov++;
		cursor->offset = 0;
	}
	start = cursor->offset;
	*size = MIN(*size, cursor->iov->iov_len - start);
	cursor->offset += *size;
	cursor->left -= *size;
	return cursor->iov->iov_base ? (char *)cursor->iov->iov_base + start : NULL;
}

void cursor_gather(struct cursor *cursor, void *to, size_t size)
{
	for (size_t done = 0; done < size;) {
		size_t piece = size - done;
		const char *from = next_piece(cursor, &piece);

		if (from)
			memcpy((char *)to + done, from, piece);
		done += piece;
	}
}

void cursor_scatter(struct cursor *cursor, const void *from, size_t size)
{
	for (size_t done = 0; done < size;) {
		size_t piece = size - done;
		char *to = next_piece(cursor, &piece);

		if (to)
			memcpy(to, (const char *)from + done, piece);
		done += piece;
	}
}

void cursor_skip(struct cursor *cursor, size_t size)
{
	while (size) {
		size_t piece = size;

		next_piece(cursor, &piece);
		size -= piece;
	}
}
