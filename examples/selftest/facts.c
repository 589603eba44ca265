// SPDX-License-Identifier: BSD-2-Clause
/* The versions of the software and of the adapters. */

#include <limits.h>
#include <link.h>
#include <rdma/rdma_verbs.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>
#include <sys/resource.h>
#include <sys/utsname.h>
#include <unistd.h>

#include "../files.h"
#include "protocol.h"

/* A loaded library, by the start of its file's name or by an address in it. */
struct library {
	const char *prefix;
	uintptr_t address;
	char path[PATH_MAX];
};

void set_fact(char fact[FACT_SIZE], const char *format, ...)
{
	va_list arguments;

	va_start(arguments, format);
	vsnprintf(fact, FACT_SIZE, format, arguments);
	va_end(arguments);
	make_printable(fact, FACT_SIZE);
}

static const char *base_name(const char *path)
{
	const char *slash = strrchr(path, '/');

	return slash ? slash + 1 : path;
}

static int match_library(struct dl_phdr_info *info, size_t size, void *argument)
{
	struct library *library = argument;
	bool matches = library->prefix && !strncmp(base_name(info->dlpi_name), library->prefix,
						   strlen(library->prefix));

	(void)size;
	for (size_t i = 0; library->address && i < info->dlpi_phnum; i++) {
		const ElfW(Phdr) *segment = &info->dlpi_phdr[i];

		matches |= segment->p_type == PT_LOAD &&
			   library->address - info->dlpi_addr - segment->p_vaddr < segment->p_memsz;
	}
	if (matches && !realpath(info->dlpi_name, library->path))
		library->path[0] = '\0';
	return matches;
}

static struct library find_library(const char *prefix, uintptr_t address)
{
	struct library library = { .prefix = prefix, .address = address };

	dl_iterate_phdr(match_library, &library);
	return library;
}

static void describe_system(char fact[FACT_SIZE])
{
	FILE *file = fopen("/etc/os-release", "re");
	char line[FACT_SIZE], name[128];

	if (!file)
		return;
	while (fgets(line, sizeof(line), file)) {
		if (sscanf(line, "PRETTY_NAME=\"%127[^\"]", name) == 1)
			set_fact(fact, "%s", name);
	}
	fclose(file);
}

static bool is_simulated(void)
{
	const char *fabric = getenv("RDMA_SIM_FABRIC");

	return fabric && fabric[0];
}

void describe_host(struct host_facts *facts)
{
	/* libibverbs has no call for its version, but the file's name ends with it. */
	static const char verbs_prefix[] = "libibverbs.so.";
	const struct library verbs = find_library(verbs_prefix, 0);
	const struct library rdmacm = find_library(NULL, (uintptr_t)rdma_cm_version());
	const char *verbs_version = strstr(base_name(verbs.path), verbs_prefix);
	struct utsname system;
	struct rlimit memlock;

	set_fact(facts->text[HOST_PROGRAM], "%s", RDMA_CM_VERSION);
	set_fact(facts->text[HOST_LIBRARY], "%s", rdma_cm_version());
	set_fact(facts->text[HOST_LIBRARY_FILE], "%s", rdmacm.path);
	if (verbs_version)
		set_fact(facts->text[HOST_LIBIBVERBS], "%s", verbs_version + strlen(verbs_prefix));
	confstr(_CS_GNU_LIBC_VERSION, facts->text[HOST_LIBC], FACT_SIZE);
	if (!uname(&system)) {
		set_fact(facts->text[HOST_NAME], "%s", system.nodename);
		set_fact(facts->text[HOST_KERNEL], "%s %s %s%s", system.sysname, system.release,
			 system.machine,
			 is_simulated() ? ", with rdma-sim in place of its RDMA" : "");
	}
	describe_system(facts->text[HOST_SYSTEM]);
	if (getrlimit(RLIMIT_MEMLOCK, &memlock))
		return;
	if (memlock.rlim_cur == RLIM_INFINITY)
		set_fact(facts->text[HOST_MEMLOCK], "unlimited");
	else
		set_fact(facts->text[HOST_MEMLOCK], "%ju KiB", (uintmax_t)memlock.rlim_cur / 1024);
}

/* A software device has no driver of its own in sysfs: its parent is a network card, or none. */
static void find_module(char module[FACT_SIZE], const struct ibv_device *device,
			const char *provider)
{
	static const char *const links[] = { "device/driver/module", "device/driver", "device" };
	char link[PATH_MAX], target[PATH_MAX];

	if (strstr(provider, "librxe-"))
		set_fact(module, "rdma_rxe");
	else if (strstr(provider, "libsiw-"))
		set_fact(module, "siw");
	for (size_t i = 0; !module[0] && i < sizeof(links) / sizeof(*links); i++) {
		snprintf(link, sizeof(link), "%s/%s", device->ibdev_path, links[i]);
		if (realpath(link, target))
			set_fact(module, "%s", base_name(target));
	}
}

static void describe_driver(struct port_facts *facts, const struct ibv_context *verbs)
{
	const struct library provider = find_library(NULL, (uintptr_t)verbs->ops.poll_cq);
	char module[FACT_SIZE] = "", directory[sizeof("/sys/module/") + FACT_SIZE];
	struct line version;

	/* Some providers leave polling to libibverbs. */
	if (!strstr(provider.path, "/libibverbs.so"))
		set_fact(facts->text[PORT_PROVIDER], "%s", base_name(provider.path));
	if (is_simulated()) {
		set_fact(facts->text[PORT_DRIVER], "rdma-sim");
		return;
	}
	find_module(module, verbs->device, provider.path);
	if (!module[0])
		return;
	/* Most of the kernel's own modules have no version, and the vendors' have one. */
	snprintf(directory, sizeof(directory), "/sys/module/%s", module);
	version = read_line(directory, "version");
	set_fact(facts->text[PORT_DRIVER], "%s %s", module,
		 version.text[0] ? version.text : "(no version of its own)");
}

void describe_port(struct port *port, struct ibv_context *verbs, uint8_t number)
{
	struct port_facts *facts = &port->facts;
	struct ibv_device_attr device;
	struct ibv_port_attr attr;
	struct line board;

	attempt_step("query the port");
	attempt_check(rdma_seterrno(ibv_query_device(verbs, &device)));
	/* A port that cannot be queried counts as down, as it does for the library. */
	if (ibv_query_port(verbs, number, &attr))
		attr = (struct ibv_port_attr){ .state = IBV_PORT_DOWN };

	snprintf(port->device, sizeof(port->device), "%s", ibv_get_device_name(verbs->device));
	port->number = number;
	port->is_iwarp = verbs->device->transport_type == IBV_TRANSPORT_IWARP;
	port->is_infiniband = !port->is_iwarp && attr.link_layer != IBV_LINK_LAYER_ETHERNET;
	port->is_active = attr.state == IBV_PORT_ACTIVE && (attr.lid || !port->is_infiniband);
	port->has_multicast = device.max_mcast_grp > 0;
	port->has_xrc = device.device_cap_flags & IBV_DEVICE_XRC;
	port->mtu = mtu_bytes(attr.active_mtu);

	board = read_line(verbs->device->ibdev_path, "board_id");
	set_fact(facts->text[PORT_NAME], "%s:%u", port->device, number);
	set_fact(facts->text[PORT_TRANSPORT], "%s",
		 port->is_infiniband ? "InfiniBand"
		 : port->is_iwarp    ? "iWARP"
				     : "RoCE");
	set_fact(facts->text[PORT_MTU], "%u", port->mtu);
	set_fact(facts->text[PORT_ADAPTER], "vendor %#x, part %u, revision %#x%s%s",
		 device.vendor_id, device.vendor_part_id, device.hw_ver,
		 board.text[0] ? ", board " : "", board.text);
	set_fact(facts->text[PORT_FIRMWARE], "%.*s", (int)sizeof(device.fw_ver), device.fw_ver);
	describe_driver(facts, verbs);
}

uint32_t mtu_bytes(unsigned int code)
{
	/* Omni-Path has larger codes, but its datagrams end at 4096 bytes too. */
	return 128U << MIN(MAX(code, IBV_MTU_256), IBV_MTU_4096);
}
