// A sample profile as compilers read it: a tree of functions, each with counts for the places in its body.
#pragma once

#include "base/interner.h"

// Whoever builds a tree keeps it within this depth, so that it may be walked by recursion.
enum { PROFILE_DEPTH_LIMIT = 4096 };

// A line offset or probe index, above a discriminator. Places sort as numbers.
typedef uint64_t profile_place;
typedef uint32_t name_id;

static inline profile_place place_at(uint32_t offset, uint32_t discriminator)
{
    return (uint64_t)offset << 32 | discriminator;
}

static inline uint32_t place_offset(profile_place place)
{
    return (uint32_t)(place >> 32);
}

static inline uint32_t place_discriminator(profile_place place)
{
    return (uint32_t)place;
}

// Counts saturate.
static inline void count_add(uint64_t *sum, uint64_t count)
{
    if (__builtin_add_overflow(*sum, count, sum))
        *sum = UINT64_MAX;
}

static inline uint64_t count_times(uint64_t count, uint64_t factor)
{
    return __builtin_mul_overflow(count, factor, &count) ? UINT64_MAX : count;
}

enum { ATTRIBUTE_WAS_INLINED = 1, ATTRIBUTE_SHOULD_INLINE = 2, ATTRIBUTE_COPIED_TO_BASE = 4 };

struct profile_count {
    profile_place place;
    uint64_t count;
};

// A function that is reached from a place: by a call that was counted, or as a child in the tree.
struct profile_link {
    profile_place place;
    name_id name;
    union {
        uint64_t count;
        struct profile_node *node;
    };
};

typedef VECTOR(struct profile_link) link_vector;

struct profile_body {
    uint64_t total, head, checksum;
    uint32_t attributes;
    bool exists;                         // else the node only leads to others
    VECTOR(struct profile_count) counts; // by place
    link_vector targets;                 // by place and name id; each one's place has a count
};

struct profile_node {
    struct profile_node *parent;
    profile_place site; // in the parent; zero at the top level
    name_id name;
    struct profile_body body;
    link_vector children; // by place and name id
};

typedef VECTOR(struct profile_node *) profile_node_vector;

struct profile {
    struct interner names;
    struct profile_node *root; // its children are the top level
    bool has_contexts;         // each node is a profile of its own, under a calling context; else children are inlined
    bool has_probes, is_preinlined, is_flow_sensitive;
    // The rest is private.
    profile_node_vector blocks;
    size_t node_count;
    VECTOR(uint64_t) guids;
};

void profile_init(struct profile *profile);
void profile_fini(struct profile *profile);
SCOPE_FINISHES(profile)

static inline const char *profile_name(const struct profile *profile, name_id name)
{
    return profile->names.strings.items[name];
}

// The hash by which LLVM knows a function.
uint64_t name_guid(const char *name);
uint64_t profile_guid(struct profile *profile, name_id name);

// A node outside the tree. All nodes live as long as the profile.
struct profile_node *profile_new_node(struct profile *profile);
struct profile_node *profile_find_child(const struct profile_node *parent, profile_place site, name_id name);
// Adds the child if it is not there.
struct profile_node *profile_child(struct profile *profile, struct profile_node *parent, profile_place site,
                                   name_id name);
// The parent must have no child of that site and name.
void profile_attach(struct profile_node *parent, profile_place site, struct profile_node *child);
void profile_detach(struct profile_node *child);
// LLVM's tools visit children in the order of this hash, and the first wins a tie.
uint64_t profile_visiting_key(struct profile *profile, profile_place site, name_id name);
// Appends the children in that order.
void profile_list_children(struct profile *profile, const struct profile_node *parent, profile_node_vector *out);
// Appends what a file lists as separate profiles: the top level, or every context.
void profile_list(const struct profile *profile, profile_node_vector *out);

// These add what is not there, with a count of zero. The pointer is good until the body next changes.
uint64_t *body_count(struct profile_body *body, profile_place place);
uint64_t *body_target(struct profile_body *body, profile_place place, name_id name);
uint64_t body_target_count(const struct profile_body *body, profile_place place, name_id name);
// Removes a target and takes its count off its place, which goes too if nothing is left. Returns what was taken.
uint64_t body_remove_target(struct profile_body *body, profile_place place, name_id name);
// Adds all counts. Changes nothing and returns false if `into` is for another version of the function.
bool body_merge(struct profile_body *into, const struct profile_body *from);
// Leaves a body that does not exist.
void body_clear(struct profile_body *body);
// How often a context was entered, as well as can be told.
uint64_t body_entry_estimate(const struct profile_body *body);

// Adds the counts of `from`, and of all that is inlined in it.
void profile_merge_inlined(struct profile *profile, struct profile_node *into, const struct profile_node *from);
// Adds to the total of an inlined function, and of those that it is inlined in.
void profile_add_to_totals(struct profile_node *node, uint64_t count);
