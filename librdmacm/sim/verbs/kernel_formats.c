/* SPDX-License-Identifier: BSD-2-Clause */
/* libibverbs's helpers for the kernel's structs and for sysfs, which upstream's librdmacm calls. */
#include "sim/verbs/newer_verbs.h"

#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <unistd.h>

#include "common/fd.h"
#include "common/kern_attr.h"

API void ibv_copy_ah_attr_from_kern(struct ibv_ah_attr *to, const struct ib_uverbs_ah_attr *from)
{
	*to = ah_attr_from_kernel(from);
}

API void ibv_copy_qp_attr_from_kern(struct ibv_qp_attr *to, const struct ib_uverbs_qp_attr *from)
{
	qp_attr_from_kernel(to, from);
}

/* The two structs differ only in the order and the widths of their fields. */
#define COPY_PATH(to, from)                                                          \
	do {                                                                         \
		memcpy(&(to)->dgid, &(from)->dgid, sizeof((to)->dgid));              \
		memcpy(&(to)->sgid, &(from)->sgid, sizeof((to)->sgid));              \
		(to)->dlid = (from)->dlid;                                           \
		(to)->slid = (from)->slid;                                           \
		(to)->raw_traffic = (from)->raw_traffic;                             \
		(to)->flow_label = (from)->flow_label;                               \
		(to)->hop_limit = (from)->hop_limit;                                 \
		(to)->traffic_class = (from)->traffic_class;                         \
		(to)->reversible = (from)->reversible;                               \
		(to)->numb_path = (from)->numb_path;                                 \
		(to)->pkey = (from)->pkey;                                           \
		(to)->sl = (from)->sl;                                               \
		(to)->mtu_selector = (from)->mtu_selector;                           \
		(to)->mtu = (from)->mtu;                                             \
		(to)->rate_selector = (from)->rate_selector;                         \
		(to)->rate = (from)->rate;                                           \
		(to)->packet_life_time_selector = (from)->packet_life_time_selector; \
		(to)->packet_life_time = (from)->packet_life_time;                   \
		(to)->preference = (from)->preference;                               \
	} while (0)

API void ibv_copy_path_rec_from_kern(struct ibv_sa_path_rec *to,
				     const struct ib_user_path_rec *from)
{
	COPY_PATH(to, from);
}

API void ibv_copy_path_rec_to_kern(struct ib_user_path_rec *to, const struct ibv_sa_path_rec *from)
{
	COPY_PATH(to, from);
}

API const char *ibv_get_sysfs_path(void)
{
	return "/sys";
}

/* Returns the length of the text without its newline, or -1. */
API int ibv_read_sysfs_file(const char *directory, const char *file, char *text, size_t size)
{
	char path[PATH_MAX];
	ssize_t length;
	int fd;

	if (snprintf(path, sizeof(path), "%s/%s", directory, file) >= (int)sizeof(path))
		return api_errno(-ENAMETOOLONG);
	fd = open(path, O_RDONLY | O_CLOEXEC);
	if (fd < 0)
		return -1;
	length = read(fd, text, size);
	fd_close(fd);
	if (length <= 0)
		return (int)length;
	if (text[length - 1] == '\n')
		length--;
	if ((size_t)length == size)
		return api_errno(-EOVERFLOW);
	text[length] = '\0';
	return (int)length;
}
