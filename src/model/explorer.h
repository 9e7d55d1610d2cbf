// An outline as a tree to walk, heaviest first: top-down, bottom-up, or upward from one function. It grows as it is
// looked at, since the whole of a bottom-up tree may be the square of the outline in size.
#pragma once

#include "model/outline.h"

typedef uint32_t branch_id;

// The first branch stands for the whole, and has no function.
enum { BRANCH_ROOT = 0 };

struct branch {
    struct weights weights; // going upward, `self` is the weight of the paths that have no more callers
    function_id function;
    branch_id first_child; // its children are consecutive; zero until it is expanded
    uint32_t child_count;
    union {
        node_id node;          // top-down; or the start of a chain in `namesakes`, while it has no members
        uint32_t first_member; // upward
    };
    uint32_t member_count;
    bool has_children;
};

struct explorer {
    struct outline outline;
    VECTOR(struct branch) branches;
    bool goes_up;
    // The rest is private.
    VECTOR(struct explorer_member) members, spare;
    branch_id *groups;  // by function, while a branch is expanded
    node_id *namesakes; // bottom-up, by node: the next that has its function
};

// The outline's tree must outlive these.
void explorer_init_top_down(struct explorer *explorer, const struct outline *outline);
// The root's children are the functions, weighing their self time; below them are their callers.
void explorer_init_bottom_up(struct explorer *explorer, const struct outline *outline);
// The root's only child is the function, weighing its total time. The outline must be a whole tree.
void explorer_init_callers(struct explorer *explorer, const struct outline *outline, function_id function);
void explorer_fini(struct explorer *explorer);
SCOPE_FINISHES(explorer)

// The result is valid until another branch is expanded.
const struct branch *explorer_expand(struct explorer *explorer, branch_id id);
