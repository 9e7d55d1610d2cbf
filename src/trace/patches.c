#include "trace/patches.h"

#include "arch/places.h"
#include "trace/stub_symbols.h"

enum { STUB_ALIGNMENT = 32, DO_NOTHING = 1 };

void patches_init(struct patches *patches, struct code_view code, struct plan *plan)
{
    *patches = (struct patches){.code = code, .plan = plan};
    plan->area_address = plan->module_end + 1;
    vector_extend(&patches->area, sizeof(struct area_header));
}

void patches_fini(struct patches *patches)
{
    vector_fini(&patches->area);
    vector_fini(&patches->edits);
    vector_fini(&patches->distances);
    vector_fini(&patches->pointers);
    vector_fini(&patches->moved);
    map_fini(&patches->changes);
}

static uint64_t next_address(const struct patches *patches)
{
    return patches->plan->area_address + patches->area.count;
}

void patches_align(struct patches *patches, size_t alignment)
{
    vector_extend(&patches->area, (patches->area.count + alignment - 1) & -alignment);
}

static void start_assembly(struct assembly *assembly, uint64_t address)
{
    assembly->address = address;
    assembly->size = assembly->field_count = 0;
}

static bool is_in_area(const struct patches *patches, uint64_t address)
{
    return (int64_t)address >= (int64_t)patches->plan->area_address;
}

static void add_code(struct patches *patches, const struct assembly *assembly)
{
    for (size_t i = 0; i < assembly->field_count; i++)
        if (!is_in_area(patches, assembly->fields[i].target))
            vector_push(&patches->distances, (uint32_t)patches->area.count + assembly->fields[i].offset);
    vector_append(&patches->area, assembly->bytes, assembly->size);
}

void patches_add_pointer(struct patches *patches, uint64_t target)
{
    uint64_t offset = target - patches->plan->area_address;
    vector_push(&patches->pointers, (uint32_t)patches->area.count);
    vector_append(&patches->area, &offset, sizeof(offset));
}

// False unless the captures are of integer registers, and in their order.
static bool pack(const struct stub *stub, struct packing *out)
{
    const struct capture *capture = stub->captures, *end = capture + stub->site.capture_count;
    uint32_t function = stub->site.code & ~(RECORD_NEEDS_WORK | RECORD_KIND_MASK);
    *out =
        (struct packing){.result = values_head(stub->plain_result_size ? stub->plain_result_size : RESULT_SIZE),
                         .exit_code = function | RECORD_HAS_DATA | (stub->plain_result_size ? 0 : RECORD_NEEDS_WORK)};
    uint8_t size = 0;
    for (size_t i = 0; i < INTEGER_REGISTERS; i++) {
        out->offsets[i] = size;
        if (capture < end && capture->place == place_of_integer(i) && capture->kind == CAPTURE_BYTES &&
            capture->size <= sizeof(uint64_t))
            size += capture++->size;
    }
    out->arguments = values_head(size);
    out->step = size ? (uint16_t)((records_for(out->arguments.data_size) - 1) * RECORD_SIZE) : 0;
    return capture == end;
}

// All of a stub but its body. Returns its address.
static uint64_t add_stub_head(struct patches *patches, const struct stub *stub)
{
    patches_align(patches, STUB_ALIGNMENT);
    struct site site = stub->site;
    size_t captures_size = site.capture_count * sizeof(struct capture);
    struct packing packing;
    size_t packing_size = site.capture_count || site.result_parts ? sizeof(packing) : 0;
    site.entry_before_body =
        (uint16_t)(STUB_ENTRY_SIZE + sizeof(uint64_t) + captures_size + packing_size + sizeof(site));
    bool is_quick = (!packing_size || pack(stub, &packing)) && !site.role && site.gate == GATE_PLAIN && !site.extras;
    size_t hook = !is_quick      ? offsetof(struct area_header, full_hook)
                  : packing_size ? offsetof(struct area_header, packing_hook)
                                 : offsetof(struct area_header, quick_hook);

    struct assembly entry;
    start_assembly(&entry, next_address(patches));
    assemble_stub_entry(&entry, entry.address + STUB_ENTRY_SIZE, patches->plan->area_address + hook);
    add_code(patches, &entry);
    patches_add_pointer(patches, entry.address + site.entry_before_body);
    vector_append(&patches->area, stub->captures, captures_size);
    vector_append(&patches->area, &packing, packing_size);
    vector_append(&patches->area, &site, sizeof(site));
    return entry.address;
}

static void add_edit(struct patches *patches, const struct assembly *assembly, bool needs_next)
{
    struct edit edit = {.address = assembly->address,
                        .size = (uint8_t)assembly->size,
                        .field = assembly->field_count ? (uint8_t)assembly->fields[0].offset : EDIT_NO_FIELD,
                        .needs_next = needs_next};
    memcpy(edit.expected, patches->code.bytes + (edit.address - patches->code.address), edit.size);
    memcpy(edit.bytes, assembly->bytes, edit.size);
    vector_push(&patches->edits, edit);
}

uint64_t patches_add_import(struct patches *patches, uint64_t slot, const struct stub *stub)
{
    uint64_t entry = add_stub_head(patches, stub);
    struct assembly body;
    start_assembly(&body, next_address(patches));
    assemble_jump_through(&body, slot);
    add_code(patches, &body);
    patches_align(patches, sizeof(uint64_t));
    patches_add_pointer(patches, entry);
    return next_address(patches) - sizeof(uint64_t);
}

void patches_change(struct patches *patches, const struct bitmap *claimed, uint64_t address, uint64_t pointer)
{
    struct instruction instruction;
    if (!code_decode(patches->code, address, &instruction))
        return;
    uint64_t end = address + instruction.length;
    if (bitmap_has(claimed, address)) {
        *map_put(&patches->changes, end) = pointer ? pointer : DO_NOTHING; // the start may be that of a prefix
        return;
    }
    struct assembly change;
    start_assembly(&change, pointer ? end - DISTANCE_SIZE : address);
    if (pointer)
        assemble_distance(&change, pointer);
    else
        assemble_padding(&change, instruction.length);
    add_edit(patches, &change, false);
}

static void add_moved_code(struct patches *patches, const struct room *room)
{
    struct assembly body;
    start_assembly(&body, next_address(patches));
    struct instruction instruction;
    bool goes_on = true;
    for (uint64_t at = room->start; at < room->end && code_decode(patches->code, at, &instruction);
         at += instruction.length) {
        uint64_t change = map_get(&patches->changes, at + instruction.length);
        if (change == DO_NOTHING)
            continue;
        if (!instruction.is_padding)
            vector_push(&patches->moved, (struct moved_instruction){(uint32_t)(patches->area.count + body.size),
                                                                    (uint32_t)(at - patches->code.address)});
        instruction.target = change ? change : instruction.target;
        assemble_moved(&body, patches->code, at, &instruction);
        goes_on = instruction.flow == FLOW_ON || instruction.flow == FLOW_BRANCH;
    }
    if (goes_on)
        assemble_jump(&body, room->end);
    add_code(patches, &body);
}

void patches_add_entry(struct patches *patches, const struct room *room, const struct stub *stub, bool needs_next)
{
    uint64_t entry = add_stub_head(patches, stub);
    add_moved_code(patches, room);
    struct assembly jump;
    start_assembly(&jump, room->island ? room->island : room->start);
    assemble_jump(&jump, entry);
    add_edit(patches, &jump, room->island || needs_next);
    if (room->island) {
        start_assembly(&jump, room->start);
        assemble_short_jump(&jump, room->island);
        add_edit(patches, &jump, needs_next);
    }
}

void patches_add_hooked(struct patches *patches, const struct hooked_function *functions, size_t count)
{
    if (!count)
        return;
    uint32_t capacity = 2;
    while (capacity < 2 * count)
        capacity *= 2;
    patches_align(patches, sizeof(struct hooked_function));
    patches->plan->hooked_offset = (uint32_t)patches->area.count;
    patches->plan->hooked_capacity = capacity;
    vector_extend(&patches->area, patches->area.count + capacity * sizeof(struct hooked_function));
    struct hooked_function *table = (struct hooked_function *)(patches->area.items + patches->plan->hooked_offset);
    for (size_t i = 0; i < count; i++) {
        uint32_t index = hooked_function_hash(functions[i].address) % capacity;
        while (table[index].address)
            index = (index + 1) % capacity;
        table[index] = functions[i];
    }
}

struct error *patches_publish(struct patches *patches, struct segment *out)
{
    if (!patches->edits.count)
        return NULL;
    patches_align(patches, sizeof(struct moved_instruction));
    patches->plan->moved_offset = (uint32_t)patches->area.count;
    patches->plan->moved_count = (uint32_t)patches->moved.count;
    vector_append(&patches->area, patches->moved.items, patches->moved.count * sizeof(struct moved_instruction));
    stub_symbols_add(patches);
    const struct {
        const void *bytes;
        size_t size;
    } parts[] = {
        {patches->edits.items, patches->edits.count * sizeof(struct edit)},
        {patches->distances.items, patches->distances.count * sizeof(uint32_t)},
        {patches->pointers.items, patches->pointers.count * sizeof(uint32_t)},
        {patches->area.items, patches->area.count},
    };
    TRY(segment_init(out, parts[0].size + parts[1].size + parts[2].size + parts[3].size));
    uint8_t *at = out->bytes;
    for (size_t i = 0; i < COUNT_OF(parts); i++)
        at = parts[i].size ? mempcpy(at, parts[i].bytes, parts[i].size) : at;
    struct plan *plan = patches->plan;
    plan->segment = out->id;
    plan->edit_count = (uint32_t)patches->edits.count;
    plan->distance_count = (uint32_t)patches->distances.count;
    plan->pointer_count = (uint32_t)patches->pointers.count;
    plan->area_size = (uint32_t)patches->area.count;
    return NULL;
}
