#include "trace/room.h"

static bool any_in(const struct bitmap *bitmap, uint64_t start, uint64_t end)
{
    for (; start < end; start++)
        if (bitmap_has(bitmap, start))
            return true;
    return false;
}

static void claim(struct bitmap *claimed, uint64_t start, uint64_t end)
{
    for (; start < end; start++)
        bitmap_set(claimed, start);
}

static bool is_entered(const struct code_map *map, uint64_t start, uint64_t end)
{
    uint64_t source = 0;
    return any_in(&map->targets, start, end) || code_map_short_jump(map, start, end, &source);
}

// Sets the room's end, for overwriting `size` bytes.
static enum omission measure(const struct code_map *map, const struct routine *routine, const struct bitmap *claimed,
                             size_t size, struct room *room)
{
    uint64_t own_end = MAX(room->end, room->start + room->size);
    uint64_t jump_end = room->start + size, routine_end = routine->address + routine->size;
    struct assembly trial;
    trial.address = trial.size = trial.field_count = 0;
    struct instruction instruction;
    bool has_left = false;
    room->size = (uint8_t)size;
    for (uint64_t at = room->end = room->start; at < jump_end; at += instruction.length) {
        if (!code_decode(map->code, at, &instruction))
            return at < routine_end ? OMITTED_IMMOVABLE : OMITTED_TOO_SMALL;
        if (at >= routine_end && !(has_left && instruction.is_padding))
            return OMITTED_TOO_SMALL;
        if (has_left && instruction.is_padding)
            continue;
        bool returns_into_jump = instruction.flow == FLOW_CALL && at + instruction.length < jump_end;
        if (returns_into_jump || !assemble_moved(&trial, map->code, at, &instruction))
            return OMITTED_IMMOVABLE;
        has_left = instruction.flow >= FLOW_JUMP;
        room->end = at + instruction.length;
    }
    if (any_in(claimed, own_end, jump_end))
        return OMITTED_TOO_SMALL;
    return is_entered(map, room->start + 1, jump_end) ? OMITTED_BRANCH_TARGET : OMITTED_NOT;
}

static bool is_dead_padding(const struct code_map *map, const struct routine *before, uint64_t end)
{
    struct instruction instruction;
    uint64_t start = before->address + before->size;
    for (uint64_t at = start; at < end; at += instruction.length)
        if (!code_decode(map->code, at, &instruction) || !instruction.is_padding)
            return false;
    return !code_map_falls_through(map, before) && !is_entered(map, start, end);
}

// Between two routines, and as late as can be: the first of them may need the padding's start for itself.
static uint64_t find_island(const struct code_map *map, const struct routine *routine, const struct bitmap *claimed,
                            uint64_t from)
{
    uint64_t lowest = from + SHORT_JUMP_SIZE - SHORT_REACH, highest = from + SHORT_JUMP_SIZE + SHORT_REACH;
    const struct routine *before = routine;
    while (before > map->routines.items && before->address > lowest)
        before--;
    for (; before < vector_last(&map->routines) && before->address < highest; before++) {
        uint64_t start = MAX(before->address + before->size, lowest);
        uint64_t island = MIN(before[1].address - JUMP_SIZE, highest);
        while (island >= start && any_in(claimed, island, island + JUMP_SIZE))
            island--;
        bool is_clear_of_jump = island >= from + SHORT_JUMP_SIZE || island + JUMP_SIZE <= from;
        if (island >= start && is_clear_of_jump && is_dead_padding(map, before, before[1].address))
            return island;
    }
    return 0;
}

static enum omission measure_anew(const struct code_map *map, const struct routine *routine,
                                  const struct bitmap *claimed, size_t size, struct room *out)
{
    struct instruction first;
    bool is_marked = code_decode(map->code, routine->address, &first) && first.is_landing_mark;
    *out = (struct room){.start = routine->address + (is_marked ? first.length : 0)};
    return measure(map, routine, claimed, size, out);
}

static void settle(const struct code_map *map, const struct routine *routine, struct bitmap *claimed, struct room *room)
{
    claim(claimed, room->start, MAX(room->end, room->start + room->size));
    if (room->island)
        claim(claimed, room->island, room->island + JUMP_SIZE);
    uint64_t source = 0;
    room->loops_to_entry =
        routine->loops_to_entry || (code_map_short_jump(map, routine->address, room->start + 1, &source) &&
                                    source - routine->address < routine->size);
}

enum omission room_find(const struct code_map *map, const struct routine *routine, struct bitmap *claimed,
                        struct room *out)
{
    enum omission omission = measure_anew(map, routine, claimed, JUMP_SIZE, out);
    if (omission && (measure_anew(map, routine, claimed, SHORT_JUMP_SIZE, out) ||
                     !(out->island = find_island(map, routine, claimed, out->start))))
        return omission;
    settle(map, routine, claimed, out);
    return OMITTED_NOT;
}

bool room_borrow(const struct code_map *map, const struct routine *routine, struct bitmap *claimed, struct room *host,
                 struct room *out)
{
    enum { LARGEST_ROOM = 4 * JUMP_SIZE };
    struct room larger = *host;
    uint64_t island = host->start + host->size;
    const struct routine *owner = code_map_routine(map, host->start);
    if (!owner || host->size + JUMP_SIZE > LARGEST_ROOM || island + JUMP_SIZE > owner->address + owner->size ||
        measure_anew(map, routine, claimed, SHORT_JUMP_SIZE, out) ||
        island - (out->start + SHORT_JUMP_SIZE) + SHORT_REACH > 2UL * SHORT_REACH ||
        measure(map, owner, claimed, host->size + JUMP_SIZE, &larger))
        return false;
    *host = larger;
    settle(map, owner, claimed, host);
    out->island = island;
    settle(map, routine, claimed, out);
    return true;
}
