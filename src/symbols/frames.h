// The ranges of code that a file's .eh_frame describes.
#pragma once

#include "symbols/elf_file.h"

struct frame_range {
    uint64_t start, size;
    uint64_t handlers; // the address of its exception table, or zero
    bool is_entry;     // at its start, the return address is where a call leaves it
    struct cursor rules;
};

typedef VECTOR(struct frame_range) frame_range_vector;

// Sorted by start.
void frames_read(const struct elf_file *file, frame_range_vector *out);
// The address of .eh_frame_hdr if it has the usual table of 32-bit offsets, else zero.
uint64_t frames_index(const struct elf_file *file, uint32_t *count);

typedef VECTOR(uint64_t) address_vector;

// Where an unwinder may resume the range's code.
void frames_landing_pads(const struct elf_file *file, const struct frame_range *range, address_vector *out);

// Over [start, end), the caller's stack pointer is a register plus an offset.
struct frame_row {
    uint64_t start, end;
    uint32_t base, offset; // the register's DWARF number; UINT32_MAX where it takes an expression
};

typedef VECTOR(struct frame_row) frame_row_vector;

// Sets `out` to the rows of x86-64 code whose range `is_entry`.
void frames_rows(const struct frame_range *range, frame_row_vector *out);
