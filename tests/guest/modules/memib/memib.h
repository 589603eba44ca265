/* SPDX-License-Identifier: GPL-2.0 */
/*
 * An InfiniBand fabric in memory. A send is copied to its receiver while it is posted.
 *
 * memib_lock guards all ports, queues and groups. Functions that take memib's own types expect
 * it to be held unless they say otherwise; verbs, which take ib_core's types, lock for themselves.
 */
#ifndef MEMIB_H
#define MEMIB_H

#include <linux/version.h>
#include <rdma/ib_verbs.h>

#define MEMIB_DEVICES	    2
#define MEMIB_PORTS	    3
#define MEMIB_PKEYS	    2
#define MEMIB_FULL_MEMBER   0x8000
#define MEMIB_SM_LID	    1
#define MEMIB_MTU	    IB_MTU_2048
#define MEMIB_RATE	    IB_RATE_10_GBPS
#define MEMIB_PACKET_LIFE   14 /* 4.096 us << 14 = 67 ms */
#define MEMIB_MAX_MESSAGE   BIT(30)
#define MEMIB_MAX_SGE	    20
#define MEMIB_MAX_INLINE    512
#define MEMIB_MAX_WR	    16384
#define MEMIB_MAX_CQE	    65535
#define MEMIB_MAX_RD_ATOMIC 16
#define MEMIB_MAX_GROUPS    4096

/* These do not change while the module is loaded. traits.c describes them. */
struct memib_traits {
	unsigned int grh_required;
	unsigned int omni_path;
	unsigned int no_inline;
	unsigned int limited_pkey;
	unsigned int only_limited;
	unsigned int mapped_pages;
	unsigned int strict_masks;
	unsigned int strict_inline;
	unsigned int strict_keys;
	unsigned int strict_queues;
};

enum memib_counter {
	MEMIB_PATH_QUERIES,
	MEMIB_SERVICE_QUERIES,
	MEMIB_MULTICAST_JOINS,
	MEMIB_MULTICAST_SENDS,
	MEMIB_USER_MULTICAST_SENDS,
	MEMIB_QKEY_DROPS,
	MEMIB_COUNTERS
};

/* A port keeps its settings while its device is unplugged. */
struct memib_port {
	unsigned int device; /* from 0 */
	u32 number;	     /* on its device, from 1 */
	union ib_gid gid;
	bool up;
	u16 lid;	      /* 0 for none */
	u16 known_lid;	      /* the last one that was not 0, which other ports may have cached */
	struct memib_qp *gsi; /* NULL while unplugged */
};

struct memib_device {
	struct ib_device ib;
	struct memib_port *ports;
};

struct memib_ah {
	struct ib_ah ib;
	struct rdma_ah_attr attr;
};

struct memib_cq {
	struct ib_cq ib;
	struct ib_wc *ring; /* ib.cqe entries */
	u32 head;
	u32 count;
	bool overrun;
	enum ib_cq_notify_flags armed;
	struct work_struct notify;
	atomic_t notifications_owed; /* the work runs once, however often it is scheduled */
};

/* A posted send or receive. */
struct memib_request {
	struct list_head link;
	u64 id;
	u32 length;
	/* Sends only. */
	enum ib_wr_opcode opcode;
	int flags;
	__be32 immediate;
	struct ib_sge remote;
	void *inline_data;

	int sge_count;
	struct ib_sge sges[];
};

struct memib_queue {
	struct list_head requests;
	u32 count;
	u32 capacity;
	u32 max_sge;
};

struct memib_srq {
	struct ib_srq ib;
	struct memib_queue receives;
	u32 limit;
};

struct memib_qp {
	struct ib_qp ib;
	struct ib_qp_attr attr;
	bool signal_all;
	struct memib_queue sends;
	struct memib_queue receives; /* empty if there is an SRQ */
	struct list_head attachments;
	/* Counts of sends: those that have ended, and those that a polled completion covers. */
	u32 sends_ended;
	u32 sends_polled;
	/* RC only. */
	bool heard_peer;
	struct list_head stalled_link;
	enum ib_wc_status stall_reason;
	unsigned long stalled_since;
};

/* The memory that one side of a transfer names, and the right that the transfer needs to it. */
struct memib_buffer {
	const struct ib_pd *pd;
	const struct ib_sge *sges;
	int sge_count;
	int access;
	void *direct; /* if set, kernel memory that stands in for the rest */
};

enum memib_copy_result {
	MEMIB_COPIED,
	MEMIB_BAD_SOURCE,
	MEMIB_BAD_TARGET
};

#define to_memib(kind, object) container_of(object, struct memib_##kind, ib)
#define for_each_port(port)    for (port = memib_ports; port < memib_ports + MEMIB_PORTS; port++)

/* traits.c */
extern struct memib_traits memib_traits;

/* The strict traits bind only programs: the kernel's own users are not under test. */
#define memib_is_strict(trait, qp) (memib_traits.strict_##trait && (qp)->ib.uobject)

/* fabric.c */
extern spinlock_t memib_lock;
extern struct memib_port memib_ports[MEMIB_PORTS];
extern const u16 memib_pkeys[MEMIB_PKEYS];
extern unsigned long memib_counters[MEMIB_COUNTERS];
void memib_init_ports(void);
u64 memib_node_guid(unsigned int device);
struct memib_port *memib_device_port(struct ib_device *device, u32 number);
struct memib_port *memib_qp_port(const struct memib_qp *qp);
bool memib_port_works(const struct memib_port *port);
struct memib_port *memib_port_by_lid(u16 lid);
struct memib_port *memib_port_by_gid(const union ib_gid *gid);
bool memib_port_needs_grh(const struct memib_port *port);
bool memib_port_accepts(const struct memib_port *port, const struct rdma_ah_attr *address);
enum ib_mtu memib_port_mtu(void);
int memib_pkey_index(u16 pkey);
unsigned int memib_pkey_table_size(void);
u16 memib_port_pkey(const struct memib_port *port, unsigned int index);
u16 memib_qp_pkey(const struct memib_qp *qp);
bool memib_pkeys_match(u16 first, u16 second);
int memib_port_match_pkey(const struct memib_port *port, u16 pkey);
int memib_publish_qp(struct ib_qp *ibqp);
void memib_withdraw_qp(struct ib_qp *ibqp);
struct memib_qp *memib_find_qp(u16 lid, u32 number);

/* memory.c */
extern const struct ib_device_ops memib_memory_ops;
enum memib_copy_result memib_copy(const struct memib_buffer *target, u32 target_offset,
				  const struct memib_buffer *source, u32 length);

/* cq.c */
extern const struct ib_device_ops memib_cq_ops;
void memib_cq_add(struct memib_cq *cq, const struct ib_wc *wc, bool solicited);
void memib_cq_purge(struct memib_cq *cq, const struct memib_qp *qp);

/* queue.c */
struct memib_request *memib_new_request(const struct memib_queue *queue, u64 id,
					const struct ib_sge *sges, int sge_count);
void memib_free_request(struct memib_request *request);
struct memib_buffer memib_request_buffer(const struct ib_pd *pd,
					 const struct memib_request *request, int access);
void memib_queue_init(struct memib_queue *queue, u32 capacity, u32 max_sge);
int memib_queue_add(struct memib_queue *queue, struct memib_request *request);
int memib_queue_add_receives(struct memib_queue *queue, const struct ib_recv_wr *wr,
			     const struct ib_recv_wr **bad);
struct memib_request *memib_queue_first(struct memib_queue *queue);
void memib_queue_clear(struct memib_queue *queue);
bool memib_can_receive(const struct memib_qp *qp);
struct memib_request *memib_next_receive(struct memib_qp *qp);
struct memib_buffer memib_receive_buffer(struct memib_qp *qp);
void memib_complete_send(struct memib_qp *qp, enum ib_wc_status status);
void memib_complete_receive(struct memib_qp *qp, struct ib_wc *wc, bool solicited);
void memib_qp_event(struct memib_qp *qp, enum ib_event_type type);
void memib_fail_qp(struct memib_qp *qp);

/* srq.c */
extern const struct ib_device_ops memib_srq_ops;

/* ud.c */
enum ib_wc_status memib_ud_send(struct memib_qp *qp, const struct memib_request *send,
				const struct ib_ud_wr *wr);

/* rc.c */
void memib_rc_run(struct memib_qp *qp);
void memib_rc_wake_peer(struct memib_qp *qp);
void memib_rc_wake_all(void);
void memib_rc_reset(struct memib_qp *qp);
void memib_rc_exit(void);

/* post.c, qp.c */
extern const struct ib_device_ops memib_post_ops;
extern const struct ib_device_ops memib_qp_ops;

/* device.c: these sleep, and the caller runs one at a time. */
int memib_plug(unsigned int index, struct device *parent, bool disassociate);
void memib_unplug(unsigned int index);
bool memib_is_plugged(unsigned int index);
void memib_set_port_up(struct memib_port *port, bool up);
int memib_set_port_lid(struct memib_port *port, u16 lid);

/* While this is set, the subnet administrator drops every request. */
extern bool memib_sa_silent;

#endif
