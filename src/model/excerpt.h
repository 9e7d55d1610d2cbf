// The heaviest part of an explorer's tree, for a picture.
#pragma once

#include "model/explorer.h"

struct excerpt_limits {
    size_t count;   // of branches
    uint32_t depth; // in levels
    uint64_t least; // weight
};

// The heaviest branches, with their ancestors.
struct excerpt {
    VECTOR(struct excerpt_item {
        branch_id branch;
        uint32_t depth; // the root, which is the first, has zero
    })
    items;             // parents first
    bool is_partial;   // some branch was left out
    uint64_t heaviest; // of those
    uint64_t left_out; // their weight together
};

void excerpt_init(struct excerpt *excerpt, struct explorer *explorer, struct excerpt_limits limits);
void excerpt_fini(struct excerpt *excerpt);
SCOPE_FINISHES(excerpt)
