/* SPDX-License-Identifier: BSD-2-Clause */
/* The two forms of rdma_addrinfo's output. */
#ifndef EXAMPLES_ADDRINFO_PRINT_H
#define EXAMPLES_ADDRINFO_PRINT_H

#include <rdma/rdma_cma.h>

#include "../json.h"

void print_text(const struct rdma_addrinfo *list);
/* Adds the members "answered_by" and "entries" to an open object. */
void print_json(struct json *json, const struct rdma_addrinfo *list);

#endif
