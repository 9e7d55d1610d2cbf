#include "pgo/frames.h"

frame_id frame_table_add(struct frame_table *table, name_id name, profile_place place)
{
    uint64_t *place_id = map_put(&table->place_ids, place);
    if (!*place_id)
        *place_id = table->place_ids.count;
    uint64_t *id = map_put(&table->ids, *place_id << 32 | name);
    if (!*id) {
        vector_push(&table->list, (struct frame){name, place});
        *id = table->list.count;
    }
    return (frame_id)(*id - 1);
}

void frame_table_fini(struct frame_table *table)
{
    vector_fini(&table->list);
    map_fini(&table->place_ids);
    map_fini(&table->ids);
}

// Drops each run of `period` ids that repeats the run before it. Returns how many ids are left.
static size_t fold_repeats(uint32_t *ids, size_t count, size_t period)
{
    size_t kept = period, matched = 0;
    for (size_t next = period; next < count; next++) {
        ids[kept] = ids[next];
        matched = ids[kept] == ids[kept - period] ? matched + 1 : 0;
        kept++;
        if (matched == period) {
            kept -= period;
            matched = 0;
        }
    }
    return kept;
}

// A run that repeats covers a multiple of its period, so most periods are ruled out by a few comparisons.
static bool may_repeat(const uint32_t *ids, size_t count, size_t period)
{
    for (size_t i = 0; i + period < count; i += period)
        if (ids[i] == ids[i + period])
            return true;
    return false;
}

void context_shorten(id_vector *callers, struct context_limits limits)
{
    for (size_t period = 1; period <= limits.recursion && 2 * period <= callers->count; period++)
        if (may_repeat(callers->items, callers->count, period))
            callers->count = fold_repeats(callers->items, callers->count, period);
    size_t kept = MIN(limits.depth, PROFILE_DEPTH_LIMIT - 1);
    if (callers->count > kept) {
        memmove(callers->items, callers->items + callers->count - kept, kept * sizeof(uint32_t));
        callers->count = kept;
    }
}
