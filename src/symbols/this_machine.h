// What the running kernel tells of its own code.
#pragma once

#include "symbols/elf_file.h"

// Whether this machine has that host name or runs that release of the kernel. Either may be NULL.
bool this_machine_is(const char *host, const char *release);
// In hexadecimal; empty if unknown. The caller frees it.
char *this_kernel_build_id(void);
// The first symbol of its code that marks the start: `name` is _text or _stext. Zero if addresses are hidden.
uint64_t this_kernel_anchor(const char **name);
bool this_kernel_shows_addresses(void);
// NULL if there is none.
struct elf_file *this_kernel_vdso(void);
