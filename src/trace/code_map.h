// Where a module's functions are, and where its code may be entered.
#pragma once

#include "arch/code.h"
#include "base/bitmap.h"
#include "runtime/protocol.h"
#include "symbols/binary.h"
#include "symbols/frames.h"

struct routine {
    uint64_t address, size;
    const struct symbol *names; // the best first; NULL if only its frame information tells of it
    uint32_t name_count;
    const struct frame_range *frame; // NULL if it has none
    bool loops_to_entry;             // by a far jump
};

struct code_map {
    const struct elf_file *file;
    struct code_view code;
    frame_range_vector frames;
    frame_row_vector rows;                 // room to work in
    VECTOR(struct routine) routines;       // by address
    VECTOR(struct reference) pointer_uses; // of the pointers that were asked about, by source
    struct bitmap targets;                 // of anything but short jumps
    struct bitmap called, jumped, branched;
};

// The longest run of executable segments that lie in the file as they do in memory. `parts` are those segments.
struct code_view code_of(const struct elf_file *file, struct address_range parts[CODE_PART_LIMIT]);

// `pointers` are the addresses whose uses are wanted.
void code_map_init(struct code_map *map, struct binary *binary, const struct bitmap *pointers);
void code_map_fini(struct code_map *map);

// NULL if no routine holds the address.
struct routine *code_map_routine(const struct code_map *map, uint64_t address);
// Whether calls, or jumps that stand for calls, are how the routine is entered.
bool code_map_is_function(const struct code_map *map, const struct routine *routine);
// As __builtin_return_address(0) does.
bool code_map_reads_return_address(struct code_map *map, const struct routine *routine);
// Whether a short jump lands in [start, end). If so, `source` is one that does.
bool code_map_short_jump(const struct code_map *map, uint64_t start, uint64_t end, uint64_t *source);
// Whether control may run off the routine's end, into what follows.
bool code_map_falls_through(const struct code_map *map, const struct routine *routine);
// The pointer that the PLT entry at `address` jumps through; zero if it is no such entry.
uint64_t code_map_plt_pointer(const struct code_map *map, uint64_t address);

typedef void reference_visitor(void *context, const struct reference *reference);
void code_map_each_reference(const struct code_map *map, reference_visitor *visit, void *context);
