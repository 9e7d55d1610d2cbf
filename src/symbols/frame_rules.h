// What call-frame information says of one address, in a form that is quick to apply. Only unwind.c needs this.
#pragma once

#include "symbols/unwind.h"

enum { BASE_FRAME = UNWIND_REGISTER_COUNT, BASE_EXPRESSION };

// A value is a base plus an offset, or what is stored there.
struct value_rule {
    uint8_t target; // the register that gets it
    uint8_t base;   // a register, the frame's address, or an expression
    bool is_stored;
    uint8_t length; // of the expression
    int32_t offset; // or where the expression starts
};

enum frame_kind {
    FRAME_PLAIN, // all its values are stored at offsets from the frame's address
    FRAME_MIXED,
    FRAME_SIGNAL, // its caller was interrupted
    FRAME_OUTERMOST,
    FRAME_UNDESCRIBED,
    FRAME_UNKNOWN, // the file is not here
};

struct frame_rule {
    struct value_rule frame, caller; // the canonical frame address, and the return address
    uint32_t first_saved;
    uint8_t saved_count, kind;
};

// All zeroes is empty.
struct frame_rules {
    VECTOR(struct frame_rule) list;
    VECTOR(struct value_rule) saved;
    VECTOR(Dwarf_Op) operations;
    struct map by_content;               // from a hash to a place in the list, plus one
    VECTOR(struct frame_source) sources; // by dso
};

struct frame_source {
    bool is_open, has_sought_debug;
    Dwarf_CFI *exceptions, *debug; // .eh_frame and .debug_frame
    struct map rules;              // from an address to a place in the list, plus one
};

// Returns the rule's place in the list. `saved_mask` has the registers that a call leaves alone.
uint32_t frame_rules_find(struct frame_rules *rules, struct dso *dso, uint64_t address, uint32_t saved_mask);
uint32_t frame_rules_add(struct frame_rules *rules, enum frame_kind kind);
void frame_rules_fini(struct frame_rules *rules);
