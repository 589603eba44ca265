/* SPDX-License-Identifier: BSD-2-Clause */
/* Everything that a guest test needs. */
#ifndef TEST_SUPPORT_H
#define TEST_SUPPORT_H

#include "assertions.h"
#include "background.h"
#include "fabric.h"
#include "fixtures.h"
#include "process.h"
#include "runner.h"
#include "simulator.h"

#endif
