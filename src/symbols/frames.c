// The formats are those of the Linux Standard Base, "Exception Frames", and the Itanium C++ ABI's exception tables.
#include "symbols/frames.h"

#include "arch/code.h"

#include <dwarf.h>

// Bytes of the file that know their own address.
struct placed {
    const uint8_t *bytes;
    uint64_t address;
};

struct common_entry {
    const uint8_t *start;
    uint8_t address_encoding, handlers_encoding;
    bool has_augmentation, is_entry;
};

static uint64_t read_encoded(struct cursor *in, uint8_t encoding, struct placed origin)
{
    if (encoding == DW_EH_PE_omit)
        return 0;
    static const uint8_t sizes[8] = {
        [DW_EH_PE_absptr] = 8, [DW_EH_PE_udata2] = 2, [DW_EH_PE_udata4] = 4, [DW_EH_PE_udata8] = 8};
    const uint8_t *start = in->at;
    unsigned size = sizes[encoding & 7];
    uint64_t value = size ? cursor_unsigned(in, size) : cursor_varint(in);
    unsigned bits = size ? size * 8 : (unsigned)(in->at - start) * 7;
    if ((encoding & DW_EH_PE_signed) && bits && bits < 64)
        value = (uint64_t)sign_extend(value, bits);
    bool is_relative = value && (encoding & 0x70) == DW_EH_PE_pcrel;
    return is_relative ? value + origin.address + (uint64_t)(start - origin.bytes) : value;
}

static struct common_entry read_common_entry(struct cursor in, struct placed origin)
{
    struct common_entry entry = {.start = in.at, .handlers_encoding = DW_EH_PE_omit};
    in = cursor_take(&in, cursor_u32(&in));
    cursor_take(&in, 5); // the id and the version
    const char *augmentation = cursor_string(&in);
    for (int i = 0; i < 3; i++) // two factors and the return address column
        cursor_varint(&in);
    entry.has_augmentation = *augmentation == 'z';
    struct cursor data = entry.has_augmentation ? cursor_sized(&in) : cursor_over(NULL, 0);
    for (const char *letter = augmentation; *letter; letter++) {
        if (*letter == 'R')
            entry.address_encoding = cursor_u8(&data);
        else if (*letter == 'L')
            entry.handlers_encoding = cursor_u8(&data);
        else if (*letter == 'P')
            read_encoded(&data, cursor_u8(&data), origin);
    }
    entry.is_entry = !in.failed && !strchr(augmentation, 'S') && code_is_entry_frame(in.at, cursor_left(&in));
    return entry;
}

// Whether any rule takes effect before the first instruction has run.
static bool changes_at_start(struct cursor rules)
{
    uint8_t operation = DW_CFA_nop;
    while (cursor_left(&rules) && (operation == DW_CFA_nop || operation == DW_CFA_advance_loc))
        operation = cursor_u8(&rules);
    return operation > DW_CFA_advance_loc4 && (operation & 0xc0) != DW_CFA_advance_loc;
}

static struct frame_range read_description(struct cursor in, const struct common_entry *common, struct placed origin)
{
    struct frame_range range = {.start = read_encoded(&in, common->address_encoding, origin)};
    range.size = read_encoded(&in, common->address_encoding & 0x0f, origin);
    if (common->has_augmentation) {
        struct cursor data = cursor_sized(&in);
        range.handlers = read_encoded(&data, common->handlers_encoding, origin);
    }
    range.rules = in;
    range.is_entry = common->is_entry && !in.failed && !changes_at_start(in);
    return range;
}

uint64_t frames_index(const struct elf_file *file, uint32_t *count)
{
    static const uint8_t usual[] = {1, DW_EH_PE_pcrel | DW_EH_PE_sdata4, DW_EH_PE_udata4,
                                    DW_EH_PE_datarel | DW_EH_PE_sdata4};
    const GElf_Phdr *segment = elf_file_segment(file, PT_GNU_EH_FRAME);
    struct cursor in = segment ? elf_file_at(file, segment->p_vaddr) : cursor_over(NULL, 0);
    uint8_t head[8];
    *count = 0;
    if (!segment || !cursor_read(&in, head, sizeof(head)) || memcmp(head, usual, sizeof(usual)) != 0)
        return 0;
    uint32_t rows = cursor_u32(&in);
    if (rows > cursor_left(&in) / 8)
        return 0;
    *count = rows;
    return segment->p_vaddr;
}

void frames_read(const struct elf_file *file, frame_range_vector *out)
{
    uint32_t count = 0;
    uint64_t index = frames_index(file, &count);
    struct cursor rows = elf_file_at(file, index + 12);
    struct common_entry common = {0};
    for (uint32_t i = 0; i < count; i++) {
        uint64_t address = index + (uint64_t)sign_extend(cursor_u64(&rows) >> 32, 32);
        struct cursor in = elf_file_at(file, address);
        struct placed origin = {in.at, address};
        in = cursor_take(&in, cursor_u32(&in));
        struct cursor common_bytes = elf_file_at(file, address + 4 - (uint64_t)sign_extend(cursor_u32(&in), 32));
        if (common_bytes.at != common.start)
            common = read_common_entry(common_bytes, origin);
        struct frame_range range = read_description(in, &common, origin);
        if (range.size && (!out->count || range.start > vector_last(out)->start))
            vector_push(out, range);
    }
}

void frames_landing_pads(const struct elf_file *file, const struct frame_range *range, address_vector *out)
{
    struct cursor in = elf_file_at(file, range->handlers);
    struct placed origin = {in.at, range->handlers};
    uint64_t base = read_encoded(&in, cursor_u8(&in), origin);
    if (cursor_u8(&in) != DW_EH_PE_omit)
        cursor_varint(&in); // where the types are
    uint8_t encoding = cursor_u8(&in);
    for (struct cursor sites = cursor_sized(&in); cursor_left(&sites); cursor_varint(&sites)) {
        read_encoded(&sites, encoding, origin);
        read_encoded(&sites, encoding, origin);
        uint64_t pad = read_encoded(&sites, encoding, origin);
        if (pad)
            vector_push(out, (base ? base : range->start) + pad);
    }
}

// Skips the operands of a rule that says where a register is.
static void skip_operands(struct cursor *rules, uint8_t operation)
{
    static const char *const shapes[] = {
        [DW_CFA_offset_extended] = "nn",  [DW_CFA_restore_extended] = "n",    [DW_CFA_undefined] = "n",
        [DW_CFA_same_value] = "n",        [DW_CFA_register] = "nn",           [DW_CFA_def_cfa_expression] = "b",
        [DW_CFA_expression] = "nb",       [DW_CFA_offset_extended_sf] = "nn", [DW_CFA_def_cfa_sf] = "nn",
        [DW_CFA_def_cfa_offset_sf] = "n", [DW_CFA_val_offset] = "nn",         [DW_CFA_val_offset_sf] = "nn",
        [DW_CFA_val_expression] = "nb",   [DW_CFA_GNU_args_size] = "n"};
    const char *shape = (operation & 0xc0) == DW_CFA_offset ? "n"
                        : operation < COUNT_OF(shapes)      ? shapes[operation]
                                                            : "";
    for (; shape && *shape; shape++) {
        uint64_t number = cursor_varint(rules);
        cursor_take(rules, *shape == 'b' ? number : 0);
    }
}

static uint64_t read_advance(struct cursor *rules, uint8_t operation)
{
    if (operation >= DW_CFA_advance_loc1 && operation <= DW_CFA_advance_loc4)
        return cursor_unsigned(rules, 1U << (operation - DW_CFA_advance_loc1));
    return (operation & 0xc0) == DW_CFA_advance_loc ? operation & 0x3f : 0;
}

void frames_rows(const struct frame_range *range, frame_row_vector *out)
{
    struct frame_row row = {.start = range->start, .base = DWARF_STACK_POINTER, .offset = sizeof(uint64_t)},
                     saved = row;
    out->count = 0;
    for (struct cursor rules = range->rules; cursor_left(&rules);) {
        uint8_t operation = cursor_u8(&rules);
        row.end = row.start + read_advance(&rules, operation);
        if (row.end > row.start)
            row.start = vector_push(out, row)->end;
        if (operation == DW_CFA_def_cfa || operation == DW_CFA_def_cfa_register)
            row.base = (uint32_t)cursor_varint(&rules);
        if (operation == DW_CFA_def_cfa || operation == DW_CFA_def_cfa_offset)
            row.offset = (uint32_t)cursor_varint(&rules);
        if (operation == DW_CFA_def_cfa_expression)
            row.base = UINT32_MAX;
        if (operation == DW_CFA_remember_state)
            saved = row;
        if (operation == DW_CFA_restore_state)
            row = (struct frame_row){row.start, row.end, saved.base, saved.offset};
        skip_operands(&rules, operation);
    }
    row.end = range->start + range->size;
    vector_push(out, row);
}
