// SPDX-License-Identifier: GPL-2.0
/* The subnet administrator's front: picks the handler for a request and frames its answer. */
#include "sa.h"

#define RESPONSE_TIME		     16	     /* 4.096 us << 16 = 268 ms */
#define SUPPORTS_SEND_ONLY_FULL_JOIN BIT(12) /* in the second capability mask */

bool memib_sa_silent;

static enum sa_status describe_class(struct sa_mad *mad)
{
	memset(mad->bytes, 0, sizeof(mad->bytes));
	mad->class_info.base_version = IB_MGMT_BASE_VERSION;
	mad->class_info.class_version = IB_SA_CLASS_VERSION;
	ib_set_cpi_capmask2(&mad->class_info, SUPPORTS_SEND_ONLY_FULL_JOIN);
	ib_set_cpi_resp_time(&mad->class_info, RESPONSE_TIME);
	return SA_OK;
}

/* With one path at most, the table always fits one segment. */
static enum sa_status list_paths(struct sa_mad *mad, struct memib_port *asker)
{
	enum sa_status status = memib_sa_path(&mad->path, mad->sa.comp_mask, asker);

	memib_sa_frame_segment(
		mad, 1, IB_MGMT_RMPP_FLAG_ACTIVE | IB_MGMT_RMPP_FLAG_FIRST | IB_MGMT_RMPP_FLAG_LAST,
		sizeof(mad->sa) + (status ? 0 : sizeof(mad->path)), sizeof(mad->path));
	return status == SA_NO_RECORDS ? SA_OK : status;
}

#define REQUEST(method, attribute) ((method) << 16 | (attribute))

static enum sa_status serve(struct sa_mad *mad, struct memib_port *asker)
{
	switch (REQUEST(mad->header.method, be16_to_cpu(mad->header.attr_id))) {
	case REQUEST(IB_MGMT_METHOD_GET, IB_SA_ATTR_CLASS_PORTINFO):
		return describe_class(mad);
	case REQUEST(IB_MGMT_METHOD_GET, IB_SA_ATTR_PATH_REC):
		return memib_sa_path(&mad->path, mad->sa.comp_mask, asker);
	case REQUEST(IB_SA_METHOD_GET_TABLE, IB_SA_ATTR_PATH_REC):
		return list_paths(mad, asker);
	case REQUEST(IB_SA_METHOD_GET_TABLE, IB_SA_ATTR_SERVICE_REC):
		return memib_sa_list_services(mad, asker);
	case REQUEST(IB_MGMT_METHOD_SET, IB_SA_ATTR_MC_MEMBER_REC):
		return memib_sa_join(&mad->member, mad->sa.comp_mask, asker);
	case REQUEST(IB_SA_METHOD_DELETE, IB_SA_ATTR_MC_MEMBER_REC):
		return memib_sa_leave(&mad->member, asker);
	default:
		return SA_NOT_SERVED;
	}
}

bool memib_sa_answer(struct sa_mad *mad, struct memib_port *asker)
{
	struct ib_mad_hdr *header = &mad->header;

	if (READ_ONCE(memib_sa_silent))
		return false;
	if (header->mgmt_class != IB_MGMT_CLASS_SUBN_ADM || (header->method & IB_MGMT_METHOD_RESP))
		return false;
	/* The RMPP types after DATA acknowledge or abort a table. */
	if (mad->rmpp.rmpp_type > IB_MGMT_RMPP_TYPE_DATA)
		return mad->rmpp.rmpp_type == IB_MGMT_RMPP_TYPE_ACK &&
		       memib_sa_next_segment(mad, asker);
	header->status = cpu_to_be16(serve(mad, asker));
	if (header->method == IB_MGMT_METHOD_SET)
		header->method = IB_MGMT_METHOD_GET;
	header->method |= IB_MGMT_METHOD_RESP;
	return true;
}
