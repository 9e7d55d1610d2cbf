// The order in which profile files list things.
#pragma once

#include "model/profile.h"

struct profile_order {
    const struct profile *profile;
    uint32_t *ranks;             // by name id: its place among all names, by their bytes
    profile_node_vector largest; // the separate profiles, by total and then by context
    profile_node_vector by_context;
};

void profile_order_init(struct profile_order *order, const struct profile *profile);
void profile_order_fini(struct profile_order *order);
SCOPE_FINISHES(profile_order)

// These append. Inlined functions go by place and name; a profile with contexts has none.
void profile_order_inlined(const struct profile_order *order, const struct profile_node *node, link_vector *out);
// By place, then the most frequent first, then by name.
void profile_order_targets(const struct profile_order *order, const struct profile_body *body, link_vector *out);

// The names that a file has to hold, by their bytes.
struct name_table {
    VECTOR(name_id) names;
    uint32_t *indexes; // by name id
};

struct name_table profile_order_names(const struct profile_order *order);
void name_table_fini(struct name_table *table);
SCOPE_FINISHES(name_table)
