#include "pgo/source.h"

#include "pgo/dwarf/lines.h"

#include <dwarf.h>
#include <xxhash.h>

enum { NESTING_LIMIT = 1024, LINE_OFFSET_MASK = 0xffff };

struct part_start {
    spot start;
    part_id part;
};

struct source_unit {
    bool is_read, has_lines;
    struct dwarf_unit *contents; // NULL if they are missing
    struct line_table lines;
    VECTOR(struct part_start) parts;
};

struct source_step {
    struct origin origin; // until the lines are read, the place is the line on which the function is declared
    part_id part;
    bool has_sought_part;
};

void source_init(struct source *source, struct image *image, struct dwarf *dwarf, struct interner *names,
                 struct frame_table *frames)
{
    *source = (struct source){.image = image, .dwarf = dwarf, .names = names, .frames = frames};
    trie_init(&source->chains);
    vector_extend(&source->units, dwarf_unit_count(dwarf));
    vector_push(&source->parts, (struct part){0});
}

void source_fini(struct source *source)
{
    vector_each (unit, &source->units) {
        vector_fini(&unit->parts);
        line_table_fini(&unit->lines);
    }
    vector_fini(&source->units);
    vector_fini(&source->parts);
    vector_fini(&source->ranges);
    vector_fini(&source->steps);
    vector_fini(&source->stem_links);
    trie_fini(&source->chains);
    map_fini(&source->first_parts);
    map_fini(&source->gathered);
    map_fini(&source->stem_heads);
    map_fini(&source->callees);
    error_destroy(source->error);
}

// ---- Functions ----

static void add_parts(struct source *source, uint32_t unit, const uint8_t *at, const struct dwarf_entry *function)
{
    struct dwarf_unit *contents = source->units.items[unit].contents;
    dwarf_entry_ranges(contents, function, &source->ranges);
    const char *name = source->ranges.count ? dwarf_entry_function(contents, function).name : NULL;
    vector_each (range, &source->ranges) {
        struct part part = {image_clamp(source->image, range->start), image_clamp(source->image, range->end),
                            .unit = unit, .entry = at};
        if (!name || part.start < SPOT_FIRST || part.start >= part.end)
            continue;
        part.name = interner_add(source->names, name);
        uint64_t *first = map_put(&source->first_parts, part.name);
        part.next_of_function = (part_id)*first;
        *first = source->parts.count;
        vector_push(&source->units.items[unit].parts, (struct part_start){part.start, (part_id)source->parts.count});
        vector_push(&source->parts, part);
    }
}

// Of parts that start together, a search finds the last, which should be the one that DWARF lists first.
static int compare_starts(const void *left, const void *right)
{
    const struct part_start *first = left, *second = right;
    return first->start != second->start ? COMPARE(first->start, second->start) : COMPARE(second->part, first->part);
}

static void read_functions(struct source *source, uint32_t index)
{
    struct dwarf_unit *contents = source->units.items[index].contents;
    struct cursor in = contents->entries;
    while (cursor_left(&in)) {
        const uint8_t *at = in.at;
        const struct dwarf_abbreviation *kind = dwarf_next(contents, &in);
        if (kind && kind->tag == DW_TAG_subprogram && kind->has_code) {
            struct dwarf_entry function;
            dwarf_read_fields(contents, kind, &in, &function);
            add_parts(source, index, at, &function);
        } else if (kind) {
            dwarf_skip_fields(contents, kind, &in);
        }
    }
    if (in.failed && !source->error)
        source->error = error_new("%s: unit %u of its debug information is damaged", source->image->file->path, index);
}

static struct source_unit *read_unit(struct source *source, size_t index)
{
    struct source_unit *unit = &source->units.items[index];
    if (unit->is_read)
        return unit;
    unit->is_read = true;
    SCOPED(error) struct error *error = dwarf_unit_contents(dwarf_unit_at(source->dwarf, index), &unit->contents);
    if (!error)
        read_functions(source, (uint32_t)index);
    else if (!source->error)
        source->error = MOVE(error);
    vector_sort(&unit->parts, compare_starts);
    return unit;
}

static part_id find_part(struct source *source, spot at)
{
    size_t index = 0;
    if (at < SPOT_FIRST || !dwarf_find_unit(source->dwarf, image_address(source->image, at), &index))
        return 0;
    const struct source_unit *unit = read_unit(source, index);
    size_t after = vector_count_up_to(&unit->parts, start, at);
    part_id part = after ? unit->parts.items[after - 1].part : 0;
    return at < source->parts.items[part].end ? part : 0;
}

static struct source_step *step_of(struct source *source, step_id step)
{
    vector_extend(&source->steps, source->image->steps.count);
    return &source->steps.items[step];
}

part_id source_part(struct source *source, spot at)
{
    step_id id = image_step(source->image, at);
    if (!id)
        return find_part(source, at);
    struct source_step *step = step_of(source, id);
    if (!step->has_sought_part)
        step->part = find_part(source, at);
    step->has_sought_part = true;
    return step->part;
}

// Compilers name the copies and pieces of a function by adding to its name after a dot.
static uint64_t stem_hash(const char *name)
{
    return XXH3_64bits(name, (size_t)(strchrnul(name, '.') - name));
}

static void index_stems(struct source *source)
{
    vector_each (stretch, &source->image->stretches) {
        uint64_t *head = map_put(&source->stem_heads, stem_hash(stretch->name));
        vector_push(&source->stem_links, (uint32_t)*head);
        *head = source->stem_links.count;
    }
}

part_id source_function(struct source *source, part_id part)
{
    name_id name = source->parts.items[part].name;
    // The symbol table tells which other units may hold a function of this name.
    if (!(*map_put(&source->gathered, name))++) {
        if (!source->stem_links.count)
            index_stems(source);
        for (uint64_t next = map_get(&source->stem_heads, stem_hash(source->names->strings.items[name])); next;
             next = source->stem_links.items[next - 1])
            find_part(source, source->image->stretches.items[next - 1].start);
    }
    return (part_id)map_get(&source->first_parts, name);
}

void source_read_all(struct source *source)
{
    for (size_t index = 0; index < source->units.count; index++)
        read_unit(source, index);
}

const char *source_compiler(struct source *source, name_id function)
{
    uint64_t part = map_get(&source->first_parts, function);
    if (!part)
        return "";
    struct dwarf_unit *unit = source->units.items[source->parts.items[part].unit].contents;
    struct cursor in = unit->entries;
    struct dwarf_entry root;
    const char *producer = dwarf_read_entry(unit, &in, &root) ? dwarf_text(unit, root.values[VALUE_PRODUCER]) : NULL;
    return producer ? producer : "";
}

// Cuts off a last suffix of the form KIND and a word.
static void drop_suffix(char *name, const char *kind)
{
    char *dot = strrchr(name, '.');
    size_t length = strlen(kind);
    if (dot && (size_t)(dot + 1 - name) >= length && memcmp(dot + 1 - length, kind, length) == 0)
        *(dot + 1 - length) = '\0';
}

static char *canonical_name(const char *name)
{
    char *copy = memory_require(strdup(name));
    drop_suffix(copy, ".llvm.");
    drop_suffix(copy, ".part.");
    return copy;
}

static bool is_entry(struct source *source, part_id id)
{
    part_id first = source_function(source, id);
    bool is_alone = !source->parts.items[first].next_of_function;
    const struct part *part = &source->parts.items[id];
    const __auto_type stretches = &source->image->stretches;
    for (size_t i = vector_count_up_to(stretches, start, part->start - 1);
         i < stretches->count && stretches->items[i].start < part->end; i++) {
        SCOPED(memory) char *symbol = canonical_name(stretches->items[i].name);
        if (is_alone || strcmp(symbol, source->names->strings.items[part->name]) == 0)
            return true;
    }
    return false;
}

bool source_callee(struct source *source, spot at, name_id *out)
{
    enum { NOT_ENTERED = 1, FIRST_NAME };
    part_id id = source_part(source, at);
    if (!id || source->parts.items[id].start != at)
        return false;
    uint64_t *known = map_put(&source->callees, id);
    if (!*known) {
        SCOPED(memory) char *name = canonical_name(source->names->strings.items[source->parts.items[id].name]);
        *known = is_entry(source, id) ? interner_add(source->names, name) + (uint64_t)FIRST_NAME : NOT_ENTERED;
    }
    *out = (name_id)(*known - FIRST_NAME);
    return *known != NOT_ENTERED;
}

bool source_is_frame_edge(struct source *source, spot at)
{
    struct image *image = source->image;
    struct step step = image_get(image, image_step(image, at));
    if (!step.length)
        return false;
    if (step.kind == STEP_RETURN || image_kind(image, MIN(at + step.length, image->end)) == STEP_RETURN)
        return true;
    part_id id = source_part(source, at);
    spot start = source->parts.items[id].start;
    return id && (at == start || at == start + image_get(image, image_step(image, start)).length);
}

// ---- Lines ----

static profile_place place_in(const struct origin *scope, uint32_t line, uint32_t discriminator)
{
    return place_at((line - (uint32_t)scope->own.place) & LINE_OFFSET_MASK, discriminator);
}

// The scope of a function, or of its copy inlined in `outer`. A nameless one hides those around it.
static struct origin enter_function(struct source *source, struct dwarf_unit *unit, const struct dwarf_entry *entry,
                                    const struct origin *outer)
{
    struct dwarf_function function = dwarf_entry_function(unit, entry);
    if (!function.name)
        return (struct origin){0};
    struct origin scope = {.is_known = true, .own = {interner_add(source->names, function.name), function.line}};
    if (outer->is_known && trie_node(&source->chains, outer->inliners)->depth < NESTING_LIMIT) {
        profile_place site = place_in(outer, (uint32_t)entry->values[VALUE_CALL_LINE].number,
                                      (uint32_t)entry->values[VALUE_DISCRIMINATOR].number);
        // gcc splits a function and may inline the rest back, as if its first line called it. With a profile it does
        // not split, and would find no call there.
        if (source->is_for_gcc && !site && scope.own.name == outer->own.name)
            return *outer;
        scope.inliners =
            trie_child(&source->chains, outer->inliners, frame_table_add(source->frames, outer->own.name, site));
    }
    return scope;
}

// Gives the scope to those of the entry's instructions that are in the part.
static void paint(struct source *source, const struct part *part, const struct dwarf_entry *entry,
                  const struct origin *scope)
{
    struct image *image = source->image;
    dwarf_entry_ranges(source->units.items[part->unit].contents, entry, &source->ranges);
    vector_each (range, &source->ranges) {
        spot start = image_clamp(image, range->start), end = image_clamp(image, range->end);
        spot last = MIN(end, part->end) - 1;
        image_each (id, image, MAX(start, part->start), last)
            step_of(source, id)->origin = *scope;
    }
}

// Inner entries come after outer ones, so the innermost scope is the one that stays.
static void paint_scopes(struct source *source, const struct part *part)
{
    struct dwarf_unit *unit = source->units.items[part->unit].contents;
    struct cursor in = {part->entry, unit->entries.end};
    SCOPED(vector) VECTOR(struct origin) open = {0};
    do {
        const struct dwarf_abbreviation *found = dwarf_next(unit, &in);
        if (!found) {
            open.count -= open.count > 0;
            continue;
        }
        struct dwarf_abbreviation kind = *found;
        struct origin scope = open.count ? *vector_last(&open) : (struct origin){0};
        if (!open.count || kind.tag == DW_TAG_inlined_subroutine) {
            struct dwarf_entry entry;
            dwarf_read_fields(unit, &kind, &in, &entry);
            scope = enter_function(source, unit, &entry, &scope);
            paint(source, part, &entry, &scope);
        } else {
            dwarf_skip_fields(unit, &kind, &in);
        }
        if (kind.has_children)
            vector_push(&open, scope);
    } while (open.count && !in.failed);
}

static void read_lines(struct source *source, struct part *part)
{
    struct source_unit *unit = &source->units.items[part->unit];
    if (!unit->has_lines)
        unit->lines = line_table_read(dwarf_unit_at(source->dwarf, part->unit));
    unit->has_lines = part->has_lines = true;
    paint_scopes(source, part);
    image_each (id, source->image, part->start, part->end - 1) {
        struct line_row row =
            line_table_find(&unit->lines, image_address(source->image, image_get(source->image, id).at));
        struct origin *origin = &step_of(source, id)->origin;
        origin->own.place = place_in(origin, row.line, row.discriminator);
    }
}

struct origin source_origin(struct source *source, step_id step)
{
    if (step < source->steps.count && source->steps.items[step].origin.is_known)
        return source->steps.items[step].origin;
    part_id id = source_part(source, image_get(source->image, step).at);
    if (id && !source->parts.items[id].has_lines)
        read_lines(source, &source->parts.items[id]);
    return step_of(source, step)->origin;
}

// ---- Discriminators ----

// Numbers are packed from the low bits up, in 1, 7 or 14 bits each. Takes the first off.
static uint32_t take_component(uint32_t *packed)
{
    uint32_t bits = *packed;
    unsigned width = bits & 1 ? 1 : bits & 0x40 ? 14 : 7;
    *packed >>= width;
    return width == 1 ? 0 : (bits >> 1 & 0x1f) | (width == 14 ? bits >> 2 & 0xfe0 : 0);
}

static bool is_probe(uint32_t discriminator)
{
    return (discriminator & 7) == 7 && discriminator > 7;
}

static bool has_base_beside_probe(uint32_t discriminator)
{
    return discriminator >> 28 & 1;
}

uint32_t discriminator_probe_index(uint32_t discriminator)
{
    return discriminator >> 3 & (has_base_beside_probe(discriminator) ? 0x1fff : 0xffff);
}

// gcc packs nothing else into its discriminators, and neither does LLVM into flow-sensitive ones.
static bool has_plain_discriminators(const struct source *source)
{
    return source->is_for_gcc || source->image->is_flow_sensitive;
}

profile_place source_base_place(const struct source *source, profile_place place)
{
    uint32_t packed = place_discriminator(place);
    if (has_plain_discriminators(source))
        return place;
    uint32_t base = !is_probe(packed)               ? take_component(&packed)
                    : has_base_beside_probe(packed) ? packed >> 16 & 7
                                                    : discriminator_probe_index(packed);
    return place_at(place_offset(place), base);
}

uint32_t source_duplication(const struct source *source, profile_place place)
{
    uint32_t packed = place_discriminator(place);
    if (has_plain_discriminators(source))
        return 1;
    take_component(&packed);
    uint32_t factor = take_component(&packed);
    return factor ? factor : 1;
}
