#include "pgo/reshape.h"

#include "base/text.h"

// The node for the last `depth` frames of `context`, in the tree under `root`.
static struct profile_node *shortened(struct profile *profile, struct profile_node *root,
                                      const struct profile_node *context, uint32_t depth)
{
    if (depth <= 1 || !context->parent->parent)
        return profile_child(profile, root, 0, context->name);
    return profile_child(profile, shortened(profile, root, context->parent, depth - 1), context->site, context->name);
}

// `own` is the profile's node for the context of `sums`, if there is one.
static void add_sums(struct profile *profile, struct profile_node *own, const struct profile_node *sums,
                     uint64_t least_total)
{
    vector_each (link, &sums->children) {
        struct profile_node *twin = profile_child(profile, own, link->place, link->name);
        const struct profile_body *sum = &link->node->body;
        if (sum->exists && (twin->body.exists || sum->total >= least_total))
            body_merge(&twin->body, sum);
        add_sums(profile, twin, link->node, least_total);
    }
}

void profile_drop_cold_contexts(struct profile *profile, uint64_t threshold, const struct cold_options *options)
{
    if (!options->trims && !options->merges)
        return;
    struct profile_node *sums = profile_new_node(profile);
    SCOPED(vector) profile_node_vector contexts = {0};
    profile_list(profile, &contexts);
    vector_each (listed, &contexts) {
        struct profile_node *context = *listed;
        bool is_spared = options->trims_top_level_only && !options->merges && context->parent != profile->root;
        if (context->body.total >= threshold || is_spared)
            continue;
        context->body.attributes = 0;
        if (options->merges)
            body_merge(
                &shortened(profile, sums, context, options->merged_depth ? options->merged_depth : UINT32_MAX)->body,
                &context->body);
        body_clear(&context->body);
    }
    add_sums(profile, profile->root, sums, options->trims ? threshold : 0);
}

void profile_drop_cold_functions(struct profile *profile, uint64_t threshold)
{
    vector_each (link, &profile->root->children)
        if (link->node->body.total < threshold)
            body_clear(&link->node->body);
}

static bool is_copied(const struct profile_node *callee, const struct nest_options *options)
{
    if (options->copies_all || !options->units || (callee->body.attributes & ATTRIBUTE_WAS_INLINED))
        return options->copies_all;
    uint64_t unit = map_get(options->units, callee->name);
    return !unit || unit != map_get(options->units, callee->parent->name);
}

static void nest_below(struct profile *profile, struct profile_node *node, const struct nest_options *options)
{
    SCOPED(vector) profile_node_vector children = {0};
    profile_list_children(profile, node, &children);
    struct profile_body *body = &node->body;
    vector_each (listed, &children) {
        struct profile_node *child = *listed;
        nest_below(profile, child, options);
        if (!child->body.exists)
            continue;
        bool copies = body->exists && is_copied(child, options);
        if (!body->exists || copies)
            profile_merge_inlined(profile, profile_child(profile, profile->root, 0, child->name), child);
        if (!body->exists)
            continue;
        // The call is gone, and the callee's counts stand in its place.
        count_add(&body->total, child->body.total);
        uint64_t calls = body_remove_target(body, child->site, child->name);
        body->total -= MIN(body->total, calls);
        child->body.attributes |= copies ? ATTRIBUTE_COPIED_TO_BASE : 0;
    }
    size_t kept = 0;
    vector_each (link, &node->children)
        if (link->node->body.exists)
            node->children.items[kept++] = *link;
    node->children.count = kept;
}

void profile_nest(struct profile *profile, const struct nest_options *options)
{
    struct profile_node *contexts = profile->root;
    profile->root = profile_new_node(profile);
    nest_below(profile, contexts, options);
    profile->has_contexts = false;
}

static void drop_ambiguous_below(struct profile *profile, const bool *is_ambiguous, struct profile_node *node)
{
    size_t kept = 0;
    vector_each (link, &node->children) {
        if (is_ambiguous[link->name])
            body_clear(&link->node->body);
        drop_ambiguous_below(profile, is_ambiguous, link->node);
        if (link->node->body.exists || profile->has_contexts)
            node->children.items[kept++] = *link;
    }
    node->children.count = kept;
}

void profile_drop_ambiguous(struct profile *profile)
{
    SCOPED(memory) bool *is_ambiguous = NEW_ARRAY(bool, profile->names.strings.count);
    for (name_id id = 0; id < profile->names.strings.count; id++) {
        const char *name = profile_name(profile, id);
        is_ambiguous[id] = text_starts_with(name, "__cxx_global_var_init") || text_starts_with(name, "__tls_init");
    }
    drop_ambiguous_below(profile, is_ambiguous, profile->root);
}
