// What code inside the traced process needs from the instruction set.
#pragma once

#if defined(__x86_64__)
#include "arch/x86_64/detour.h"
#include "arch/x86_64/machine.h"
#else
#error "calltrie runs on x86-64 only"
#endif
