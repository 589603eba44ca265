// SPDX-License-Identifier: BSD-2-Clause
/*
 * Finding the kernel's device. Each test rearranges /dev or /sys in a mount namespace of its own.
 */
#include <glob.h>
#include <linux/netlink.h>
#include <rdma/rdma_netlink.h>
#include <sched.h>
#include <stdio.h>
#include <sys/mount.h>
#include <sys/stat.h>
#include <sys/sysmacros.h>
#include <unistd.h>

#include "suites.h"

#define CHARDEV_MESSAGE RDMA_NL_GET_TYPE(RDMA_NL_NLDEV, RDMA_NLDEV_CMD_GET_CHARDEV)

static void (*alter_reply)(struct nlmsghdr *reply);
static unsigned int altered_replies;
static uint64_t claimed_abi;

/* Catches the library's netlink reply. libibverbs reads its own with recvmsg(). */
ssize_t recv(int fd, void *buffer, size_t size, int flags)
{
	const ssize_t length = recvfrom(fd, buffer, size, flags, NULL, NULL);
	struct nlmsghdr *reply = buffer;

	if (alter_reply && length >= NLMSG_HDRLEN && reply->nlmsg_type == CHARDEV_MESSAGE) {
		alter_reply(reply);
		altered_replies++;
	}
	return length;
}

static struct nlattr *find_attribute(struct nlmsghdr *reply, uint16_t type)
{
	for (size_t at = NLMSG_HDRLEN; at < reply->nlmsg_len;) {
		struct nlattr *attribute = (struct nlattr *)((char *)reply + at);

		if (attribute->nla_type == type)
			return attribute;
		at += NLA_ALIGN(attribute->nla_len);
	}
	fail_at(HERE, "the kernel's reply has no attribute %u", type);
}

static void claim_abi(struct nlmsghdr *reply)
{
	memcpy(find_attribute(reply, RDMA_NLDEV_ATTR_CHARDEV_ABI) + 1, &claimed_abi,
	       sizeof(claimed_abi));
}

static void refuse_request(struct nlmsghdr *reply)
{
	reply->nlmsg_type = NLMSG_ERROR;
}

static void overstate_message(struct nlmsghdr *reply)
{
	reply->nlmsg_len = UINT32_MAX;
}

static void overstate_attribute(struct nlmsghdr *reply)
{
	find_attribute(reply, RDMA_NLDEV_ATTR_CHARDEV_NAME)->nla_len = UINT16_MAX;
}

static void understate_attribute(struct nlmsghdr *reply)
{
	find_attribute(reply, RDMA_NLDEV_ATTR_CHARDEV_NAME)->nla_len = 0;
}

static void cover_with_empty_directory(const char *path)
{
	assert_ok(unshare(CLONE_NEWNS));
	assert_ok(mount("none", "/", "none", MS_REC | MS_PRIVATE, NULL));
	assert_ok(mount("none", path, "tmpfs", 0, NULL));
}

/* Leaves only the verbs nodes in /dev, and returns the number of the connection manager's. */
static dev_t hide_channel_node(void)
{
	struct stat channel, verbs[8];
	glob_t nodes;

	assert_ok(stat(CHANNEL_NODE, &channel));
	assert_ok(glob(VERBS_NODES "*", 0, NULL, &nodes));
	ck_assert_uint_le(nodes.gl_pathc, ARRAY_SIZE(verbs));
	for (size_t i = 0; i < nodes.gl_pathc; i++)
		assert_ok(stat(nodes.gl_pathv[i], &verbs[i]));

	cover_with_empty_directory("/dev");
	assert_ok(mkdir("/dev/infiniband", 0755));
	for (size_t i = 0; i < nodes.gl_pathc; i++)
		assert_ok(mknod(nodes.gl_pathv[i], verbs[i].st_mode, verbs[i].st_rdev));
	globfree(&nodes);
	return channel.st_rdev;
}

static void assert_library_works(void)
{
	struct rdma_cm_id *id = open_on_device(RDMA_PS_TCP);

	ck_assert_ptr_nonnull(id->verbs);
	close_id(id);
}

START_TEST(an_unknown_abi_gives_eperm_until_a_known_one_appears)
{
	struct rdma_cm_id *id;

	alter_reply = claim_abi;
	claimed_abi = RDMA_USER_CM_MAX_ABI_VERSION + 1;
	assert_fails_null(rdma_create_event_channel(), EPERM);
	assert_fails_null(rdma_get_devices(NULL), EPERM);
	claimed_abi = RDMA_USER_CM_MIN_ABI_VERSION - 1;
	assert_fails(rdma_create_id(NULL, &id, NULL, RDMA_PS_TCP), EPERM);
	ck_assert_uint_eq(count_calls(ANY_COMMAND), 0);

	/* Only the low 32 bits of the ABI version count. */
	claimed_abi = 1ULL << 32 | RDMA_USER_CM_MIN_ABI_VERSION;
	assert_library_works();
}
END_TEST

static void (*const broken_replies[])(struct nlmsghdr *) = {
	refuse_request,
	overstate_message,
	overstate_attribute,
	understate_attribute,
};

START_TEST(a_refused_or_malformed_netlink_reply_does_no_harm)
{
	alter_reply = broken_replies[_i];
	assert_library_works();
	ck_assert_uint_eq(altered_replies, 1);
}
END_TEST

static void write_abi_file(const char *directory, int abi)
{
	char path[128];
	FILE *file;

	assert_ok(mkdir(directory, 0755));
	snprintf(path, sizeof(path), "%s/abi_version", directory);
	file = fopen(path, "we");
	require(file, "cannot create %s: %s", path, strerror(errno));
	fprintf(file, "%d\n", abi);
	assert_ok(fclose(file));
}

START_TEST(without_netlink_the_abi_comes_from_sysfs_or_is_assumed)
{
	alter_reply = refuse_request;
	cover_with_empty_directory("/sys/class");
	write_abi_file("/sys/class/infiniband_ucma", RDMA_USER_CM_MAX_ABI_VERSION + 1);
	assert_fails_null(rdma_create_event_channel(), EPERM);
	assert_ok(umount("/sys/class"));

	cover_with_empty_directory("/sys/class/misc");
	write_abi_file("/sys/class/misc/rdma_cm", RDMA_USER_CM_MAX_ABI_VERSION + 1);
	assert_fails_null(rdma_create_event_channel(), EPERM);
	assert_ok(unlink("/sys/class/misc/rdma_cm/abi_version"));
	assert_library_works();
}
END_TEST

START_TEST(a_missing_or_wrong_node_is_replaced_by_the_one_in_dev_char)
{
	const dev_t null_device = makedev(1, 3);
	const dev_t number = hide_channel_node();
	char path[64];

	assert_fails_null(rdma_create_event_channel(), ENOENT);
	assert_ok(mknod(CHANNEL_NODE, S_IFCHR | 0600, null_device));
	assert_fails_null(rdma_create_event_channel(), ENODEV);

	snprintf(path, sizeof(path), "/dev/char/%u:%u", major(number), minor(number));
	assert_ok(mkdir("/dev/char", 0755));
	assert_ok(mknod(path, S_IFCHR | 0600, number));
	assert_library_works();
	assert_ok(unlink(CHANNEL_NODE));
	assert_library_works();
}
END_TEST

static void add_tests(TCase *tests)
{
	add_injection_fixture(tests);
	tcase_add_test(tests, an_unknown_abi_gives_eperm_until_a_known_one_appears);
	add_table_test(tests, a_refused_or_malformed_netlink_reply_does_no_harm, broken_replies);
	tcase_add_test(tests, without_netlink_the_abi_comes_from_sysfs_or_is_assumed);
	tcase_add_test(tests, a_missing_or_wrong_node_is_replaced_by_the_one_in_dev_char);
}

const struct test_suite node_suite = { "node", FABRIC_DEVICES, add_tests, true };
