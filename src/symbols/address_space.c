#include "symbols/address_space.h"

void address_space_map(struct address_space *space, struct mapping mapping)
{
    if (mapping.start >= mapping.end)
        return;
    size_t first = vector_count_up_to(&space->mappings, end, mapping.start);
    size_t after = vector_count_up_to(&space->mappings, start, mapping.end - 1);
    vector_reserve(&space->mappings, 2);
    struct mapping *all = space->mappings.items, pieces[3];
    size_t count = 0;
    if (first < after && all[first].start < mapping.start) {
        pieces[count] = all[first];
        pieces[count++].end = mapping.start;
    }
    pieces[count++] = mapping;
    if (first < after && all[after - 1].end > mapping.end) {
        pieces[count] = all[after - 1];
        pieces[count].offset += mapping.end - pieces[count].start;
        pieces[count++].start = mapping.end;
    }
    memmove(all + first + count, all + after, (space->mappings.count - after) * sizeof(*all));
    memcpy(all + first, pieces, count * sizeof(*all));
    space->mappings.count += first + count - after;
}
