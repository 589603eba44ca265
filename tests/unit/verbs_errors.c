// SPDX-License-Identifier: BSD-2-Clause
/* The ways in which providers report failure, through the library and through its inline calls. */
#include <rdma/rdma_verbs.h>

#include "common/verbs.h"
#include "unit.h"

#define OLD_ERRNO EDOM

static const struct convention {
	int result;
	int error; /* what the provider stores in errno, if it is not 0 */
	int cause;
} conventions[] = {
	{ -ENOMEM, 0, ENOMEM },	 { -1, EACCES, EACCES },
	{ -1, -EINVAL, EINVAL }, { -1, -1, EIO },
	{ -1, 0, EIO },		 { ENOMEM, 0, ENOMEM },
	{ EPERM, 0, EPERM },	 { ENOMEM, EBADF, ENOMEM },
};

static struct convention provider;
static int poll_result;

static int answer(int result)
{
	if (result && provider.error)
		errno = provider.error;
	return result;
}

static int post_send(struct ibv_qp *qp, struct ibv_send_wr *wr, struct ibv_send_wr **refused)
{
	(void)qp;
	*refused = wr;
	return answer(provider.result);
}

static int post_recv(struct ibv_qp *qp, struct ibv_recv_wr *wr, struct ibv_recv_wr **refused)
{
	(void)qp;
	*refused = wr;
	return answer(provider.result);
}

static int post_srq_recv(struct ibv_srq *srq, struct ibv_recv_wr *wr, struct ibv_recv_wr **refused)
{
	(void)srq;
	return post_recv(NULL, wr, refused);
}

static int req_notify_cq(struct ibv_cq *cq, int solicited)
{
	(void)cq;
	(void)solicited;
	return answer(provider.result);
}

static int poll_cq(struct ibv_cq *cq, int most, struct ibv_wc *completions)
{
	(void)cq;
	(void)most;
	(void)completions;
	return answer(poll_result);
}

static struct ibv_context context = { .ops = { .post_send = post_send,
					       .post_recv = post_recv,
					       .post_srq_recv = post_srq_recv,
					       .req_notify_cq = req_notify_cq,
					       .poll_cq = poll_cq } };
static struct ibv_qp fake_qp = { .context = &context };
static struct ibv_srq fake_srq = { .context = &context };
static struct ibv_cq fake_cq = { .context = &context };
static struct ibv_comp_channel channel;
static struct rdma_cm_id id = { .qp = &fake_qp, .send_cq = &fake_cq, .send_cq_channel = &channel };
static struct rdma_cm_id sharing_id = { .srq = &fake_srq };
static struct ibv_wc completion;

#define require_outcome(call, result, error) \
	require((errno = OLD_ERRNO, (call) == (result) && errno == (error)))

START_TEST(each_convention_gives_the_cause)
{
	provider = conventions[_i];
	require_outcome(rdma_post_sendv(&id, NULL, NULL, 0, 0), -1, provider.cause);
	require_outcome(rdma_post_recvv(&id, NULL, NULL, 0), -1, provider.cause);
	require_outcome(rdma_post_recvv(&sharing_id, NULL, NULL, 0), -1, provider.cause);
	require_outcome(rdma_get_send_comp(&id, &completion), -1, provider.cause);
	errno = OLD_ERRNO;
	require(verbs_error(ibv_req_notify_cq(&fake_cq, 0)) == -provider.cause);
}
END_TEST

START_TEST(a_failed_poll_gives_the_cause)
{
	static const struct convention polls[] = {
		{ -1, ENOMEM, ENOMEM }, { -1, 0, EIO }, { -2, 0, EIO }, { -EINVAL, 0, EINVAL }
	};

	provider = polls[_i];
	poll_result = provider.result;
	require_outcome(rdma_get_send_comp(&id, &completion), -1, provider.cause);
	errno = OLD_ERRNO;
	require(verbs_poll(&fake_cq, 1, &completion) == -provider.cause);
}
END_TEST

START_TEST(success_leaves_errno_alone)
{
	poll_result = 1;
	require_outcome(rdma_post_sendv(&id, NULL, NULL, 0, 0), 0, OLD_ERRNO);
	require_outcome(rdma_post_recvv(&id, NULL, NULL, 0), 0, OLD_ERRNO);
	require_outcome(rdma_get_send_comp(&id, &completion), 1, OLD_ERRNO);
	require_outcome(verbs_poll(&fake_cq, 1, &completion), 1, OLD_ERRNO);
	require_outcome(verbs_error(ibv_req_notify_cq(&fake_cq, 0)), 0, OLD_ERRNO);
}
END_TEST

void add_verbs_errors_tests(TCase *tests)
{
	tcase_add_loop_test(tests, each_convention_gives_the_cause, 0, ARRAY_SIZE(conventions));
	tcase_add_loop_test(tests, a_failed_poll_gives_the_cause, 0, 4);
	tcase_add_test(tests, success_leaves_errno_alone);
}
