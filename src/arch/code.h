// Reading, moving and making machine code. Nothing here allocates. Addresses are the caller's to choose.
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

struct code_view {
    const uint8_t *bytes;
    uint64_t address, size;
};

static inline bool code_holds(struct code_view code, uint64_t address)
{
    return address - code.address < code.size;
}

// ---- Decoding ----

enum flow { FLOW_ON, FLOW_CALL, FLOW_BRANCH, FLOW_JUMP, FLOW_END };

struct instruction {
    uint8_t length;
    uint8_t field, field_size; // of its distance to `target`; the size is zero if it has none
    enum flow flow;
    bool is_indirect; // control goes where a register or memory says
    bool is_return;
    bool starts_with_lock;
    bool is_padding;
    bool is_landing_mark; // what indirect branches must land on, where the processor checks
    uint64_t target;
};

bool code_decode(struct code_view code, uint64_t address, struct instruction *out);

// Whether the load at `address`, inside `function`, fetches a pointer that is then called and used for nothing else.
bool code_load_is_only_called(struct code_view function, uint64_t address);

// What the C library's start code at `entry` hands on as the main function; zero if that is not plain.
uint64_t code_find_main(struct code_view code, uint64_t entry);

// ---- Finding references without decoding ----

enum reference_kind {
    REFERENCE_CALL,
    REFERENCE_JUMP,
    REFERENCE_BRANCH,
    REFERENCE_ADDRESS,      // the address is taken
    REFERENCE_CALL_THROUGH, // the target holds a pointer
    REFERENCE_JUMP_THROUGH,
    REFERENCE_LOAD,
};

struct reference {
    uint64_t source, target;
    enum reference_kind kind;
};

// Fills `out` with what may be far references, from `*at` on, and advances `*at`. Returns how many. It reads bytes, not
// instructions: it misses none, but most that point nowhere sensible are not real.
size_t code_find_references(struct code_view code, uint64_t *at, struct reference *out, size_t capacity);

enum { SHORT_JUMP_SIZE = 2, JUMP_SIZE = 5, SHORT_REACH = 127, LANDING_MARK_SIZE = 4 };

// Likewise for the next short jump or branch from `*at` on into [start, end). Start `*at` at zero.
bool code_find_short_jump(struct code_view code, uint64_t start, uint64_t end, uint64_t *at, struct reference *out);

enum { DWARF_FRAME_POINTER = 6, DWARF_STACK_POINTER = 7, DWARF_PROGRAM_COUNTER = 16 };

// Likewise for the first load of a whole word from `offset` above the register `base`. Zero if there is none.
uint64_t code_find_stack_load(struct code_view code, uint64_t start, uint64_t end, uint32_t base, uint32_t offset);

// ---- Making code ----

enum { ASSEMBLY_LIMIT = 256 };

// Start with the address alone. `fields` are the offsets of the 32-bit distances in the code.
struct assembly {
    uint64_t address;
    size_t size, field_count;
    uint8_t bytes[ASSEMBLY_LIMIT];
    struct {
        uint16_t offset;
        uint64_t target;
    } fields[24];
};

void assemble_jump(struct assembly *out, uint64_t target);
void assemble_short_jump(struct assembly *out, uint64_t target);
void assemble_jump_through(struct assembly *out, uint64_t pointer);
void assemble_padding(struct assembly *out, size_t size);

// What a stub starts with: it hands the word at `body_pointer` to the hook at `hook_pointer`.
enum { STUB_ENTRY_SIZE = 12 };
void assemble_stub_entry(struct assembly *out, uint64_t body_pointer, uint64_t hook_pointer);

// Only the distance that a far reference ends with.
enum { DISTANCE_SIZE = 4 };
void assemble_distance(struct assembly *out, uint64_t target);

// The instruction at `address`, made to do the same from `out`. A moved call still returns to the original code.
// False for the few that cannot be moved.
bool assemble_moved(struct assembly *out, struct code_view code, uint64_t address,
                    const struct instruction *instruction);

// The rules of call-frame information that hold at a function's entry: the return address is on top of the stack.
bool code_is_entry_frame(const uint8_t *rules, size_t size);
