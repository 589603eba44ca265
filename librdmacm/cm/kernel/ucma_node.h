/* SPDX-License-Identifier: BSD-2-Clause */
/* Finds and opens the kernel's connection manager device. */
#ifndef CM_KERNEL_UCMA_NODE_H
#define CM_KERNEL_UCMA_NODE_H

/* Asks the kernel where the device is, which also loads its module. Remembers a success. */
int ucma_node_find(void);

/* Returns a new close-on-exec descriptor, or a negative errno. */
int ucma_node_open(void);

#endif
