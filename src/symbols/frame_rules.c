#include "symbols/frame_rules.h"

#include <dwarf.h>
#include <xxhash.h>

static bool read_register_base(const Dwarf_Op *operation, struct value_rule *out, int64_t *offset)
{
    bool is_extended = operation->atom == DW_OP_bregx;
    if (!is_extended && (operation->atom < DW_OP_breg0 || operation->atom > DW_OP_breg31))
        return false;
    uint64_t number = is_extended ? operation->number : (uint64_t)(operation->atom - DW_OP_breg0);
    *offset = (int64_t)(is_extended ? operation->number2 : operation->number);
    out->base = (uint8_t)number;
    return number < UNWIND_REGISTER_COUNT;
}

// libdw gives every rule as an expression, but nearly all are a base and an offset.
static struct value_rule compile(struct frame_rules *rules, const Dwarf_Op *operations, size_t count, bool is_stored)
{
    if (is_stored && operations[count - 1].atom == DW_OP_stack_value) {
        is_stored = false;
        count--;
    }
    struct value_rule rule = {.base = BASE_FRAME, .is_stored = is_stored};
    if (count == 1 && operations->atom == DW_OP_regx && operations->number < UNWIND_REGISTER_COUNT)
        return (struct value_rule){.base = (uint8_t)operations->number};
    size_t own = count && operations->atom == DW_OP_call_frame_cfa;
    int64_t offset = 0;
    bool is_simple = own && count == 1;
    if (own && count == 2 && operations[1].atom == DW_OP_plus_uconst) {
        offset = (int64_t)operations[1].number;
        is_simple = true;
    } else if (count == own + 1) {
        is_simple = read_register_base(&operations[own], &rule, &offset);
    }
    rule.offset = (int32_t)offset;
    if (is_simple && rule.offset == offset)
        return rule;
    rule.base = BASE_EXPRESSION;
    rule.offset = (int32_t)rules->operations.count;
    rule.length = count <= UINT8_MAX ? (uint8_t)count : 0;
    vector_append(&rules->operations, operations, rule.length);
    return rule;
}

static bool is_plain(const struct value_rule *rule)
{
    return rule->base == BASE_FRAME && rule->is_stored;
}

static void compile_saved(struct frame_rules *rules, Dwarf_Frame *frame, uint32_t mask, struct frame_rule *rule)
{
    rule->first_saved = (uint32_t)rules->saved.count;
    for (; mask; mask &= mask - 1) {
        Dwarf_Op room[3], *operations = NULL;
        size_t count = 0;
        if (dwarf_frame_register(frame, __builtin_ctz(mask), room, &operations, &count) != 0 || !count)
            continue;
        struct value_rule *saved = vector_push(&rules->saved, compile(rules, operations, count, true));
        saved->target = (uint8_t)__builtin_ctz(mask);
        rule->saved_count++;
        if (rule->kind == FRAME_PLAIN && !is_plain(saved))
            rule->kind = FRAME_MIXED;
    }
}

static struct frame_rule compile_frame(struct frame_rules *rules, Dwarf_Frame *frame, uint32_t saved_mask)
{
    bool is_signal = false;
    int column = dwarf_frame_info(frame, NULL, NULL, &is_signal);
    Dwarf_Op room[3], *operations = NULL;
    size_t count = 0;
    if (column < 0 || dwarf_frame_cfa(frame, &operations, &count) != 0 || !count)
        return (struct frame_rule){.kind = FRAME_UNDESCRIBED};
    struct frame_rule rule = {.frame = compile(rules, operations, count, false)};
    if (dwarf_frame_register(frame, column, room, &operations, &count) != 0 ||
        (!count && column >= UNWIND_REGISTER_COUNT))
        return (struct frame_rule){.kind = FRAME_UNDESCRIBED};
    if (!count && operations) // undefined; with neither, it is still in its register
        return (struct frame_rule){.kind = FRAME_OUTERMOST};
    rule.caller = count ? compile(rules, operations, count, true) : (struct value_rule){.base = (uint8_t)column};
    rule.kind = is_signal                                                           ? FRAME_SIGNAL
                : is_plain(&rule.caller) && rule.frame.base < UNWIND_REGISTER_COUNT ? FRAME_PLAIN
                                                                                    : FRAME_MIXED;
    compile_saved(rules, frame, is_signal ? UINT32_MAX : saved_mask, &rule);
    return rule;
}

static Dwarf_Frame *find_frame(struct frame_source *source, struct binary *binary, uint64_t address)
{
    Dwarf_Frame *frame = NULL;
    if (!source->is_open)
        source->exceptions = dwarf_getcfi_elf(binary->file->elf);
    source->is_open = true;
    if (source->exceptions && dwarf_cfi_addrframe(source->exceptions, address, &frame) == 0)
        return frame;
    if (!source->has_sought_debug)
        source->debug = binary_debug_frames(binary);
    source->has_sought_debug = true;
    return source->debug && dwarf_cfi_addrframe(source->debug, address, &frame) == 0 ? frame : NULL;
}

uint32_t frame_rules_add(struct frame_rules *rules, enum frame_kind kind)
{
    vector_push(&rules->list, (struct frame_rule){.kind = (uint8_t)kind});
    return (uint32_t)rules->list.count - 1;
}

// Most addresses have one of a few rules, which stay in the processor's cache if each stands once. The rule's saved
// registers are the last in their list.
static uint32_t share_rule(struct frame_rules *rules, struct frame_rule rule)
{
    const struct value_rule *saved = vector_reserve(&rules->saved, 0) - rule.saved_count;
    size_t size = rule.saved_count * sizeof(*saved);
    struct value_rule head[] = {rule.frame, rule.caller, {.target = rule.kind, .base = rule.saved_count}};
    uint64_t *known = map_put(&rules->by_content, XXH3_64bits_withSeed(saved, size, XXH3_64bits(head, sizeof(head))));
    const struct frame_rule *other = *known ? &rules->list.items[*known - 1] : NULL;
    if (other && other->kind == rule.kind && other->saved_count == rule.saved_count &&
        memcmp(other, head, 2 * sizeof(*head)) == 0 &&
        memcmp(rules->saved.items + other->first_saved, saved, size) == 0) {
        rules->saved.count -= rule.saved_count;
    } else {
        vector_push(&rules->list, rule);
        *known = rules->list.count;
    }
    return (uint32_t)*known - 1;
}

uint32_t frame_rules_find(struct frame_rules *rules, struct dso *dso, uint64_t address, uint32_t saved_mask)
{
    vector_extend(&rules->sources, dso->id + 1);
    struct frame_source *source = &rules->sources.items[dso->id];
    uint64_t *known = map_put(&source->rules, address);
    if (!*known) {
        SCOPED(memory) Dwarf_Frame *frame = find_frame(source, dso->binary, address);
        *known = 1 + share_rule(rules, frame ? compile_frame(rules, frame, saved_mask)
                                             : (struct frame_rule){.kind = FRAME_UNDESCRIBED});
    }
    return (uint32_t)*known - 1;
}

void frame_rules_fini(struct frame_rules *rules)
{
    vector_each (source, &rules->sources) {
        dwarf_cfi_end(source->exceptions);
        map_fini(&source->rules);
    }
    vector_fini(&rules->sources);
    map_fini(&rules->by_content);
    vector_fini(&rules->list);
    vector_fini(&rules->saved);
    vector_fini(&rules->operations);
}
