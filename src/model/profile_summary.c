#include "model/profile_summary.h"

#include "base/memory.h"

static const uint32_t cutoffs[SUMMARY_CUTOFF_COUNT] = {10000,  100000, 200000, 300000, 400000, 500000, 600000, 700000,
                                                       800000, 900000, 950000, 990000, 999000, 999900, 999990, 999999};

static void add_body(struct profile_summary *summary, struct map *frequencies, const struct profile_body *body)
{
    vector_each (place, &body->counts) {
        count_add(&summary->total, place->count);
        summary->largest = MAX(summary->largest, place->count);
        ++*map_put(frequencies, place->count);
    }
    summary->count_number += body->counts.count;
}

static void add_inlined(struct profile_summary *summary, struct map *frequencies, const struct profile_node *node)
{
    add_body(summary, frequencies, &node->body);
    vector_each (link, &node->children)
        if (!(link->node->body.attributes & ATTRIBUTE_COPIED_TO_BASE))
            add_inlined(summary, frequencies, link->node);
}

static void add_function(struct profile_summary *summary, struct map *frequencies, const struct profile_node *node)
{
    summary->function_number++;
    summary->largest_head = MAX(summary->largest_head, node->body.head);
    add_inlined(summary, frequencies, node);
}

static void add_contexts(struct profile_summary *summary, struct map *frequencies, const struct profile *profile,
                         const profile_node_vector *contexts)
{
    size_t name_count = profile->names.strings.count;
    SCOPED(memory) struct profile_node *merged = NEW_ARRAY(struct profile_node, name_count + 1);
    vector_each (context, contexts)
        body_merge(&merged[(*context)->name].body, &(*context)->body);
    for (struct profile_node *function = merged; function < merged + name_count; function++) {
        if (function->body.exists)
            add_function(summary, frequencies, function);
        body_clear(&function->body);
    }
}

static int compare_groups(const void *left, const void *right)
{
    return COMPARE(((const struct map_entry *)right)->key, ((const struct map_entry *)left)->key);
}

static void fill_entries(struct profile_summary *summary, const struct map *frequencies)
{
    SCOPED(vector) VECTOR(struct map_entry) groups = {0};
    map_each (group, frequencies)
        vector_push(&groups, *group);
    vector_sort(&groups, compare_groups);
    struct summary_entry entry = {0};
    uint64_t sum = 0;
    for (size_t i = 0, next = 0; i < SUMMARY_CUTOFF_COUNT; i++) {
        entry.cutoff = cutoffs[i];
        uint64_t wanted = (uint64_t)((__uint128_t)summary->total * entry.cutoff / SUMMARY_SCALE);
        for (; sum < wanted && next < groups.count; next++) {
            entry.least = groups.items[next].key;
            entry.number += groups.items[next].value;
            count_add(&sum, count_times(entry.least, groups.items[next].value));
        }
        summary->entries[i] = entry;
    }
}

struct profile_summary profile_summarize(const struct profile *profile)
{
    struct profile_summary summary = {0};
    SCOPED(map) struct map frequencies = {0};
    SCOPED(vector) profile_node_vector nodes = {0};
    profile_list(profile, &nodes);
    if (profile->has_contexts)
        add_contexts(&summary, &frequencies, profile, &nodes);
    else
        vector_each (node, &nodes)
            add_function(&summary, &frequencies, *node);
    fill_entries(&summary, &frequencies);
    return summary;
}

uint64_t summary_count_at(const struct profile_summary *summary, uint64_t cutoff)
{
    const struct summary_entry *entry = summary->entries;
    while (entry->cutoff < cutoff)
        entry++;
    return entry->least;
}

struct density {
    uint64_t sum, places;
};

static double mean_of(const struct density *density)
{
    return (double)density->sum / (double)density->places;
}

static int compare_densities(const void *left, const void *right)
{
    return COMPARE(mean_of(right), mean_of(left));
}

static void measure(const struct profile_node *node, bool descends, struct density *out)
{
    vector_each (place, &node->body.counts)
        count_add(&out->sum, place->count);
    out->places += node->body.counts.count;
    if (descends)
        vector_each (link, &node->children)
            measure(link->node, true, out);
}

double profile_density(const struct profile *profile, uint64_t cutoff)
{
    SCOPED(vector) profile_node_vector nodes = {0};
    SCOPED(vector) VECTOR(struct density) densities = {0};
    profile_list(profile, &nodes);
    uint64_t total = 0, covered = 0;
    vector_each (node, &nodes) {
        struct density density = {0};
        measure(*node, !profile->has_contexts, &density);
        count_add(&total, density.sum);
        if (density.places)
            vector_push(&densities, density);
    }
    vector_sort(&densities, compare_densities);
    double last = 0;
    vector_each (density, &densities) {
        if ((__uint128_t)covered * SUMMARY_SCALE >= (__uint128_t)total * cutoff)
            break;
        count_add(&covered, density->sum);
        last = mean_of(density);
    }
    return last;
}
