// SPDX-License-Identifier: BSD-2-Clause
/*
 * Preloaded into a client on Debian's rsockets. On AF_IB, those leave the IP header at the start of
 * the private data uninitialised. If its version happens to read 4 or 6, the server's kernel
 * rejects the request. This clears that one byte, so the server must still ignore the rest of the
 * header.
 */
#include <dlfcn.h>
#include <rdma/rdma_cma.h>
#include <string.h>

enum {
	IP_VERSION_OFFSET = 1
};

int rdma_connect(struct rdma_cm_id *id, struct rdma_conn_param *conn_param)
{
	int (*real)(struct rdma_cm_id *, struct rdma_conn_param *) =
		dlsym(RTLD_NEXT, "rdma_connect");
	struct rdma_conn_param param = *conn_param;
	uint8_t data[UINT8_MAX];

	memcpy(data, param.private_data, param.private_data_len);
	data[IP_VERSION_OFFSET] = 0;
	param.private_data = data;
	return real(id, &param);
}
