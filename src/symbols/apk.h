// Libraries that Android maps straight out of a zip archive, where they are stored unpacked.
#pragma once

#include "symbols/elf_file.h"

// Given ARCHIVE!/MEMBER. NULL if there is no such library.
struct elf_file *apk_open_member(const char *path);
// The name of the member that holds `offset`, which is made relative to it; or NULL. The caller frees it.
char *apk_member_at(const char *archive, uint64_t *offset);
