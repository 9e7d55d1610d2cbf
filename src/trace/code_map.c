#include "trace/code_map.h"

// Decoding that starts this far ahead of an instruction has fallen into step by then.
enum { RUN_UP = 128, FUNCTION_ALIGNMENT = 16, DYNAMIC_RELR = 36 };

struct code_view code_of(const struct elf_file *file, struct address_range parts[CODE_PART_LIMIT])
{
    struct code_view best = {0}, run = {0};
    struct address_range own[CODE_PART_LIMIT];
    size_t count = 0;
    vector_each (segment, &file->segments) {
        struct cursor bytes = elf_file_at(file, segment->p_vaddr);
        if (segment->p_type != PT_LOAD)
            continue;
        bool is_code = (segment->p_flags & PF_X) && cursor_left(&bytes);
        if (!is_code || count == CODE_PART_LIMIT ||
            segment->p_vaddr - run.address != (uintptr_t)bytes.at - (uintptr_t)run.bytes)
            count = 0;
        if (!is_code)
            continue;
        if (!count) {
            memset(own, 0, sizeof(own));
            run = (struct code_view){bytes.at, segment->p_vaddr};
        }
        own[count++] = (struct address_range){segment->p_vaddr, cursor_left(&bytes)};
        run.size = (uint64_t)(bytes.end - run.bytes);
        if (run.size > best.size) {
            best = run;
            memcpy(parts, own, sizeof(own));
        }
    }
    return best;
}

static void add_named_routines(struct code_map *map, const struct symbol_table *table)
{
    vector_each (symbol, &table->symbols) {
        bitmap_set(&map->targets, symbol->address);
        if (!code_holds(map->code, symbol->address))
            continue;
        struct routine *last = map->routines.count ? vector_last(&map->routines) : NULL;
        if (last && last->address == symbol->address) {
            last->name_count++;
            last->size = MAX(last->size, symbol->size);
        } else if (symbol->type == STT_FUNC) {
            vector_push(&map->routines, (struct routine){symbol->address, symbol->size, symbol, 1});
        }
    }
}

static int compare_routines(const void *left, const void *right)
{
    return COMPARE(((const struct routine *)left)->address, ((const struct routine *)right)->address);
}

static bool is_in_plt(const struct elf_file *file, uint64_t address)
{
    static const char *const names[] = {".plt", ".plt.got", ".plt.sec", ".iplt"};
    GElf_Shdr section;
    for (size_t i = 0; i < COUNT_OF(names); i++)
        if (elf_file_section(file, names[i], &section) && address - section.sh_addr < section.sh_size)
            return true;
    return false;
}

static void add_frames(struct code_map *map, const struct elf_file *file)
{
    SCOPED(vector) address_vector pads = {0};
    frames_read(file, &map->frames);
    size_t named_count = map->routines.count, next = 0;
    vector_each (frame, &map->frames) {
        if (frame->handlers)
            frames_landing_pads(file, frame, &pads);
        while (next < named_count && map->routines.items[next].address < frame->start)
            next++;
        struct routine *routine = next < named_count ? &map->routines.items[next] : NULL;
        if (!routine || routine->address != frame->start) {
            const struct routine *before = next ? &map->routines.items[next - 1] : NULL;
            if (!code_holds(map->code, frame->start) || (before && frame->start < before->address + before->size))
                continue;
            routine = vector_push(&map->routines, (struct routine){.address = frame->start});
        }
        routine->size = routine->size ? routine->size : frame->size;
        routine->frame = frame;
        bitmap_set(&map->targets, frame->start);
    }
    vector_each (pad, &pads)
        bitmap_set(&map->targets, *pad);
    if (map->routines.count > named_count)
        vector_sort(&map->routines, compare_routines);
}

// Drops the linker's own code, and ends each routine before the next.
static void tidy_routines(struct code_map *map, const struct elf_file *file)
{
    size_t kept = 0;
    vector_each (routine, &map->routines) {
        uint64_t limit =
            routine < vector_last(&map->routines) ? routine[1].address : map->code.address + map->code.size;
        if (!routine->size || routine->size > limit - routine->address)
            routine->size = limit - routine->address;
        // Linkers put the PLT at one end of the code.
        bool is_outermost = kept < 8 || routine + 8 > vector_last(&map->routines);
        if (!is_outermost || !is_in_plt(file, routine->address))
            map->routines.items[kept++] = *routine;
    }
    map->routines.count = kept;
}

static void mark_words(struct code_map *map, struct cursor words)
{
    while (cursor_left(&words) >= sizeof(uint64_t))
        bitmap_set(&map->targets, cursor_u64(&words));
}

// Tables of labels. In a relocatable file small numbers look like addresses, so only what is relocated counts.
static void mark_pointers(struct code_map *map, const struct elf_file *file)
{
    bool is_fixed = file->header.e_type == ET_EXEC, is_packed = elf_file_dynamic(file, DYNAMIC_RELR);
    vector_each (segment, &file->segments)
        if (segment->p_type == PT_LOAD && (is_fixed || (is_packed && (segment->p_flags & PF_W))))
            mark_words(map, elf_file_at(file, (segment->p_vaddr + 7) & -8UL));
    struct cursor segment = elf_file_at(file, elf_file_dynamic(file, DT_RELA));
    struct cursor table = cursor_take(&segment, elf_file_dynamic(file, DT_RELASZ));
    for (Elf64_Rela relocation; cursor_read(&table, &relocation, sizeof(relocation));)
        bitmap_set(&map->targets, (uint64_t)relocation.r_addend);
}

// A switch's table holds distances from itself. Some lead to the routine's cold part.
static void mark_jump_table(struct code_map *map, const struct routine *routine, uint64_t table)
{
    enum { STRAY_LIMIT = 256 };
    struct cursor entries = elf_file_at(map->file, table);
    for (size_t strays = 0; strays < STRAY_LIMIT && cursor_left(&entries); strays++) {
        uint64_t target = table + (uint64_t)sign_extend(cursor_u32(&entries), 32);
        if (!code_holds(map->code, target))
            break;
        if (target - routine->address < routine->size) {
            bitmap_set(&map->targets, target);
            strays = 0;
        }
    }
}

// The instruction that holds the byte at `address`, and where it starts.
static bool decode_around(const struct code_map *map, const struct routine *routine, uint64_t address, uint64_t *start,
                          struct instruction *out)
{
    *start = address - routine->address > 2UL * RUN_UP ? address - RUN_UP : routine->address;
    for (; *start <= address; *start += out->length) {
        if (!code_decode(map->code, *start, out))
            out->length = 1;
        else if (*start + out->length > address)
            return true;
    }
    return false;
}

struct survey {
    struct code_map *map;
    const struct bitmap *pointers;
    struct bitmap heads; // the bytes that a patch may overwrite, but for each routine's first
    size_t routines_passed;
};

static bool is_real(const struct code_map *map, const struct routine *routine, const struct reference *reference)
{
    uint64_t start = 0;
    struct instruction instruction;
    if (!routine)
        return !is_in_plt(map->file, reference->source); // which never branches into the middle of a function
    return !decode_around(map, routine, reference->source, &start, &instruction) ||
           instruction.target == reference->target;
}

static struct bitmap heads_of(const struct code_map *map)
{
    struct bitmap heads = bitmap_over(map->code.address, map->code.size);
    vector_each (routine, &map->routines)
        for (uint64_t offset = 1; offset < MIN(routine->size, LANDING_MARK_SIZE + JUMP_SIZE); offset++)
            bitmap_set(&heads, routine->address + offset);
    return heads;
}

static void note_reference(void *context, const struct reference *reference)
{
    struct survey *survey = context;
    struct code_map *map = survey->map;
    if (reference->kind > REFERENCE_ADDRESS) {
        if (bitmap_has(survey->pointers, reference->target))
            vector_push(&map->pointer_uses, *reference);
        return;
    }
    while (survey->routines_passed < map->routines.count &&
           map->routines.items[survey->routines_passed].address <= reference->source)
        survey->routines_passed++;
    struct routine *routine = survey->routines_passed ? &map->routines.items[survey->routines_passed - 1] : NULL;
    if (bitmap_has(&survey->heads, reference->target) && !is_real(map, routine, reference))
        return;
    bitmap_set(&map->targets, reference->target);
    if (reference->kind == REFERENCE_CALL)
        bitmap_set(&map->called, reference->target);
    else if (!routine)
        return;
    else if (reference->kind == REFERENCE_ADDRESS && reference->target % sizeof(uint32_t) == 0)
        mark_jump_table(map, routine, reference->target);
    else if (reference->kind != REFERENCE_ADDRESS && reference->target - routine->address < routine->size)
        routine->loops_to_entry |= reference->target - routine->address <= LANDING_MARK_SIZE;
    else if (reference->kind != REFERENCE_ADDRESS)
        bitmap_set(reference->kind == REFERENCE_JUMP ? &map->jumped : &map->branched, reference->target);
}

void code_map_each_reference(const struct code_map *map, reference_visitor *visit, void *context)
{
    struct reference found[512];
    for (uint64_t at = map->code.address; code_holds(map->code, at);)
        for (size_t i = 0, count = code_find_references(map->code, &at, found, COUNT_OF(found)); i < count; i++)
            visit(context, &found[i]);
}

void code_map_init(struct code_map *map, struct binary *binary, const struct bitmap *pointers)
{
    struct address_range parts[CODE_PART_LIMIT];
    *map = (struct code_map){.file = binary->file, .code = code_of(binary->file, parts)};
    struct bitmap *bitmaps[] = {&map->targets, &map->called, &map->jumped, &map->branched};
    for (size_t i = 0; i < COUNT_OF(bitmaps); i++)
        *bitmaps[i] = bitmap_over(map->code.address, map->code.size);
    add_named_routines(map, binary_symbols(binary));
    add_frames(map, binary->file);
    tidy_routines(map, binary->file);
    mark_pointers(map, binary->file);
    struct survey survey = {map, pointers, heads_of(map)};
    code_map_each_reference(map, note_reference, &survey);
    bitmap_fini(&survey.heads);
}

void code_map_fini(struct code_map *map)
{
    vector_fini(&map->frames);
    vector_fini(&map->rows);
    vector_fini(&map->routines);
    vector_fini(&map->pointer_uses);
    bitmap_fini(&map->targets);
    bitmap_fini(&map->called);
    bitmap_fini(&map->jumped);
    bitmap_fini(&map->branched);
}

struct routine *code_map_routine(const struct code_map *map, uint64_t address)
{
    size_t after = vector_count_up_to(&map->routines, address, address);
    struct routine *routine = after ? &map->routines.items[after - 1] : NULL;
    return routine && address - routine->address < routine->size ? routine : NULL;
}

bool code_map_is_function(const struct code_map *map, const struct routine *routine)
{
    if (routine->frame && !routine->frame->is_entry)
        return false;
    if (routine->names)
        return !strstr(routine->names->name, ".cold") && !strstr(routine->names->name, ".__part.");
    // The cold part of a function with no frame looks the same, and its red zone and flags may be in use.
    return bitmap_has(&map->called, routine->address) ||
           (!bitmap_has(&map->branched, routine->address) &&
            (routine->address % FUNCTION_ALIGNMENT == 0 || !bitmap_has(&map->jumped, routine->address)));
}

bool code_map_reads_return_address(struct code_map *map, const struct routine *routine)
{
    if (!routine->frame)
        return false;
    frames_rows(routine->frame, &map->rows);
    vector_each (row, &map->rows) {
        uint32_t offset = row->offset - (uint32_t)sizeof(uint64_t);
        struct instruction instruction;
        for (uint64_t at = row->start, start = 0;
             (at = code_find_stack_load(map->code, at, row->end, row->base, offset)); at++)
            if (decode_around(map, routine, at, &start, &instruction) && start == at)
                return true;
    }
    return false;
}

bool code_map_short_jump(const struct code_map *map, uint64_t start, uint64_t end, uint64_t *source)
{
    struct reference found;
    for (uint64_t at = 0; code_find_short_jump(map->code, start, end, &at, &found);) {
        *source = found.source;
        if (is_real(map, code_map_routine(map, found.source), &found))
            return true;
    }
    return false;
}

bool code_map_falls_through(const struct code_map *map, const struct routine *routine)
{
    uint64_t start = 0, end = routine->address + routine->size;
    struct instruction last;
    // A call at the very end is to a function that never returns.
    return !decode_around(map, routine, end - 1, &start, &last) || start + last.length != end || last.flow == FLOW_ON ||
           last.flow == FLOW_BRANCH;
}

uint64_t code_map_plt_pointer(const struct code_map *map, uint64_t address)
{
    struct instruction instruction = {0};
    for (int i = 0; i < 3 && instruction.flow == FLOW_ON; i++, address += instruction.length)
        if (!code_decode(map->code, address, &instruction))
            return 0;
    return instruction.flow == FLOW_JUMP && instruction.is_indirect ? instruction.target : 0;
}
