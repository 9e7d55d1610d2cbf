// Symbols that come as text.
#pragma once

#include "base/interner.h"
#include "symbols/symbol_table.h"

// The form of /proc/kallsyms. The names stay in `text`, which is changed.
void symbol_list_read_kernel(char *text, struct symbol_table *out);
// The form of /tmp/perf-PID.map: a start and a size in hexadecimal, then a name.
void symbol_list_read_jit(char *text, struct string_pool *names, struct symbol_table *out);

bool symbol_list_is_kernel_code(char *line);
// Parses and changes a line. False if it names no code.
bool symbol_list_read_kernel_line(char *line, struct symbol *out);
