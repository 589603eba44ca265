/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * The files that the kernel would show in /sys and /dev for the simulated devices. They exist
 * nowhere: each name and value is derived from the topology page when it is asked for.
 */
#ifndef SIM_LIBC_SYSFS_TREE_H
#define SIM_LIBC_SYSFS_TREE_H

#include <sys/types.h>

#include "sim/common/topology.h"

enum {
	SYSFS_PATH_SIZE = 512,
	SYSFS_VALUE_SIZE = 128,
};

enum sysfs_type {
	SYSFS_FILE,
	SYSFS_DIRECTORY,
	SYSFS_LINK,
	SYSFS_CHARACTER_DEVICE,
	SYSFS_HOST_DIRECTORY, /* a real directory, to which the tree adds entries */
};

/* One file. Fields that do not apply to it are 0, and a zeroed node is the root directory. */
struct sysfs_node {
	uint32_t device_index;
	uint8_t entry; /* in the table of tree.c */
	uint8_t port;
	uint8_t item; /* the index of a GID or a pkey, or the slot of an interface's first address
		       */
};

/* What a node's name and value are derived from. */
struct sysfs_subject {
	const struct sim_topology *topology;
	struct sim_port_ref place; /* the first port, for a node that belongs to none */
	unsigned int item;
};

/* A position in a directory. Start with a zeroed one. */
struct sysfs_cursor {
	unsigned int entry;
	unsigned int instance;
};

/* Whether the node is in the table. Check this of one that was read from a descriptor. */
bool sysfs_is_valid(struct sysfs_node node);

enum sysfs_type sysfs_type(struct sysfs_node node);
uint32_t sysfs_inode(struct sysfs_node node);
dev_t sysfs_device_number(struct sysfs_node node);
bool sysfs_is_cm_device(struct sysfs_node node);

/* Whether reading its directory must give the node. A real directory is given by the host. */
bool sysfs_is_listed(struct sysfs_node node);

/* The real directories are the first nodes of the table. False beyond the last. */
bool sysfs_host_directory(unsigned int index, struct sysfs_node *node);

struct sysfs_node sysfs_parent(struct sysfs_node node);
struct sysfs_node sysfs_link_target(struct sysfs_node link);

bool sysfs_next_child(struct sysfs_node directory, struct sysfs_cursor *cursor,
		      struct sysfs_node *child, char name[SIM_NAME_SIZE]);

/* `name` has `length` bytes, and need not end with NUL. */
bool sysfs_find_child(struct sysfs_node directory, const char *name, size_t length,
		      struct sysfs_node *child);

/* These three return the text's length, or -ENOENT if the node is gone. */
int sysfs_path(struct sysfs_node node, char path[SYSFS_PATH_SIZE]);
int sysfs_link_text(struct sysfs_node link, char text[SYSFS_PATH_SIZE]);
/* -EINVAL for a file that the kernel would refuse to read. */
int sysfs_value(struct sysfs_node file, char text[SYSFS_VALUE_SIZE]);

/* values.c */

enum sysfs_value {
	VALUE_CONSTANT,
	VALUE_DEVICE_NAME,
	VALUE_DEVICE_UEVENT,
	VALUE_GUID,
	VALUE_UVERBS_NUMBER,
	VALUE_UVERBS_UEVENT,
	VALUE_CM_NUMBER,
	VALUE_CM_UEVENT,

	VALUE_CAP_MASK,
	VALUE_LID,
	VALUE_LINK_LAYER,
	VALUE_PHYS_STATE,
	VALUE_SM_LID,
	VALUE_STATE,
	VALUE_GID,
	VALUE_GID_INTERFACE,
	VALUE_GID_TYPE,
	VALUE_PKEY,
	VALUE_LINK_DOWNED,

	VALUE_NET_ADDRESS,
	VALUE_NET_ADDRESS_LENGTH,
	VALUE_NET_CARRIER,
	VALUE_NET_DEV_ID,
	VALUE_NET_DEV_PORT,
	VALUE_NET_INDEX,
	VALUE_NET_MTU,
	VALUE_NET_OPERSTATE,
	VALUE_NET_PKEY,
	VALUE_NET_TYPE,
	VALUE_NET_UEVENT,

	/* Add an enum sim_direction to each of these. */
	VALUE_WORDS,
	VALUE_BYTES = VALUE_WORDS + 2,
	VALUE_PACKETS = VALUE_BYTES + 2,
	VALUE_UNICASTS = VALUE_PACKETS + 2,
	VALUE_MULTICASTS = VALUE_UNICASTS + 2,
};

/* Formats the value as the kernel does, and returns its length or a negative errno. */
int sysfs_format(enum sysfs_value value, const struct sysfs_subject *subject,
		 char text[SYSFS_VALUE_SIZE]);

#endif
