// SPDX-License-Identifier: BSD-2-Clause
/* Makes the guest's kernel warn or oops, so that the self-test can see the run fail. */
#include <linux/bug.h>
#include <linux/module.h>

static bool oops;
module_param(oops, bool, 0);
MODULE_PARM_DESC(oops, "Oops instead of warning");

static int __init kernel_fault_init(void)
{
	BUG_ON(oops);
	WARN(1, "a warning that was asked for\n");
	return 0;
}
module_init(kernel_fault_init);

MODULE_DESCRIPTION("A kernel fault on demand");
MODULE_LICENSE("Dual BSD/GPL");
