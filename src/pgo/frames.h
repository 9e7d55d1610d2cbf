// A frame is a function and a place in it. A calling context is a list of frames, outermost first.
#pragma once

#include "model/profile.h"

typedef uint32_t frame_id;
typedef VECTOR(uint32_t) id_vector;

struct frame {
    name_id name;
    profile_place place;
};

// Dense ids for distinct frames. All zeroes is empty.
struct frame_table {
    VECTOR(struct frame) list;
    struct map place_ids, ids;
};

frame_id frame_table_add(struct frame_table *table, name_id name, profile_place place);
void frame_table_fini(struct frame_table *table);

struct context_limits {
    uint32_t recursion; // the longest cycle that is folded
    uint32_t depth;     // how many callers are kept
};

// Folds the repeats that recursion makes, and then drops the outermost callers. The ids may be of anything.
void context_shorten(id_vector *callers, struct context_limits limits);
