#include "symbols/address_space.h"

enum { GROUP_LIMIT = 512 };

static void put_in_group(struct mapping_group *group, struct mapping mapping)
{
    size_t first = vector_count_up_to(&group->mappings, end, mapping.start);
    size_t after = vector_count_up_to(&group->mappings, start, mapping.end - 1);
    vector_reserve(&group->mappings, 2);
    struct mapping *all = group->mappings.items, pieces[3];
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
    memmove(all + first + count, all + after, (group->mappings.count - after) * sizeof(*all));
    memcpy(all + first, pieces, count * sizeof(*all));
    group->mappings.count += first + count - after;
}

// Makes one of the groups that a mapping overlaps. It covers all that those in between have.
static void join_groups(struct address_space *space, struct mapping_group *first, struct mapping_group *last)
{
    vector_append(&first->mappings, last->mappings.items, last->mappings.count);
    for (struct mapping_group *group = first + 1; group <= last; group++) {
        space->capacity -= group->mappings.capacity;
        vector_fini(&group->mappings);
    }
    memmove(first + 1, last + 1, (size_t)(vector_last(&space->groups) - last) * sizeof(*first));
    space->groups.count -= (size_t)(last - first);
}

static void split_group(struct address_space *space, size_t index)
{
    vector_reserve(&space->groups, 1);
    struct mapping_group *group = &space->groups.items[index];
    memmove(group + 2, group + 1, (space->groups.count++ - index - 1) * sizeof(*group));
    size_t half = group->mappings.count / 2;
    group[1] = (struct mapping_group){group->mappings.items[half].start};
    vector_append(&group[1].mappings, group->mappings.items + half, group->mappings.count - half);
    group->mappings.count = half;
    space->capacity += group[1].mappings.capacity;
}

void address_space_map(struct address_space *space, struct mapping mapping)
{
    if (mapping.start >= mapping.end)
        return;
    vector_extend(&space->groups, 1);
    size_t first = vector_count_up_to(&space->groups, start, mapping.start) - 1;
    size_t last = vector_count_up_to(&space->groups, start, mapping.end - 1) - 1;
    struct mapping_group *group = &space->groups.items[first];
    space->capacity -= group->mappings.capacity;
    if (last > first)
        join_groups(space, group, &space->groups.items[last]);
    put_in_group(group, mapping);
    space->capacity += group->mappings.capacity;
    if (group->mappings.count > GROUP_LIMIT)
        split_group(space, first);
}

void address_space_copy(struct address_space *space, const struct address_space *from)
{
    address_space_fini(space);
    vector_each (group, &from->groups) {
        struct mapping_group *copy = vector_push(&space->groups, (struct mapping_group){group->start});
        vector_append(&copy->mappings, group->mappings.items, group->mappings.count);
        space->capacity += copy->mappings.capacity;
    }
    space->version = from->version;
}

void address_space_fini(struct address_space *space)
{
    vector_each (group, &space->groups)
        vector_fini(&group->mappings);
    vector_fini(&space->groups);
    space->capacity = 0;
}
