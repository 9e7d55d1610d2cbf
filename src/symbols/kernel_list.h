// A list in the form of /proc/kallsyms, as the kernel printed it: its own symbols first and in order, then those of its
// modules. Parsing all of it would take longer than the rest of a short report, and so would having the kernel print
// it. So it is read only as far as it is asked, and searched where it lies.
#pragma once

#include "symbols/symbol_table.h"

struct kernel_list;

// NULL if it is no regular file that can be read.
struct kernel_list *kernel_list_open(const char *path);
void kernel_list_destroy(struct kernel_list *list);

// Zero if there is no such symbol.
uint64_t kernel_list_address(struct kernel_list *list, const char *name);
// The symbol at or before `address`, if that lies among the kernel's own; else NULL. It lives as long as the list.
const struct symbol *kernel_list_find(struct kernel_list *list, uint64_t address);
// The symbols that kernel_list_find() leaves out.
const struct symbol_table *kernel_list_rest(struct kernel_list *list);
