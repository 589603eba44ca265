// SPDX-License-Identifier: GPL-2.0
/* The module's parameters. Each gives the devices a trait of real adapters. */
#include <linux/moduleparam.h>

#include "memib.h"

struct memib_traits memib_traits;

#define TRAIT(name, description)                                 \
	module_param_named(name, memib_traits.name, uint, 0444); \
	MODULE_PARM_DESC(name, description)

TRAIT(grh_required, "One bit for each device whose ports need a GRH, as a virtual function's do");
TRAIT(omni_path, "Paths have Omni-Path's MTUs, which exceed the port's");
TRAIT(no_inline, "QPs are granted no inline data, and the flag is ignored, as by rdmavt");
TRAIT(limited_pkey, "The first pkey is 0x7fff, and 0xffff comes last");
TRAIT(only_limited, "With limited_pkey, one bit for each device that lacks 0xffff");
TRAIT(mapped_pages, "A context has a page to map, as on cxgb4");
TRAIT(strict_masks, "modify_qp refuses values out of range, and a pkey on the way to RTR");
TRAIT(strict_inline, "A QP gets only the inline data that it asks for, and 48 bytes at most");
TRAIT(strict_keys, "Key 0 is refused even in a transfer of no bytes");
TRAIT(strict_queues, "Send queues are shorter than max_qp_wr, and only polling frees them");
