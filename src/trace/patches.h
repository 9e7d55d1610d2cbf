// Puts together a module's stubs and the edits that lead to them, in the form that the runtime carries out.
#pragma once

#include "base/map.h"
#include "runtime/protocol.h"
#include "trace/room.h"
#include "trace/segment.h"

struct stub {
    struct site site; // but for `entry_before_body`
    const struct capture *captures;
    uint8_t plain_result_size; // zero unless the result is just the low bytes of its register
};

struct patches {
    struct code_view code;
    struct plan *plan;
    byte_vector area;
    VECTOR(struct edit) edits;
    VECTOR(uint32_t) distances, pointers;
    VECTOR(struct moved_instruction) moved;
    struct map changes; // to instructions that move, by address
};

void patches_init(struct patches *patches, struct code_view code, struct plan *plan);
void patches_fini(struct patches *patches);
SCOPE_FINISHES(patches)

void patches_align(struct patches *patches, size_t alignment);
// Adds to the area the address that `target`, which is within it, will have.
void patches_add_pointer(struct patches *patches, uint64_t target);

// A stub that goes on through the pointer at `slot`. Returns the address of a pointer to it.
uint64_t patches_add_import(struct patches *patches, uint64_t slot, const struct stub *stub);
// Makes the instruction at `address` use another pointer, or with none, do nothing. If `claimed` says that it moves, do
// this before its function's entry is added.
void patches_change(struct patches *patches, const struct bitmap *claimed, uint64_t address, uint64_t pointer);
// With `needs_next`, it is patched only together with the next entry.
void patches_add_entry(struct patches *patches, const struct room *room, const struct stub *stub, bool needs_next);
// The functions that report themselves.
void patches_add_hooked(struct patches *patches, const struct hooked_function *functions, size_t count);

// Completes the plan. There is no segment if there is nothing to patch.
MUST_CHECK struct error *patches_publish(struct patches *patches, struct segment *out);
