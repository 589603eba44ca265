// SPDX-License-Identifier: BSD-2-Clause
#include "cm/api/operations.h"

#include "cm/acm/acm.h"
#include "cm/wire/wire.h"
#include "common/ip_header.h"
#include "common/settings.h"

static struct acm_question question_for(const struct rdma_addrinfo *info,
					const struct rdma_addrinfo *hints)
{
	struct acm_question question = {
		.src = sockaddr_load(info->ai_src_addr),
		.dst = sockaddr_load(info->ai_dst_addr),
	};
	const size_t size = hints->ai_route ? hints->ai_route_len : 0;
	/* A GID cannot be given without RAI_NUMERICHOST, so the flag means nothing for one. */
	const int no_wait =
		RAI_NOROUTE | (question.dst.sa.sa_family == AF_IB ? 0 : RAI_NUMERICHOST);

	question.cached_only = hints->ai_flags & no_wait;
	/* As in the kernel, a GID that is given as the source decides the partition. */
	if (question.dst.sa.sa_family == AF_IB && question.src.sa.sa_family == AF_IB &&
	    sockaddr_is_specific(&question.src) && question.src.ib.sib_pkey)
		question.dst.ib.sib_pkey = question.src.ib.sib_pkey;
	/* Both forms of a hinted route end in a path record. */
	question.has_path = size == sizeof(question.path) || size == sizeof(struct ibv_path_data);
	if (question.has_path)
		memcpy(&question.path, (const char *)hints->ai_route + size - sizeof(question.path),
		       sizeof(question.path));
	return question;
}

static bool can_reach(const struct ibv_path_data *path, const union sockaddr_any *dst)
{
	const union sockaddr_any end = sockaddr_from_host(AF_IB, &path->path.dgid);

	return path_is_sound(&path->path) &&
	       (dst->sa.sa_family != AF_IB || sockaddr_same_host(dst, &end));
}

/* rdma_create_ep() hands the route to the kernel, which checks nothing. */
static int check_answer(const struct acm_question *question, const struct acm_answer *answer)
{
	const struct ibv_path_data *shown = path_find_outbound(answer->paths, answer->path_count);
	const struct ibv_path_data *used = path_find_installable(answer->paths, answer->path_count);

	if ((shown && !can_reach(shown, &question->dst)) ||
	    (used && !can_reach(used, &question->dst)))
		return refuse(NULL, EPROTO, "ibacm's route cannot reach %s, and is ignored",
			      sockaddr_format(&question->dst.sa).text);
	return 0;
}

static int ask_daemon(const struct acm_question *question, struct acm_answer *answer)
{
	struct acm_lookup lookup;
	int ret = acm_begin(&lookup, question, NEVER);

	if (ret)
		return ret;
	ret = acm_await(&lookup, answer);
	return ret ? ret : check_answer(question, answer);
}

static int ask_own_ports(const struct acm_question *question, struct acm_answer *answer)
{
	int state;
	int ret;

	*answer = (struct acm_answer){ .path_count = 1, .src = question->dst };
	if (!question->dst.sa.sa_family || !settings_local_paths())
		return -EHOSTUNREACH;
	/* libibverbs reads files, and a thread cancelled there would keep the devices for ever. */
	state = cancel_disable();
	ret = local_path_find(&question->src, &question->dst, &answer->paths[0]);
	cancel_restore(state);
	return ret;
}

static int fill_route(struct rdma_addrinfo *info, const struct acm_answer *answer)
{
	const size_t size = answer->path_count * sizeof(answer->paths[0]);

	info->ai_route = memory_duplicate(answer->paths, size);
	if (!info->ai_route)
		return -ENOMEM;
	info->ai_route_len = size;
	return 0;
}

static union sockaddr_any path_end(const struct rdma_addrinfo *info,
				   const struct ibv_path_record *path, const union ibv_gid *gid,
				   const struct sockaddr *original)
{
	union sockaddr_any end = sockaddr_from_host(AF_IB, gid);

	end.ib.sib_pkey = path->pkey;
	end.ib.sib_flowinfo = path_flow_label(path);
	sockaddr_ib_set_service(&end.ib, (uint16_t)info->ai_port_space, sockaddr_port(original));
	return end;
}

/* The route starts at one port, so the entry has to name it. A hinted port number is kept. */
static int fill_source(struct rdma_addrinfo *info, const union sockaddr_any *chosen)
{
	union sockaddr_any src = sockaddr_load(info->ai_src_addr);

	if (!info->ai_src_addr)
		return addrinfo_fill_addr(&info->ai_src_addr, &info->ai_src_len, &chosen->sa,
					  sockaddr_size(&chosen->sa));
	if (src.sa.sa_family == chosen->sa.sa_family && sockaddr_is_wildcard(&src)) {
		sockaddr_set_host(&src, chosen);
		if (src.sa.sa_family == AF_IB)
			src.ib.sib_pkey = chosen->ib.sib_pkey;
		memcpy(info->ai_src_addr, &src, sockaddr_size(&src.sa));
	}
	return 0;
}

/* An IP listener finds its peer's addresses in this header, which the kernel adds only for IP. */
static int fill_ip_header(struct rdma_addrinfo *twin, const union sockaddr_any *src,
			  const union sockaddr_any *dst)
{
	const struct ip_header header = ip_header_build(src, dst);

	twin->ai_connect = memory_duplicate(&header, sizeof(header));
	if (!twin->ai_connect)
		return -ENOMEM;
	twin->ai_connect_len = sizeof(header);
	return 0;
}

static int fill_twin(struct rdma_addrinfo *twin, const struct rdma_addrinfo *info,
		     const struct ibv_path_record *path)
{
	const union sockaddr_any ip_src = sockaddr_load(info->ai_src_addr);
	const union sockaddr_any ip_dst = sockaddr_load(info->ai_dst_addr);
	const union sockaddr_any src = path_end(info, path, &path->sgid, &ip_src.sa);
	const union sockaddr_any dst = path_end(info, path, &path->dgid, &ip_dst.sa);
	int ret =
		addrinfo_fill_addr(&twin->ai_src_addr, &twin->ai_src_len, &src.sa, sizeof(src.ib));

	twin->ai_family = AF_IB;
	if (ret)
		return ret;
	ret = addrinfo_fill_addr(&twin->ai_dst_addr, &twin->ai_dst_len, &dst.sa, sizeof(dst.ib));
	if (ret || !ip_dst.sa.sa_family)
		return ret;
	return fill_ip_header(twin, &ip_src, &ip_dst);
}

static bool deserves_twin(const struct rdma_addrinfo *info)
{
	const union sockaddr_any src = sockaddr_load(info->ai_src_addr);

	/* The kernel cannot bind an AF_IB id in this port space. */
	if (info->ai_port_space == RDMA_PS_IPOIB)
		return false;
	/* No listener would take an IP header without a source. */
	return !info->ai_dst_addr ||
	       (src.sa.sa_family == info->ai_dst_addr->sa_family && sockaddr_is_specific(&src));
}

/* Adds the answer to `info`. An AF_IB twin of the entry is linked in at `place`. */
static int apply(struct rdma_addrinfo *info, const struct acm_answer *answer,
		 struct rdma_addrinfo **place)
{
	const struct ibv_path_data *primary = path_find_outbound(answer->paths, answer->path_count);
	const int family = info->ai_dst_addr ? info->ai_dst_addr->sa_family : AF_UNSPEC;
	union sockaddr_any src = answer->src;
	struct rdma_addrinfo *twin;
	int ret = fill_route(info, answer);

	if (family == AF_IB && primary)
		src = path_end(info, &primary->path, &primary->path.sgid, NULL);
	else
		sockaddr_set_port(&src, 0);
	/* The daemon's addresses have no scope, and a link-local one cannot be bound without. */
	if (family == AF_INET6 && sockaddr_is_link_local(&src))
		src.in6.sin6_scope_id = sockaddr_load(info->ai_dst_addr).in6.sin6_scope_id;
	if (!ret && family && src.sa.sa_family == family)
		ret = fill_source(info, &src);
	if (ret || !primary || family == AF_IB || !deserves_twin(info))
		return ret;

	twin = addrinfo_like(info);
	if (!twin)
		return -ENOMEM;
	twin->ai_next = *place;
	*place = twin;
	ret = fill_route(twin, answer);
	return ret ? ret : fill_twin(twin, info, &primary->path);
}

int addrinfo_add_route(struct rdma_addrinfo **list, const struct rdma_addrinfo *hints)
{
	struct rdma_addrinfo *info = *list;
	const struct acm_question question = question_for(info, hints);
	struct acm_answer answer;
	int ret;

	/* Loopback addresses get their port, and then their route, when they are resolved. */
	if (info->ai_dst_addr && !sockaddr_is_specific(&question.dst))
		return 0;
	ret = ask_daemon(&question, &answer);
	if (!ret)
		return apply(info, &answer, list);
	if (!is_exhaustion(ret) && !(hints->ai_flags & RAI_NOROUTE))
		ret = ask_own_ports(&question, &answer);
	/* A missing route is no error, unless exhaustion kept the library from asking. */
	if (ret)
		return is_exhaustion(ret) ? ret : 0;

	/* Without a daemon programs have always found the IP entry first, so it stays first. */
	trace_info(NULL, "%s is this host's, so its route is built locally",
		   sockaddr_format(&question.dst.sa).text);
	info->ai_flags |= RAI_LOCAL_ROUTE;
	return apply(info, &answer, &info->ai_next);
}
