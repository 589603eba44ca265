// SPDX-License-Identifier: GPL-2.0
/* Loading, and the files in /sys/devices/memib. Each of those here holds one number. */
#include <linux/module.h>

#include "multicast.h"
#include "sa.h"

#define REMOVABLE_DEVICE 1

struct control {
	struct device_attribute file;
	unsigned int index; /* of the port or counter */
	unsigned int maximum;
	unsigned long (*get)(unsigned int index);
	int (*set)(unsigned int index, unsigned int value);
};

static DEFINE_MUTEX(control_mutex);
static struct device *root;
static bool disassociate;

static ssize_t show(struct device *device, struct device_attribute *file, char *text)
{
	const struct control *control = container_of(file, struct control, file);

	return sysfs_emit(text, "%lu\n", control->get(control->index));
}

static ssize_t store(struct device *device, struct device_attribute *file, const char *text,
		     size_t length)
{
	const struct control *control = container_of(file, struct control, file);
	unsigned int value;
	int error;

	if (!control->set || kstrtouint(text, 0, &value) || value > control->maximum)
		return -EINVAL;
	if (mutex_lock_interruptible(&control_mutex))
		return -ERESTARTSYS;
	error = control->set(control->index, value);
	mutex_unlock(&control_mutex);
	return error ?: length;
}

static unsigned long get_up(unsigned int port)
{
	return READ_ONCE(memib_ports[port].up);
}

static int set_up(unsigned int port, unsigned int up)
{
	memib_set_port_up(&memib_ports[port], up);
	return 0;
}

static unsigned long get_lid(unsigned int port)
{
	return READ_ONCE(memib_ports[port].lid);
}

static int set_lid(unsigned int port, unsigned int lid)
{
	return memib_set_port_lid(&memib_ports[port], lid);
}

static unsigned long get_broadcast_groups(unsigned int port)
{
	unsigned int count;

	spin_lock_irq(&memib_lock);
	count = memib_sa_broadcast_groups(&memib_ports[port]);
	spin_unlock_irq(&memib_lock);
	return count;
}

static unsigned long get_plugged(unsigned int device)
{
	return memib_is_plugged(device);
}

static int set_plugged(unsigned int device, unsigned int plugged)
{
	if (plugged)
		return memib_plug(device, root, disassociate);
	memib_unplug(device);
	return 0;
}

enum {
	MULTICAST_LOOP,
	SA_SILENT,
	DISASSOCIATE
};

static bool *const switches[] = {
	[MULTICAST_LOOP] = &memib_multicast_loop,
	[SA_SILENT] = &memib_sa_silent,
	[DISASSOCIATE] = &disassociate,
};

static unsigned long get_switch(unsigned int which)
{
	return READ_ONCE(*switches[which]);
}

static int set_switch(unsigned int which, unsigned int on)
{
	WRITE_ONCE(*switches[which], on);
	return 0;
}

static unsigned long get_counter(unsigned int counter)
{
	return READ_ONCE(memib_counters[counter]);
}

#define CONTROL(file_name, file_mode, ...)                                       \
	(&(struct control){ { .attr = { .name = #file_name, .mode = file_mode }, \
			      .show = show,                                      \
			      .store = store },                                  \
			    __VA_ARGS__ }                                        \
		  .file.attr)
#define SETTING(name, kind, index, maximum) \
	CONTROL(name, 0644, index, maximum, get_##kind, set_##kind)
#define COUNTER(name, index) CONTROL(name, 0444, index, 0, get_counter, NULL)
#define DIRECTORY(directory_name, ...)                            \
	(&(const struct attribute_group){ .name = directory_name, \
					  .attrs = (struct attribute *[]){ __VA_ARGS__, NULL } })
#define PORT_DIRECTORY(number)                                    \
	DIRECTORY("port" #number, SETTING(up, up, number - 1, 1), \
		  SETTING(lid, lid, number - 1, U16_MAX),         \
		  CONTROL(broadcast_groups, 0444, number - 1, 0, get_broadcast_groups, NULL))

static const struct attribute_group *directories[] = {
	DIRECTORY(NULL, SETTING(plugged, plugged, REMOVABLE_DEVICE, 1),
		  SETTING(disassociate, switch, DISASSOCIATE, 1),
		  SETTING(sa_silent, switch, SA_SILENT, 1), &memib_sa_services_file.attr,
		  SETTING(multicast_loop, switch, MULTICAST_LOOP, 1)),
	PORT_DIRECTORY(1),
	PORT_DIRECTORY(2),
	PORT_DIRECTORY(3),
	DIRECTORY("counters", COUNTER(path_queries, MEMIB_PATH_QUERIES),
		  COUNTER(service_queries, MEMIB_SERVICE_QUERIES),
		  COUNTER(multicast_joins, MEMIB_MULTICAST_JOINS),
		  COUNTER(multicast_sends, MEMIB_MULTICAST_SENDS),
		  COUNTER(user_multicast_sends, MEMIB_USER_MULTICAST_SENDS),
		  COUNTER(qkey_drops, MEMIB_QKEY_DROPS)),
	NULL,
};

static void remove_fabric(void)
{
	for (unsigned int index = MEMIB_DEVICES; index--;)
		memib_unplug(index);
	memib_rc_exit();
	root_device_unregister(root);
}

static int __init memib_init(void)
{
	int error = 0;

	memib_init_ports();
	root = root_device_register(KBUILD_MODNAME);
	if (IS_ERR(root))
		return PTR_ERR(root);
	for (unsigned int index = 0; !error && index < MEMIB_DEVICES; index++)
		error = memib_plug(index, root, false);
	if (!error)
		error = sysfs_create_groups(&root->kobj, directories);
	if (error)
		remove_fabric();
	return error;
}
module_init(memib_init);

static void __exit memib_exit(void)
{
	sysfs_remove_groups(&root->kobj, directories);
	remove_fabric();
}
module_exit(memib_exit);

MODULE_DESCRIPTION("An InfiniBand fabric in memory, for tests");
MODULE_LICENSE("GPL");
