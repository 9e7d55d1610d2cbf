// The prototypes of common functions of the C and C++ libraries, for where there is no DWARF.
#pragma once

#include <stddef.h>

// As "r(aa)", or NULL. The letters are v void, i int, l long, u unsigned, z size_t, x address, o mode, c char,
// s string, p function, f float, d double, and capitals for enums.
const char *libc_prototype(const char *symbol);

// As the `detail` of a VALUE_ENUM. NULL if there is none of that name.
const char *libc_enum(const char *name, size_t length);
const char *libc_enum_of_letter(char letter);
