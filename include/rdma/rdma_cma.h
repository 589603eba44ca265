/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * The RDMA connection manager: addresses, routes and connections for InfiniBand, RoCE and iWARP.
 *
 * An id is to a QP what a socket is to a TCP connection. An asynchronous id belongs to an event
 * channel: its calls start an operation, and an event reports the outcome. A synchronous id has
 * no channel of the caller's: its calls wait for the next event, fail if that event's status is
 * not 0, and leave it in id->event, where the library later acknowledges it.
 *
 * All calls may be made from any thread, and a thread can be cancelled in any wait.
 *
 * The comments of the calls and types are also the source of their manual pages.
 */
#ifndef RDMA_CMA_H
#define RDMA_CMA_H

#include <errno.h>
#include <infiniband/sa.h>
#include <infiniband/verbs.h>
#include <netinet/in.h>
#include <sys/socket.h>

#ifdef __cplusplus
extern "C" {
#endif

/**
 * DOC: errors of any id
 * EINVAL: A pointer that is needed is NULL.
 * EACCES: The id or its channel was made by another process, such as the parent of a fork, or
 *   before the process changed its credentials.
 * ENXIO: The id's device has been removed.
 */

/**
 * DOC: errors of a synchronous wait
 * EINTR: A signal interrupted the wait of a synchronous id. The operation goes on, and the same
 *   call made again resumes the wait.
 * EAGAIN: The id is synchronous, id->channel->fd is non-blocking, and there is no event yet. The
 *   same call made again resumes the wait.
 * ETIMEDOUT: With id->event NULL, a synchronous id's RDMA_OPTION_ID_TIMEOUT has passed. The same
 *   call made again resumes the wait.
 * ENODEV: The device was removed while a synchronous id waited.
 * ECANCELED: Another thread destroyed the synchronous id.
 */

/**
 * DOC: errors of exhaustion
 * EMFILE, ENFILE, ENOMEM: Descriptors, memory or locked memory have run out.
 */

/**
 * DOC: errors of starting up
 * ENODEV: The machine has no RDMA device, or the kernel's RDMA modules are not loaded.
 *   rdma_doctor(1) tells which.
 * EACCES: The process may not open /dev/infiniband/rdma_cm.
 * EPERM: The kernel's connection manager has an unknown ABI.
 */

enum rdma_cm_event_type {
	RDMA_CM_EVENT_ADDR_RESOLVED = 0,    /* rdma_resolve_addr() found the device */
	RDMA_CM_EVENT_ADDR_ERROR = 1,	    /* rdma_resolve_addr() failed */
	RDMA_CM_EVENT_ROUTE_RESOLVED = 2,   /* rdma_resolve_route() found the path */
	RDMA_CM_EVENT_ROUTE_ERROR = 3,	    /* rdma_resolve_route() failed */
	RDMA_CM_EVENT_CONNECT_REQUEST = 4,  /* a peer's request; the event's id is a new one */
	RDMA_CM_EVENT_CONNECT_RESPONSE = 5, /* accepted without id->qp: call rdma_establish() */
	RDMA_CM_EVENT_CONNECT_ERROR = 6,    /* setting the connection up failed */
	RDMA_CM_EVENT_UNREACHABLE = 7,	    /* no answer, or a datagram service refused */
	RDMA_CM_EVENT_REJECTED = 8,	    /* the peer refused, or nobody listens */
	RDMA_CM_EVENT_ESTABLISHED = 9,	    /* connected, or a datagram service was found */
	RDMA_CM_EVENT_DISCONNECTED = 10,    /* the connection is over: call rdma_disconnect() */
	RDMA_CM_EVENT_DEVICE_REMOVAL = 11,  /* the device is going away: destroy the id */
	RDMA_CM_EVENT_MULTICAST_JOIN = 12,  /* the group was joined */
	RDMA_CM_EVENT_MULTICAST_ERROR = 13, /* the join failed, or the membership was lost */
	RDMA_CM_EVENT_ADDR_CHANGE = 14,	    /* a bonded interface failed over to another port */
	RDMA_CM_EVENT_TIMEWAIT_EXIT = 15,   /* no packet of the old connection is left in flight */
	RDMA_CM_EVENT_ADDRINFO_RESOLVED = 16, /* call rdma_query_addrinfo() */
	RDMA_CM_EVENT_ADDRINFO_ERROR = 17,    /* rdma_resolve_addrinfo() failed */
	RDMA_CM_EVENT_USER = 18,	      /* from rdma_write_cm_event() */
	RDMA_CM_EVENT_INTERNAL = 19,	      /* never reported */
};

/* Each port space has its own 65,536 ports. */
enum rdma_port_space {
	RDMA_PS_IPOIB = 0x0002, /* datagrams that interoperate with IPoIB's multicast groups */
	RDMA_PS_TCP = 0x0106,	/* reliable connections */
	RDMA_PS_UDP = 0x0111,	/* datagrams */
	RDMA_PS_IB = 0x013F,	/* any QP type, on InfiniBand and RoCE */
};

/* The parts of an InfiniBand service ID, and each port space's first ID, in host order. */
#define RDMA_IB_IP_PS_MASK   0xFFFFFFFFFFFF0000ULL
#define RDMA_IB_IP_PORT_MASK 0x000000000000FFFFULL
#define RDMA_IB_IP_PS_TCP    0x0000000001060000ULL
#define RDMA_IB_IP_PS_UDP    0x0000000001110000ULL
#define RDMA_IB_PS_IB	     0x00000000013F0000ULL

/* The default qkey of datagram QPs and multicast groups. */
#define RDMA_UDP_QKEY 0x01234567

/* The release of rdma-cm that these headers belong to. Upstream's do not define it. */
#define RDMA_CM_VERSION "0.2.0"

/* Feature macros, for programs that are also built against upstream's headers. */
#define RDMA_CMA_HAS_QKEY	1 /* rdma_conn_param.qkey and RDMA_OPTION_ID_QKEY */
#define RDMA_CMA_HAS_IP_HEADER	1 /* rdma_parse_ip_header() */
#define RDMA_CMA_HAS_TIMEOUT	1 /* RDMA_OPTION_ID_TIMEOUT */
#define RDMA_CMA_HAS_AUTO_FLUSH 1 /* RDMA_OPTION_ID_AUTO_FLUSH */
#define RDMA_CMA_HAS_LOG	1 /* rdma_set_log_callback() and rdma_event_status_str() */

/* The size of the header that the kernel puts before the private data of an IP id's request. */
#define RDMA_IP_HEADER_SIZE 36

struct rdma_ib_addr {
	union ibv_gid sgid;
	union ibv_gid dgid;
	__be16 pkey;
};

struct rdma_addr {
	union {
		struct sockaddr src_addr;
		struct sockaddr_in src_sin;
		struct sockaddr_in6 src_sin6;
		struct sockaddr_storage src_storage;
	};
	union {
		struct sockaddr dst_addr;
		struct sockaddr_in dst_sin;
		struct sockaddr_in6 dst_sin6;
		struct sockaddr_storage dst_storage;
	};
	union {
		struct rdma_ib_addr ibaddr;
	} addr;
};

struct rdma_route {
	struct rdma_addr addr;
	struct ibv_sa_path_rec *path_rec; /* NULL on iWARP, and until there is a route */
	int num_paths;
};

struct rdma_event_channel {
	int fd; /* readable while an event is queued; may be made non-blocking */
};

struct rdma_cm_id {
	struct ibv_context *verbs;	    /* NULL until the id has a device */
	struct rdma_event_channel *channel; /* a synchronous id has a private one */
	void *context;			    /* the caller's; new ids inherit their listener's */
	struct ibv_qp *qp;		    /* from rdma_create_qp(); the library drives it */
	struct rdma_route route;	    /* both addresses, and the path */
	enum rdma_port_space ps;
	uint8_t port_num;	     /* the device's port, counted from 1 */
	struct rdma_cm_event *event; /* a synchronous id's latest event; do not acknowledge it */
	/* These four fields hold the CQs and channels that the library made, never the caller's. */
	struct ibv_comp_channel *send_cq_channel;
	struct ibv_cq *send_cq;
	struct ibv_comp_channel *recv_cq_channel;
	struct ibv_cq *recv_cq;
	struct ibv_srq *srq;
	struct ibv_pd *pd; /* the QP's PD; before there is a QP, the device's default PD */
	enum ibv_qp_type qp_type;
};

/* For responder_resources and initiator_depth: as many as the device and the peer allow. */
enum {
	RDMA_MAX_RESP_RES = 0xFF,
	RDMA_MAX_INIT_DEPTH = 0xFF,
};

/*
 * Events state these parameters from the receiver's side, so those of a request can be passed to
 * rdma_accept().
 *
 * The most private data, in bytes:
 *
 * | Message             | InfiniBand and RoCE | iWARP |
 * |---------------------|---------------------|-------|
 * | Connect             | 56 (AF_IB: 92)      | 255   |
 * | Accept              | 196                 | 255   |
 * | Reject              | 148                 | 255   |
 * | UD connect          | 180 (AF_IB: 216)    | No UD |
 * | UD accept or reject | 136                 | No UD |
 *
 * On InfiniBand and RoCE the receiver always sees the full size, padded with zeros. iWARP
 * delivers the true length, and its software driver, siw, allows only 251.
 *
 * On InfiniBand and RoCE a message that finds no receive posted is sent again only after 655 ms,
 * the receiver-not-ready timer that the kernel chooses. So post receives before connecting or
 * accepting, or lower the QP's min_rnr_timer with ibv_modify_qp(3) once it is connected.
 */
struct rdma_conn_param {
	const void *private_data;    /* for the peer's event; NULL for none */
	uint8_t private_data_len;    /* the length of private_data */
	uint8_t responder_resources; /* RDMA reads and atomics that the peer may have under way */
	uint8_t initiator_depth;     /* those that this side may have under way */
	uint8_t flow_control;	     /* end-to-end flow control is available */
	uint8_t retry_count;	     /* resends after a time-out, 0 to 7; ignored when accepting */
	uint8_t rnr_retry_count; /* the peer's resends when no receive is posted; 7 is for ever */
	uint8_t srq;		 /* without id->qp: whether the application's QP uses an SRQ */
	uint32_t qp_num;	 /* without id->qp: the number of the application's QP */
	/*
	 * Only for UD ids on AF_IB. When accepting, the service's qkey, with 0 for the
	 * default. When connecting, the qkey that the service must have, with 0 for whichever it
	 * has.
	 */
	uint32_t qkey;
};

/* What is needed to send to a datagram service or a multicast group. */
struct rdma_ud_param {
	const void *private_data; /* in multicast events, the context given to the join */
	uint8_t private_data_len;
	struct ibv_ah_attr ah_attr; /* for ibv_create_ah(3) */
	uint32_t qp_num;	    /* the service's QP; 0xFFFFFF for a group */
	uint32_t qkey;		    /* the qkey to send with */
};

struct rdma_cm_event {
	struct rdma_cm_id *id;
	struct rdma_cm_id *listen_id; /* only in RDMA_CM_EVENT_CONNECT_REQUEST */
	enum rdma_cm_event_type event;
	/* 0, a negative errno, or a positive InfiniBand reject reason or datagram lookup status */
	int status;
	union {
		struct rdma_conn_param conn;
		struct rdma_ud_param ud; /* when the id's QP type is IBV_QPT_UD */
		uint64_t arg;		 /* in RDMA_CM_EVENT_USER */
	} param;
};

#define RAI_PASSIVE	0x00000001 /* the result is an address to listen on */
#define RAI_NUMERICHOST 0x00000002 /* the node is an address; look up no name */
#define RAI_NOROUTE	0x00000004 /* do not wait for a route */
#define RAI_FAMILY	0x00000008 /* read the node as an address of ai_family */
#define RAI_SA		0x00000010 /* the service is registered with the subnet administrator */
#define RAI_DNS		0x00000020 /* use the system's resolver, which is the default */
/* Only in results: ai_route was built from a local port's data, and is not ibacm's. */
#define RAI_LOCAL_ROUTE 0x00010000

struct rdma_addrinfo {
	int ai_flags;	   /* RAI_PASSIVE and the others */
	int ai_family;	   /* AF_INET, AF_INET6 or AF_IB; in hints, 0 for any */
	int ai_qp_type;	   /* enum ibv_qp_type */
	int ai_port_space; /* enum rdma_port_space */
	socklen_t ai_src_len;
	socklen_t ai_dst_len;
	struct sockaddr *ai_src_addr; /* the local address, or NULL */
	struct sockaddr *ai_dst_addr; /* the peer's address, or NULL */
	char *ai_src_canonname;
	char *ai_dst_canonname;
	size_t ai_route_len;
	void *ai_route; /* an array of struct ibv_path_data, for RDMA_OPTION_IB_PATH */
	size_t ai_connect_len;
	void *ai_connect; /* bytes that must precede the private data of the connect */
	struct rdma_addrinfo *ai_next;
};

enum rdma_cm_join_mc_attr_mask {
	RDMA_CM_JOIN_MC_ATTR_ADDRESS = 1 << 0,
	RDMA_CM_JOIN_MC_ATTR_JOIN_FLAGS = 1 << 1,
	RDMA_CM_JOIN_MC_ATTR_RESERVED = 1 << 2,
};

enum rdma_cm_mc_join_flags {
	RDMA_MC_JOIN_FLAG_FULLMEMBER = 0,	   /* send and receive */
	RDMA_MC_JOIN_FLAG_SENDONLY_FULLMEMBER = 1, /* only send */
	RDMA_MC_JOIN_FLAG_RESERVED = 2,		   /* not valid */
};

struct rdma_cm_join_mc_attr_ex {
	uint32_t comp_mask;    /* enum rdma_cm_join_mc_attr_mask; both fields are required */
	uint32_t join_flags;   /* enum rdma_cm_mc_join_flags */
	struct sockaddr *addr; /* the group */
};

/* Levels for rdma_set_option(). */
enum {
	RDMA_OPTION_ID = 0,
	RDMA_OPTION_IB = 1,
};

/* Options at level RDMA_OPTION_ID. */
enum {
	/* uint8_t: the type of service. Set it before the route is resolved. */
	RDMA_OPTION_ID_TOS = 0,
	/* int: share the port with other ids that set this, while none listens. Off by default. */
	RDMA_OPTION_ID_REUSEADDR = 1,
	/*
	 * int: hear only the bound address's family. Set it before listening or resolving. By
	 * default it is on for AF_INET, off for AF_IB, and net.ipv6.bindv6only for AF_INET6.
	 */
	RDMA_OPTION_ID_AFONLY = 2,
	/* uint8_t: resend after 4.096 us * 2^value. Only for RC and sending XRC QPs. */
	RDMA_OPTION_ID_ACK_TIMEOUT = 3,
	/*
	 * uint32_t: as rdma_conn_param.qkey, for callers that reach rdma_connect() or rdma_accept()
	 * through a pointer, dlsym(3) or another language. 0 withdraws a qkey that is not yet in
	 * use.
	 */
	RDMA_OPTION_ID_QKEY = 0x100,
	/*
	 * int: the milliseconds that an operation may take; 0 is for ever. A synchronous call then
	 * fails with ETIMEDOUT. An asynchronous id gets ADDR_ERROR, ROUTE_ERROR, UNREACHABLE,
	 * DISCONNECTED, MULTICAST_ERROR or ADDRINFO_ERROR with the status -ETIMEDOUT, and no later
	 * outcome of that operation. A listener's new ids inherit the option. Until it is set,
	 * RDMACM_TIMEOUT_MS holds for all but rdma_get_request().
	 */
	RDMA_OPTION_ID_TIMEOUT = 0x101,
	/*
	 * int: while this is on, a background thread moves id->qp to the error state when the peer
	 * of this connected, synchronous id disconnects or dies. That completes the QP's requests,
	 * and the event stays queued. Any other id is left as it is. Each 1 needs its own 0, and
	 * meanwhile only rdma_destroy_qp() may destroy the QP. rdma_get_send_comp() and
	 * rdma_get_recv_comp() turn this on while they sleep.
	 */
	RDMA_OPTION_ID_AUTO_FLUSH = 0x102,
};

/* Options at level RDMA_OPTION_IB. */
enum {
	/*
	 * struct ibv_path_data[]: replaces rdma_resolve_route(), and queues its event. The kernel
	 * takes the first entry whose flags are exactly IBV_PATH_FLAG_GMP, IBV_PATH_FLAG_PRIMARY
	 * and IBV_PATH_FLAG_BIDIRECTIONAL.
	 */
	RDMA_OPTION_IB_PATH = 1,
};

/**
 * rdma_get_devices() - list the RDMA devices
 * @num_devices: receives the number of devices; may be NULL
 *
 * Looks afresh for devices on each call, and lists those that can be opened in the kernel's
 * order. The contexts are the very ones that appear in id->verbs. They belong to the library and
 * stay open after the list is freed, for as long as their devices exist. A removed device is
 * closed once no list or id refers to it. Its context's memory stays, and verbs on it then fail.
 *
 * Return: a NULL-terminated array for rdma_free_devices(), or NULL with errno set.
 * Errors: as for starting up; exhaustion.
 * See: rdma_free_devices(), ibv_query_device(3)
 */
struct ibv_context **rdma_get_devices(int *num_devices);

/**
 * rdma_free_devices() - free a device list
 * @list: from rdma_get_devices(), or NULL
 *
 * Frees only the array. The contexts stay open, and must never be given to ibv_close_device(3).
 *
 * See: rdma_get_devices()
 */
void rdma_free_devices(struct ibv_context **list);

/**
 * rdma_create_event_channel() - open a queue for the events of asynchronous ids
 *
 * Any number of ids can share a channel, on any devices. Read it with rdma_get_cm_event(). Its
 * descriptor is close-on-exec, and suits poll(2) and epoll(7).
 *
 * Return: the channel, or NULL with errno set.
 * Errors: as for starting up; exhaustion.
 * Types: rdma_event_channel
 * See: rdma_create_id(), rdma_destroy_event_channel()
 */
struct rdma_event_channel *rdma_create_event_channel(void);

/**
 * rdma_destroy_event_channel() - close a channel
 * @channel: a channel whose ids have all been destroyed or migrated, or NULL
 *
 * Closes channel->fd and frees the channel. Acknowledge its events first.
 *
 * See: rdma_ack_cm_event(), rdma_create_event_channel(), rdma_destroy_id()
 */
void rdma_destroy_event_channel(struct rdma_event_channel *channel);

/**
 * rdma_get_cm_event() - take the next event from a channel
 * @channel: the channel
 * @event: receives the event, which must be given to rdma_ack_cm_event()
 *
 * Waits unless channel->fd is non-blocking. The library first does its share of the event's work:
 * it fills in the id, moves id->qp, or attaches it to a group. If that fails, the matching error
 * event is reported, with a negative errno as its status. A few events are consumed entirely, so
 * the call can block although poll(2) found the descriptor readable.
 *
 * These events carry parameters:
 *
 * | Event | Valid in param |
 * |---|---|
 * | RDMA_CM_EVENT_CONNECT_REQUEST | All of conn but the qkey; on a UD id, the private data |
 * | RDMA_CM_EVENT_CONNECT_RESPONSE | The same, without retry_count |
 * | RDMA_CM_EVENT_ESTABLISHED | For the side that connected, the reply; on a UD id, ud |
 * | RDMA_CM_EVENT_REJECTED | The private data |
 * | RDMA_CM_EVENT_UNREACHABLE | The private data of a datagram service's refusal |
 * | RDMA_CM_EVENT_MULTICAST_JOIN | All of ud |
 *
 * On iWARP, conn has only the private data and the two read depths. rdma_event_status_str() puts
 * any status into words.
 *
 * Return: 0, or -1 with errno set.
 * Errors:
 * EAGAIN: The channel is non-blocking and empty.
 * EINTR: A signal interrupted the wait.
 * EINVAL: An argument is NULL.
 * EACCES: The channel was made by another process.
 * EMFILE, ENFILE, ENOMEM: Descriptors or memory have run out, and a connection request may have
 *   been rejected. The channel and the listener remain usable.
 * Types: rdma_cm_event_type, rdma_conn_param, rdma_ud_param
 * See: rdma_ack_cm_event(), rdma_create_event_channel(), rdma_event_str()
 */
int rdma_get_cm_event(struct rdma_event_channel *channel, struct rdma_cm_event **event);

/**
 * rdma_ack_cm_event() - free an event
 * @event: from rdma_get_cm_event()
 *
 * The event's private data is freed too. Destroying or migrating an id waits until all of its
 * events have been acknowledged. A connection request counts as the listener's event.
 *
 * Return: 0, or -1 with errno set.
 * Errors:
 * EINVAL: @event is NULL.
 * See: rdma_destroy_id(), rdma_get_cm_event(), rdma_migrate_id()
 */
int rdma_ack_cm_event(struct rdma_cm_event *event);

/**
 * rdma_event_str() - name an event type
 * @event: the type
 *
 * Return: the enumerator's name, or "UNKNOWN EVENT".
 * See: rdma_event_status_str(), rdma_get_cm_event()
 */
const char *rdma_event_str(enum rdma_cm_event_type event);

/**
 * rdma_event_status_str() - put an event's status into words
 * @event: the event's type
 * @status: the event's status
 *
 * The text is meant for people, and may change. Upstream's library lacks this call.
 *
 * Return: a constant string, such as "rejected: nobody listens on that port".
 * See: rdma_event_str(), rdma_get_cm_event()
 */
const char *rdma_event_status_str(enum rdma_cm_event_type event, int status);

/**
 * rdma_write_cm_event() - queue an event of the application's own
 * @id: the id that the event will name; not one whose request is yet to be accepted
 * @event: RDMA_CM_EVENT_USER
 * @status: reported as the event's status
 * @arg: reported in param.arg
 *
 * The event joins the end of the id's channel, and is read and acknowledged like any other. Before
 * Linux 6.18 each unread event takes one of the machine's ephemeral ports in RDMA_PS_IPOIB.
 *
 * Return: 0, or -1 with errno set.
 * Errors: as for any id; exhaustion.
 * EINVAL: @event is another type, or the id's request is yet to be accepted.
 * EADDRNOTAVAIL: The ephemeral ports have run out.
 * See: rdma_ack_cm_event(), rdma_get_cm_event()
 */
int rdma_write_cm_event(struct rdma_cm_id *id, enum rdma_cm_event_type event, int status,
			uint64_t arg);

enum rdma_log_level {
	RDMA_LOG_ERROR = 1, /* failures, with their causes and remedies */
	RDMA_LOG_INFO = 2,  /* also every call and event */
	RDMA_LOG_DEBUG = 3, /* also kernel commands and QP transitions */
};

/* @id only tells ids apart: it may be NULL, or destroyed. @message is one line of ASCII. */
typedef void (*rdma_log_callback)(void *context, enum rdma_log_level level, const void *id,
				  const char *message);

/**
 * rdma_set_log_callback() - receive the library's trace
 * @level: the most detailed level wanted
 * @callback: replaces the previous one; NULL for none
 * @context: passed to @callback
 *
 * The callback runs on any thread, on several at once, and with the library's locks held. It must
 * neither call the library nor fork. A replaced callback may still be running when this call
 * returns. RDMACM_LOG works alongside the callback. Upstream's library lacks this call.
 *
 * Return: 0, or -1 with errno set.
 * Errors:
 * EINVAL: There is a callback, and @level is not a level.
 * See: rdma_event_status_str()
 */
int rdma_set_log_callback(enum rdma_log_level level, rdma_log_callback callback, void *context);

/**
 * rdma_cm_version() - the release of the library that is running
 *
 * It can differ from RDMA_CM_VERSION, which is the release that the program was built against.
 * Upstream's library lacks this call.
 *
 * Return: a constant string of three numbers with dots between them.
 * See: rdma_set_log_callback()
 */
const char *rdma_cm_version(void);

/**
 * rdma_create_id() - create an id
 * @channel: where the id's events go, or NULL for a synchronous id
 * @id: receives the id
 * @context: stored in id->context
 * @ps: the port space; RDMA_PS_UDP and RDMA_PS_IPOIB make a UD id, the others an RC id
 *
 * An id is to a QP what a socket is to a TCP connection. It has no device until rdma_bind_addr() or
 * rdma_resolve_addr() gives it one. For other QP types, use rdma_create_ep().
 *
 * On an asynchronous id a call starts an operation, and an event on @channel reports the outcome.
 * On a synchronous id the call waits for that event, leaves it in id->event, and fails if its
 * status is not 0. Then errno is ECONNREFUSED for a rejection, and otherwise the status without its
 * sign.
 *
 * Return: 0, or -1 with errno set.
 * Errors: as for starting up; exhaustion.
 * EINVAL: @id is NULL, or @ps is not a port space.
 * Types: rdma_cm_id
 * See: rdma_create_event_channel(), rdma_destroy_id(), rdma_migrate_id(), rdma_set_option()
 */
int rdma_create_id(struct rdma_event_channel *channel, struct rdma_cm_id **id, void *context,
		   enum rdma_port_space ps);

/**
 * rdma_destroy_id() - destroy an id
 * @id: the id
 *
 * Ends the id's connection or rejects its request, leaves its groups and drops its unread events.
 * The call then waits until the events that were read have been acknowledged. The QP and the SRQ
 * are left alone, so destroy them first.
 *
 * A thread that destroys an id while it holds one of the id's events therefore waits for ever.
 *
 * Return: 0, or -1 with errno set.
 * Errors:
 * EINVAL: @id is NULL, or another thread is destroying it.
 * EACCES: The id was made by another process.
 * See: rdma_ack_cm_event(), rdma_create_id(), rdma_destroy_ep(), rdma_destroy_qp()
 */
int rdma_destroy_id(struct rdma_cm_id *id);

/**
 * rdma_migrate_id() - move an id to another channel
 * @id: the id
 * @channel: the new channel, or NULL to make an asynchronous id synchronous
 *
 * The id's unread events move with it, in order. The call waits until the events that were read
 * have been acknowledged.
 *
 * Return: 0, or -1 with errno set.
 * Errors: as for any id; exhaustion.
 * EINVAL: @channel is NULL, and the id is already synchronous.
 * EBUSY: Another thread waits in a call on the id.
 * See: rdma_ack_cm_event(), rdma_create_event_channel(), rdma_create_id()
 */
int rdma_migrate_id(struct rdma_cm_id *id, struct rdma_event_channel *channel);

/**
 * rdma_set_option() - set an option of an id
 * @id: the id
 * @level: RDMA_OPTION_ID or RDMA_OPTION_IB
 * @optname: an option of that level
 * @optval: the option's value
 * @optlen: the exact size of the value
 *
 * Never waits for an event, even on a synchronous id.
 *
 * Return: 0, or -1 with errno set.
 * Errors: as for any id.
 * ENOSYS: The level or the option is unknown.
 * EINVAL: The size or the value is wrong, the id is past the state in which the option can be set,
 *   or it already has another qkey.
 * EPERM: The qkey has its top bit set, and the process lacks CAP_NET_RAW.
 * ENODEV: RDMA_OPTION_IB_PATH was given for a RoCE id that has no network interface.
 * Types: RDMA_OPTION_ID_TOS, RDMA_OPTION_IB_PATH
 * See: rdma_create_id(), rdma_resolve_route()
 */
int rdma_set_option(struct rdma_cm_id *id, int level, int optname, void *optval, size_t optlen);

/**
 * rdma_getaddrinfo() - turn a name and a service into addresses
 * @node: a host name or an address; may be NULL
 * @service: a service name or a port; may be NULL
 * @hints: flags, family, QP type, port space and addresses to use; may be NULL
 * @res: receives a list for rdma_freeaddrinfo()
 *
 * The default is an RC connection in RDMA_PS_TCP. With RAI_PASSIVE the address is put in
 * ai_src_addr, otherwise in ai_dst_addr. With the family AF_IB and both RAI_FAMILY and
 * RAI_NUMERICHOST, @node is a GID, written like an IPv6 address. With neither @node nor @service,
 * the addresses are those of @hints.
 *
 * For an active IP address, ibacm is asked for an InfiniBand route, for at most
 * RDMACM_ACM_TIMEOUT_MS. If it has one, the list is an AF_IB entry and then the IP entry, both with
 * ai_route. The AF_IB entry reaches an IP listener only if its ai_connect is sent, as
 * rdma_create_ep() arranges. Without a route from ibacm, an address of this host's own InfiniBand
 * ports gets a local route, with the IP entry first and RAI_LOCAL_ROUTE set. A GID gets one entry
 * either way.
 *
 * With RAI_SA, @node is NULL and @service is looked up as in rdma_resolve_addrinfo(), on each
 * active InfiniBand port in turn until one knows it.
 *
 * Return: 0; a code for gai_strerror(3), such as EAI_NONAME, if the system's resolver failed; or
 * -1. Every failure also sets errno.
 * Errors: as for starting up; exhaustion.
 * EINVAL: @res is NULL; @node, @service and @hints are all NULL; a hinted address has an impossible
 *   length; the resolver refuses the hints; or RAI_SA has no service.
 * ENOENT: The name or the service is unknown, or no port knows the RAI_SA service.
 * EAGAIN: The name server did not answer.
 * ETIMEDOUT: No port knows the RAI_SA service, and a port's subnet administrator did not answer.
 * EOPNOTSUPP: RAI_SA was given with a node, with RAI_DNS, or before Linux 6.18.
 * Types: RAI_PASSIVE
 * See: rdma_freeaddrinfo(), getaddrinfo(3), rdma_addrinfo(1)
 */
int rdma_getaddrinfo(const char *node, const char *service, const struct rdma_addrinfo *hints,
		     struct rdma_addrinfo **res);

/**
 * rdma_resolve_addrinfo() - look up a name or a service, and get an event
 * @id: any id; with RAI_SA, one that is bound to an InfiniBand port and not yet resolved
 * @node: as for rdma_getaddrinfo(); NULL with RAI_SA
 * @service: as for rdma_getaddrinfo(); with RAI_SA a service ID in C notation, or else a name, of
 *   which 63 characters count
 * @hints: as for rdma_getaddrinfo()
 *
 * Ends in RDMA_CM_EVENT_ADDRINFO_RESOLVED or RDMA_CM_EVENT_ADDRINFO_ERROR, whose status is -ENOENT
 * for an unknown name or service, and -ETIMEDOUT at the id's deadline. For an asynchronous id a
 * thread of the library's looks a name up.
 *
 * With RAI_SA the list has up to 372 records, and the first also becomes the id's destination,
 * ready for rdma_resolve_route(). The kernel then refuses RDMA_OPTION_IB_PATH.
 *
 * Return: 0, or -1 with errno set.
 * Errors: as for any id; a synchronous wait; exhaustion.
 * EBUSY: A lookup is running, its result has not been collected, or the kernel is still asking for
 *   another service after the deadline.
 * EINVAL: There is nothing to look up, or RAI_SA was given for an id in the wrong state.
 * ENOENT: The id is synchronous, and the name or service is unknown.
 * EOPNOTSUPP: RAI_SA was given with a node, with RAI_DNS, on a port that is not InfiniBand, or
 *   before Linux 6.18.
 * See: rdma_getaddrinfo(), rdma_query_addrinfo()
 */
int rdma_resolve_addrinfo(struct rdma_cm_id *id, const char *node, const char *service,
			  const struct rdma_addrinfo *hints);

/**
 * rdma_query_addrinfo() - collect the result of rdma_resolve_addrinfo()
 * @id: the id
 * @info: receives a list for rdma_freeaddrinfo()
 *
 * Make this call after RDMA_CM_EVENT_ADDRINFO_RESOLVED. Each result can be collected only once.
 *
 * Return: 0, or -1 with errno set.
 * Errors:
 * ENOENT: There is no result, or it was collected already.
 * EINVAL: An argument is NULL.
 * EACCES: The id was made by another process.
 * See: rdma_freeaddrinfo(), rdma_resolve_addrinfo()
 */
int rdma_query_addrinfo(struct rdma_cm_id *id, struct rdma_addrinfo **info);

/**
 * rdma_freeaddrinfo() - free a list of addresses
 * @res: from rdma_getaddrinfo(), or NULL
 *
 * Each entry, and each buffer that it points to, is a malloc(3) block of its own.
 *
 * See: rdma_getaddrinfo(), rdma_query_addrinfo()
 */
void rdma_freeaddrinfo(struct rdma_addrinfo *res);

/**
 * rdma_create_ep() - create a synchronous id that is ready to listen or to connect
 * @id: receives the id
 * @res: an entry from rdma_getaddrinfo()
 * @pd: the PD for QPs, or NULL for the device's default
 * @qp_init_attr: QP attributes, whose type is taken from @res; NULL for no QP
 *
 * A passive entry is bound, and @pd and a copy of @qp_init_attr are kept for the ids that
 * rdma_get_request() returns. For an active entry the address and the route are resolved, with
 * 2 seconds allowed for each, and the QP is created. The entry's ai_connect will be sent in front
 * of the private data of rdma_connect().
 *
 * The id takes its port space and QP type from @res, so this is the way to an XRC id. To use the id
 * with a channel afterwards, call rdma_migrate_id().
 *
 * Return: 0, or -1 with errno set by the step that failed: rdma_create_id(), rdma_bind_addr(),
 * rdma_resolve_addr(), rdma_resolve_route() or rdma_create_qp().
 * Errors: as for starting up; exhaustion.
 * EINVAL: @id or @res is NULL, or the entry lacks its address or has a malformed ai_route or
 *   ai_connect.
 * EADDRINUSE, EADDRNOTAVAIL: A passive entry's port is taken.
 * ENETUNREACH: There is no IP route to an active entry's address.
 * ETIMEDOUT: The address or the route was not resolved in time.
 * See: rdma_destroy_ep(), rdma_getaddrinfo(), rdma_listen()
 */
int rdma_create_ep(struct rdma_cm_id **id, struct rdma_addrinfo *res, struct ibv_pd *pd,
		   struct ibv_qp_init_attr *qp_init_attr);

/**
 * rdma_destroy_ep() - destroy an id together with its QP and SRQ
 * @id: the id, or NULL
 *
 * Does the work of rdma_destroy_qp(), rdma_destroy_srq() and rdma_destroy_id(), in that order.
 *
 * See: rdma_create_ep(), rdma_get_request()
 */
void rdma_destroy_ep(struct rdma_cm_id *id);

/**
 * rdma_bind_addr() - give an id its local address
 * @id: an unbound id
 * @addr: an AF_INET, AF_INET6 or AF_IB address; port 0 picks a free port
 *
 * The address of an RDMA interface also binds the id to that device. A wildcard or a
 * loopback address does not. A listener on a loopback address hears only loopback clients.
 *
 * rdma_get_src_port() tells which port was picked.
 *
 * Return: 0, or -1 with errno set.
 * Errors: as for any id; exhaustion.
 * EADDRINUSE: Another id has this address and port.
 * EADDRNOTAVAIL: Another id has the port, and one of the two addresses is a wildcard or a loopback
 *   address; or the address is not this host's.
 * ENODEV: No RDMA device has the address.
 * EACCES: The port is below 1024, and the process lacks CAP_NET_BIND_SERVICE.
 * EINVAL: The id is bound already, the family is unknown, or a link-local address has no scope.
 * EPROTONOSUPPORT: The service ID of an AF_IB address does not fit the id's port space.
 * See: rdma_listen(), rdma_resolve_addr(), rdma_set_option()
 */
int rdma_bind_addr(struct rdma_cm_id *id, struct sockaddr *addr);

/**
 * rdma_resolve_addr() - find the local device that reaches an address
 * @id: an unbound or bound id
 * @src_addr: the local address, of the same family; NULL to follow the routing table
 * @dst_addr: the peer's address and port
 * @timeout_ms: how long to try
 *
 * Ends in RDMA_CM_EVENT_ADDR_RESOLVED, with id->verbs set, or RDMA_CM_EVENT_ADDR_ERROR.
 *
 * A loopback destination stands for a local port, counted from 1 in device order: 127.0.0.2 is the
 * first and 127.0.0.3 the second, and the address or GID ::1 takes the number from its scope id.
 * Any other number, as in 127.0.0.1, means the first active port that can carry the connection.
 *
 * Return: 0, or -1 with errno set. On an asynchronous id no event follows a failure.
 * Errors: as for any id; a synchronous wait; exhaustion.
 * EINVAL: The id is resolved already, a family is unknown, the two families differ, or only the
 *   source is a loopback address.
 * ENETUNREACH: There is no IP route.
 * ENODEV: No RDMA device leads to the address.
 * ENETDOWN: The port that a loopback address stands for is down.
 * EADDRNOTAVAIL: The port that a loopback address stands for has no IP address of the family.
 * EPROTONOSUPPORT: The port that a loopback address stands for cannot carry the connection.
 * See: rdma_bind_addr(), rdma_create_qp(), rdma_getaddrinfo(), rdma_resolve_route()
 */
int rdma_resolve_addr(struct rdma_cm_id *id, struct sockaddr *src_addr, struct sockaddr *dst_addr,
		      int timeout_ms);

/**
 * rdma_resolve_route() - find the path to a resolved address
 * @id: an id whose address is resolved
 * @timeout_ms: how long to try; not 0
 *
 * Ends in RDMA_CM_EVENT_ROUTE_RESOLVED or RDMA_CM_EVENT_ROUTE_ERROR. On InfiniBand a port's path
 * to itself is built locally. For any other path, ibacm is asked first, for at most @timeout_ms or
 * RDMACM_ACM_TIMEOUT_MS, and then the kernel. Only a synchronous id waits for their answers. The
 * kernel's answer also serves the process's other ids that want that path, for
 * RDMACM_PATH_CACHE_MS.
 *
 * The path is left in id->route.path_rec. iWARP has none, but the call is needed all the same.
 *
 * Return: 0, or -1 with errno set.
 * Errors: as for any id; a synchronous wait; exhaustion.
 * EINVAL: The address is not resolved, the route is resolved or being resolved, or @timeout_ms is
 *   0.
 * ENETDOWN: The path leads from a port to itself, and the port is down.
 * ENODEV: The id is on RoCE, and has an AF_IB address.
 * Types: rdma_route
 * See: rdma_connect(), rdma_resolve_addr(), rdma_set_option()
 */
int rdma_resolve_route(struct rdma_cm_id *id, int timeout_ms);

/**
 * rdma_get_local_addr() - the local address of an id
 * @id: the id
 *
 * Return: a pointer into @id. The address is all zeros until the id is bound.
 * Types: rdma_addr, rdma_ib_addr
 * See: rdma_bind_addr(), rdma_get_peer_addr(), rdma_get_src_port()
 */
static inline struct sockaddr *rdma_get_local_addr(struct rdma_cm_id *id)
{
	return &id->route.addr.src_addr;
}

/**
 * rdma_get_peer_addr() - the remote address of an id
 * @id: the id
 *
 * Return: a pointer into @id. The address is all zeros until there is a peer.
 * Types: rdma_addr, rdma_ib_addr
 * See: rdma_get_dst_port(), rdma_get_local_addr(), rdma_resolve_addr()
 */
static inline struct sockaddr *rdma_get_peer_addr(struct rdma_cm_id *id)
{
	return &id->route.addr.dst_addr;
}

/**
 * rdma_get_src_port() - the local port of an id
 * @id: the id
 *
 * Return: the port in network order (for AF_IB, the low 16 bits of the service ID), or 0.
 * See: rdma_bind_addr(), rdma_get_dst_port(), rdma_get_local_addr()
 */
__be16 rdma_get_src_port(struct rdma_cm_id *id);

/**
 * rdma_get_dst_port() - the remote port of an id
 * @id: the id
 *
 * Return: the port in network order (for AF_IB, the low 16 bits of the service ID), or 0.
 * See: rdma_get_peer_addr(), rdma_get_src_port()
 */
__be16 rdma_get_dst_port(struct rdma_cm_id *id);

/**
 * DOC: errors of making a QP
 * EINVAL: The id has no device, has a QP, or has another CQ for that direction; the PD is another
 *   device's; or the device cannot meet the attributes.
 * EOPNOTSUPP: The device lacks the QP type.
 */

/**
 * rdma_create_qp() - create the id's QP
 * @id: an id with a device and no QP
 * @pd: a PD of id->verbs, or NULL for id->pd
 * @qp_init_attr: the attributes; receives the capabilities granted and the CQs and SRQ used
 *
 * The library moves this QP through its states. Receives can be posted at once, and on a UD QP
 * sends too. A direction that has work requests but no CQ gets a CQ of that size with a completion
 * channel, both recorded in the id. With no SRQ given, id->srq is used.
 *
 * The CQs are written back, so clear them before using @qp_init_attr for another id.
 *
 * Return: 0, or -1 with errno set.
 * Errors: as for any id; making a QP; exhaustion.
 * See: rdma_create_qp_ex(), rdma_create_srq(), rdma_destroy_qp(), rdma_init_qp_attr(),
 * ibv_create_qp(3)
 */
int rdma_create_qp(struct rdma_cm_id *id, struct ibv_pd *pd, struct ibv_qp_init_attr *qp_init_attr);

/**
 * rdma_create_qp_ex() - create the id's QP from extended attributes
 * @id: an id with a device and no QP
 * @qp_init_attr: as for rdma_create_qp(); a missing PD or XRC domain is the device's default
 *
 * This call works as rdma_create_qp() does. If it fails, the attributes are left unchanged.
 *
 * Return: 0, or -1 with errno set.
 * Errors: as for any id; making a QP; exhaustion.
 * See: rdma_destroy_qp(), ibv_create_qp_ex(3)
 */
int rdma_create_qp_ex(struct rdma_cm_id *id, struct ibv_qp_init_attr_ex *qp_init_attr);

/**
 * rdma_destroy_qp() - destroy the id's QP
 * @id: the id, or NULL
 *
 * Detaches the QP from the id's groups first. The CQs and completion channels that the library
 * made are destroyed too, unless an XRC SRQ still uses them.
 *
 * See: rdma_create_qp(), rdma_destroy_ep(), rdma_destroy_id()
 */
void rdma_destroy_qp(struct rdma_cm_id *id);

/**
 * rdma_init_qp_attr() - get the attributes for moving a QP that the application owns
 * @id: an id with a device
 * @qp_attr: holds the wanted state in qp_state; receives the attributes
 * @qp_attr_mask: receives the mask for ibv_modify_qp()
 *
 * The attributes for RTR and RTS exist once the request or the reply has arrived. Repeat the move
 * to INIT then, since only then does it carry the access flags.
 *
 * On InfiniBand and RoCE, min_rnr_timer comes as 0, the long delay that rdma_connect() describes.
 * A shorter one may be set before the move to RTR.
 *
 * Return: 0, or -1 with errno set.
 * Errors: as for any id.
 * EINVAL: The id has no device.
 * See: rdma_accept(), rdma_establish(), ibv_modify_qp(3)
 */
int rdma_init_qp_attr(struct rdma_cm_id *id, struct ibv_qp_attr *qp_attr, int *qp_attr_mask);

/**
 * rdma_listen() - start receiving connection requests
 * @id: the id; if it is unbound, it gets the IPv4 wildcard and a free port
 * @backlog: the most unread requests; 0 for the system's limit, net.rdma_ucm.max_backlog, which is
 *   1024 by default
 *
 * Each request is an RDMA_CM_EVENT_CONNECT_REQUEST with a new id, which the application must
 * accept or reject, and later destroy.
 *
 * An id that is bound to a wildcard listens on every device, also on those that appear later. On
 * InfiniBand and RoCE a request beyond the backlog is dropped, and its sender repeats it for about
 * a minute.
 *
 * Return: 0, or -1 with errno set.
 * Errors: as for any id; exhaustion.
 * EADDRINUSE, EADDRNOTAVAIL: Another id shares the port.
 * EINVAL: The id is already listening, resolved or connected.
 * See: rdma_accept(), rdma_bind_addr(), rdma_get_cm_event(), rdma_get_request(), rdma_reject()
 */
int rdma_listen(struct rdma_cm_id *id, int backlog);

/**
 * rdma_get_request() - wait for a connection request
 * @listen: a synchronous listener
 * @id: receives a new synchronous id, with the request in its event field
 *
 * The new id has a QP if rdma_create_ep() was given attributes for one. Any other event is left
 * in listen->event, and fails the call.
 *
 * Answer with rdma_accept() or rdma_reject(). RDMACM_TIMEOUT_MS does not limit this wait.
 *
 * Return: 0, or -1 with errno set.
 * Errors: as for any id; a synchronous wait.
 * EINVAL: @listen is not a synchronous listener, or another event came.
 * EMFILE, ENFILE, ENOMEM: Descriptors or memory have run out, and a request may have been
 *   rejected. The listener remains usable.
 * See: rdma_destroy_ep(), rdma_listen()
 */
int rdma_get_request(struct rdma_cm_id *listen, struct rdma_cm_id **id);

/**
 * rdma_parse_ip_header() - read the addresses of an IP client of an AF_IB listener
 * @private_data: the private data of the request
 * @length: its length
 * @src: receives the client's IP address and port; may be NULL
 * @dst: receives the IP address that it asked for, with port 0; may be NULL
 *
 * The client's own data starts RDMA_IP_HEADER_SIZE bytes in. The addresses are the client's own
 * claim, and nothing has checked them. Upstream's library lacks this call.
 *
 * Return: 0, or -1 with errno set.
 * Errors:
 * EAFNOSUPPORT: The data is a native client's, and has no header.
 * EMSGSIZE: The data is too short for a header.
 * EPROTONOSUPPORT: The header's version is unknown.
 * EINVAL: @private_data is NULL.
 * Types: RDMA_IP_HEADER_SIZE
 * See: rdma_connect(), rdma_get_cm_event()
 */
int rdma_parse_ip_header(const void *private_data, size_t length, struct sockaddr_storage *src,
			 struct sockaddr_storage *dst);

/**
 * rdma_connect() - connect, or look up a datagram service
 * @id: an id whose route is resolved
 * @conn_param: the parameters, or NULL for the device's read depths, 7 for both retry counts and no
 *   private data
 *
 * Ends in RDMA_CM_EVENT_ESTABLISHED (without id->qp on InfiniBand and RoCE, in
 * RDMA_CM_EVENT_CONNECT_RESPONSE), or else in RDMA_CM_EVENT_REJECTED, RDMA_CM_EVENT_UNREACHABLE or
 * RDMA_CM_EVENT_CONNECT_ERROR. A UD id on AF_IB, and its QP, take on the service's qkey; if that
 * is not the expected one, the event is RDMA_CM_EVENT_ADDR_ERROR with the status -EINVAL.
 *
 * On AF_IB the kernel overwrites the first byte of the private data with 0. Unless the data starts
 * with an IP header, the high four bits of the second byte must be neither 4 nor 6.
 *
 * Return: 0, or -1 with errno set.
 * Errors: as for any id; a synchronous wait; exhaustion.
 * EINVAL: The route is not resolved, there is too much private data, a read depth is beyond the
 *   device's, the id has another qkey, or an id in RDMA_PS_TCP has neither a QP nor parameters.
 * ECONNREFUSED: The id is synchronous and was rejected. On InfiniBand and RoCE, id->event->status
 *   is 8 if nobody listens, and 28 if the peer refused.
 * ETIMEDOUT: With an event in id->event, the peer never answered.
 * EPERM: The id is a synchronous UD id, and nobody listens (status 1).
 * ENOENT: The id is a synchronous UD id, and the service refused (status 2).
 * Types: RDMA_MAX_RESP_RES
 * See: rdma_accept(), rdma_create_qp(), rdma_disconnect(), rdma_establish(), rdma_resolve_route()
 */
int rdma_connect(struct rdma_cm_id *id, struct rdma_conn_param *conn_param);

/**
 * rdma_establish() - finish connecting with a QP that the application owns
 * @id: an id without id->qp that has had RDMA_CM_EVENT_CONNECT_RESPONSE
 *
 * Make this call once the QP is in RTS. Only the peer gets an event.
 *
 * Return: 0, or -1 with errno set.
 * Errors: as for any id.
 * EINVAL: The id has a QP, or no reply awaits an answer.
 * See: rdma_connect(), rdma_init_qp_attr()
 */
int rdma_establish(struct rdma_cm_id *id);

/**
 * rdma_accept() - accept a request
 * @id: the new id from the request
 * @conn_param: the parameters, or NULL for the request's read depths as far as the device allows, 7
 *   for both retry counts and no private data
 *
 * Moves id->qp to RTS. RDMA_CM_EVENT_ESTABLISHED follows, and data may arrive before it. On a UD
 * id nothing follows; on AF_IB, id->qp is given the service's qkey.
 *
 * Return: 0, or -1 with errno set.
 * Errors: as for any id; a synchronous wait; exhaustion.
 * EINVAL: There is too much private data, a read depth is beyond the device's, or the id has
 *   neither a QP nor parameters; the request can then still be answered. Or no request awaits an
 *   answer.
 * ECONNREFUSED: The id is synchronous, and the peer withdrew.
 * Types: RDMA_MAX_RESP_RES
 * See: rdma_create_qp(), rdma_disconnect(), rdma_get_request(), rdma_listen(), rdma_notify(),
 * rdma_reject()
 */
int rdma_accept(struct rdma_cm_id *id, struct rdma_conn_param *conn_param);

/**
 * rdma_reject() - refuse a request
 * @id: the new id from the request
 * @private_data: for the peer; NULL for none
 * @private_data_len: its length, at most as in the table of rdma_connect()
 *
 * On InfiniBand and RoCE the peer gets RDMA_CM_EVENT_REJECTED with status 28, or on a UD id
 * RDMA_CM_EVENT_UNREACHABLE with status 2.
 *
 * On iWARP the status is -ECONNREFUSED or -ECONNRESET. The id must still be destroyed.
 *
 * Return: 0, or -1 with errno set.
 * Errors: as for any id.
 * EINVAL: There is too much private data, or no request awaits an answer.
 * See: rdma_accept(), rdma_connect(), rdma_destroy_id(), rdma_reject_ece()
 */
int rdma_reject(struct rdma_cm_id *id, const void *private_data, uint8_t private_data_len);

/**
 * rdma_reject_ece() - refuse a request because of its ECE options
 * @id: the new id from the request
 * @private_data: for the peer; NULL for none
 * @private_data_len: its length
 *
 * Like rdma_reject(), but the peer's status is 35.
 *
 * Return: 0, or -1 with errno set.
 * Errors: as for any id.
 * EINVAL: There is too much private data, or no request awaits an answer.
 * See: rdma_get_remote_ece()
 */
int rdma_reject_ece(struct rdma_cm_id *id, const void *private_data, uint8_t private_data_len);

/**
 * rdma_notify() - pass on a QP's asynchronous event
 * @id: the QP's id
 * @event: IBV_EVENT_COMM_EST, when data arrived before RDMA_CM_EVENT_ESTABLISHED
 *
 * Completes a connection whose last handshake message was lost.
 *
 * Return: 0, or -1 with errno set.
 * Errors: as for any id.
 * EISCONN: The connection was complete already. This is harmless.
 * EINVAL: The id has not accepted a request.
 * See: rdma_accept(), ibv_get_async_event(3)
 */
int rdma_notify(struct rdma_cm_id *id, enum ibv_event_type event);

/**
 * rdma_disconnect() - end a connection
 * @id: a connected id
 *
 * Stops id->qp, which flushes its work requests. Each side gets RDMA_CM_EVENT_DISCONNECTED once.
 * The other side should make this call too, to flush its own QP and answer the peer.
 *
 * A synchronous id waits for the event, unless that was reported already or the id is a UD id. On
 * InfiniBand and RoCE, RDMA_CM_EVENT_TIMEWAIT_EXIT comes afterwards.
 *
 * Return: 0, or -1 with errno set.
 * Errors: as for any id; a synchronous wait.
 * EINVAL: The id was never connected.
 * See: rdma_accept(), rdma_connect(), rdma_destroy_id(), rdma_destroy_qp()
 */
int rdma_disconnect(struct rdma_cm_id *id);

/**
 * rdma_set_local_ece() - offer ECE options for a QP that the application owns
 * @id: an id without id->qp, before rdma_connect() or rdma_accept()
 * @ece: a vendor other than 0, its options, and a comp_mask of 0
 *
 * For id->qp the library negotiates enhanced connection establishment by itself.
 *
 * Return: 0, or -1 with errno set.
 * Errors:
 * EINVAL: An argument is NULL, the id has a QP, the vendor is 0, or comp_mask is not 0.
 * EACCES: The id was made by another process.
 * See: rdma_get_remote_ece(), rdma_reject_ece(), ibv_query_ece(3)
 */
int rdma_set_local_ece(struct rdma_cm_id *id, struct ibv_ece *ece);

/**
 * rdma_get_remote_ece() - read the ECE options in the peer's request or reply
 * @id: an id without id->qp
 * @ece: receives the options; zeros if the peer sent none
 *
 * ECE is enhanced connection establishment: options that a vendor's devices agree on while they
 * connect. iWARP has none.
 *
 * Return: 0, or -1 with errno set.
 * Errors:
 * EINVAL: An argument is NULL, or the id has a QP.
 * EACCES: The id was made by another process.
 * See: rdma_reject_ece(), rdma_set_local_ece(), ibv_set_ece(3)
 */
int rdma_get_remote_ece(struct rdma_cm_id *id, struct ibv_ece *ece);

/**
 * DOC: errors of joining
 * EINVAL: The id is not a UD id, has no device, has its route resolved, or has a qkey of its own;
 *   or the group's family is unknown.
 * EOPNOTSUPP: The group is an IPv6 one, and the port is RoCE v2.
 */

/**
 * rdma_join_multicast() - join a multicast group
 * @id: a UD id that is bound to a device, or whose address but not route is resolved
 * @addr: the group
 * @context: reported in the events' param.ud.private_data
 *
 * Ends in RDMA_CM_EVENT_MULTICAST_JOIN or RDMA_CM_EVENT_MULTICAST_ERROR. id->qp is attached to
 * the group as the event is read; a QP created later is not.
 *
 * RDMA_CM_EVENT_MULTICAST_JOIN has, in param.ud, what is needed to send to the group. RoCE v2 has
 * only IPv4 groups.
 *
 * Return: 0, or -1 with errno set.
 * Errors: as for any id; a synchronous wait; joining; exhaustion.
 * Types: rdma_ud_param
 * See: rdma_join_multicast_ex(), rdma_leave_multicast(), rdma_post_ud_send(), mckey(1)
 */
int rdma_join_multicast(struct rdma_cm_id *id, struct sockaddr *addr, void *context);

/**
 * rdma_join_multicast_ex() - join a multicast group, possibly only to send
 * @id: as for rdma_join_multicast()
 * @mc_join_attr: the group and the kind of membership; a send-only member is not attached
 * @context: reported in the events' param.ud.private_data
 *
 * Apart from the kind of membership, this call works as rdma_join_multicast() does.
 *
 * Return: 0, or -1 with errno set.
 * Errors: as for any id; a synchronous wait; joining; exhaustion.
 * ENOTSUP: There are unknown bits in comp_mask.
 * EINVAL: A bit of comp_mask is missing, or join_flags is unknown.
 * Types: rdma_cm_join_mc_attr_mask, rdma_cm_mc_join_flags
 * See: rdma_leave_multicast()
 */
int rdma_join_multicast_ex(struct rdma_cm_id *id, struct rdma_cm_join_mc_attr_ex *mc_join_attr,
			   void *context);

/**
 * rdma_leave_multicast() - leave a multicast group
 * @id: the member
 * @addr: byte for byte the address that was joined
 *
 * Detaches id->qp, and waits until the membership's events have been acknowledged.
 *
 * Return: 0, or -1 with errno set.
 * Errors: as for any id.
 * EADDRNOTAVAIL: The id is not a member.
 * EINVAL: The address's family is unknown.
 * See: rdma_ack_cm_event(), rdma_join_multicast()
 */
int rdma_leave_multicast(struct rdma_cm_id *id, struct sockaddr *addr);

/* AF_IB, which older C libraries lack. */
#define RDMA_INLINE_AF_IB 27

/*
 * Programs built against upstream's header have padding, or nothing, where rdma_conn_param.qkey
 * lies, so the library never reads it. Instead, direct calls of rdma_connect() and rdma_accept()
 * are expanded to the code below, which passes a qkey on as RDMA_OPTION_ID_QKEY. It needs no symbol
 * that upstream's library lacks; there a qkey other than 0 gives ENOSYS.
 * Define RDMA_CMA_NO_INLINE to do without it.
 */
#if defined(__GNUC__) && !defined(RDMA_CMA_NO_INLINE)

#define RDMA_INLINE_ONLY extern __inline__ __attribute__((__gnu_inline__, __always_inline__))

RDMA_INLINE_ONLY int
rdma_inline_with_qkey(int (*function)(struct rdma_cm_id *, struct rdma_conn_param *),
		      struct rdma_cm_id *id, struct rdma_conn_param *conn_param)
{
	/* Volatile, so that this is the library's function and not its expansion once more. */
	int (*volatile const call)(struct rdma_cm_id *, struct rdma_conn_param *) = function;
	uint32_t qkey = 0;
	int error;

	if (id && conn_param && id->qp_type == IBV_QPT_UD &&
	    id->route.addr.src_addr.sa_family == RDMA_INLINE_AF_IB)
		qkey = conn_param->qkey;
	if (!qkey)
		return call(id, conn_param);

	if (rdma_set_option(id, RDMA_OPTION_ID, RDMA_OPTION_ID_QKEY, &qkey, sizeof(qkey)))
		return -1;
	if (!call(id, conn_param))
		return 0;

	/* The caller may try again with another qkey. */
	error = errno;
	qkey = 0;
	rdma_set_option(id, RDMA_OPTION_ID, RDMA_OPTION_ID_QKEY, &qkey, sizeof(qkey));
	errno = error;
	return -1;
}

RDMA_INLINE_ONLY int rdma_connect(struct rdma_cm_id *id, struct rdma_conn_param *conn_param)
{
	return rdma_inline_with_qkey(rdma_connect, id, conn_param);
}

RDMA_INLINE_ONLY int rdma_accept(struct rdma_cm_id *id, struct rdma_conn_param *conn_param)
{
	return rdma_inline_with_qkey(rdma_accept, id, conn_param);
}

#undef RDMA_INLINE_ONLY
#endif

#ifdef __cplusplus
}
#endif

#endif
