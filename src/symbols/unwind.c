#include "symbols/unwind.h"

#include "symbols/frame_rules.h"

#include <dwarf.h>

enum { WORD = sizeof(uint64_t), NO_REGISTER = -1, PERF_REGISTER_COUNT = 33, X86_64_PC = 16, ARM64_LINK = 30 };

// The psABI of each machine gives DWARF's numbers, and the kernel's asm/perf_regs.h the others.
static const struct machine {
    uint16_t elf_machine;
    uint8_t stack_pointer, frame_pointer, perf_pc;
    uint32_t saved_mask;   // what a call leaves alone
    uint64_t address_mask; // arm64 keeps a signature in the top bits of a return address
    uint64_t perf_mask;
} machines[] = {
    [UNWIND_X86_64] = {EM_X86_64, 7, 6, 8, 0xf048, UINT64_MAX, 0xff01ff},
    [UNWIND_ARM64] = {EM_AARCH64, 31, 29, 32, 0x3ff80000, (1UL << 48) - 1, (1UL << 33) - 1},
};

struct unwinder {
    struct dsos *dsos;
    const struct machine *machine;
    struct frame_rules rules;
    uint32_t undescribed, unknown; // rules
    bool *has_missed;
    struct address_cache cache;
};

// One step from a frame to its caller.
struct step {
    const struct unwinder *unwinder;
    const struct stack_copy *stack;
    const struct unwind_state *state;
    uint64_t frame, slot, caller;
    bool has_failed, is_beyond; // the latter: it needed more of the stack
};

struct unwinder *unwinder_create(struct dsos *dsos, enum unwind_machine machine)
{
    struct unwinder *unwinder = NEW(struct unwinder);
    unwinder->dsos = dsos;
    unwinder->machine = &machines[machine];
    unwinder->undescribed = frame_rules_add(&unwinder->rules, FRAME_UNDESCRIBED);
    unwinder->unknown = frame_rules_add(&unwinder->rules, FRAME_UNKNOWN);
    return unwinder;
}

void unwinder_destroy(struct unwinder *unwinder)
{
    if (unwinder)
        frame_rules_fini(&unwinder->rules);
    free(unwinder);
}

void unwinder_recall(struct unwinder *unwinder, bool *has_missed)
{
    unwinder->has_missed = has_missed;
}

// Whether what is not in the cache must be done without.
static bool misses(const struct unwinder *unwinder)
{
    if (unwinder->has_missed)
        *unwinder->has_missed = true;
    return unwinder->has_missed;
}

uint64_t unwind_perf_registers(enum unwind_machine machine)
{
    return machines[machine].perf_mask;
}

uint64_t unwind_state_from_perf(enum unwind_machine machine, uint64_t mask, const uint8_t *words,
                                struct unwind_state *out)
{
    static const uint8_t x86_64_numbers[] = {0, 3, 2, 1, 4, 5, 6, 7};
    *out = (struct unwind_state){.was_interrupted = true};
    for (uint64_t rest = mask; rest; rest &= rest - 1, words += WORD) {
        unsigned number = (unsigned)__builtin_ctzll(rest);
        if (number == machines[machine].perf_pc)
            memcpy(&out->pc, words, WORD);
        else if (number < PERF_REGISTER_COUNT && (machines[machine].perf_mask >> number & 1))
            memcpy(&out->registers[machine == UNWIND_ARM64 ? number
                                   : number < 8            ? x86_64_numbers[number]
                                                           : number - 8],
                   words, WORD);
    }
    return out->pc ? out->registers[machines[machine].stack_pointer] : 0;
}

uint64_t unwind_stack_pointer(const struct unwinder *unwinder, const struct unwind_state *state)
{
    return state->registers[unwinder->machine->stack_pointer];
}

static uint32_t look_up_rule(struct unwinder *unwinder, const struct address_space *space, uint64_t address)
{
    const struct mapping *mapping = address_space_find(space, address);
    uint64_t in_file = 0;
    if (mapping && mapping->dso->kind == DSO_JIT)
        return unwinder->undescribed;
    if (!mapping || !dsos_elf_address(unwinder->dsos, mapping, address, &in_file) ||
        mapping->dso->binary->file->header.e_machine != unwinder->machine->elf_machine)
        return unwinder->unknown;
    return frame_rules_find(&unwinder->rules, mapping->dso, in_file, unwinder->machine->saved_mask);
}

static inline const struct frame_rule *rule_at(struct unwinder *unwinder, const struct address_space *space,
                                               uint64_t address)
{
    struct address_entry *entry = address_cache_entry(&unwinder->cache, space->version, address);
    if (UNLIKELY(!address_entry_holds(entry, space->version, address))) {
        if (misses(unwinder))
            return &unwinder->rules.list.items[unwinder->unknown];
        *entry = (struct address_entry){address, space->version, look_up_rule(unwinder, space, address)};
    }
    return &unwinder->rules.list.items[entry->value];
}

static inline uint64_t load(struct step *step, uint64_t address)
{
    enum { STACK_LIMIT = 1 << 30 };
    uint64_t word = 0;
    if (UNLIKELY(!stack_copy_read(step->stack, address, &word))) {
        step->is_beyond = !step->has_failed && address - step->stack->start < STACK_LIMIT;
        step->has_failed = true;
    }
    return word;
}

static uint64_t register_value(struct step *step, uint64_t number)
{
    if (number == X86_64_PC && step->unwinder->machine->elf_machine == EM_X86_64)
        return step->state->pc;
    step->has_failed |= number >= UNWIND_REGISTER_COUNT;
    return step->state->registers[number % UNWIND_REGISTER_COUNT];
}

static bool combine(uint8_t atom, uint64_t *left, uint64_t right)
{
    switch (atom) {
    case DW_OP_plus:
        return *left += right, true;
    case DW_OP_minus:
        return *left -= right, true;
    case DW_OP_mul:
        return *left *= right, true;
    case DW_OP_and:
        return *left &= right, true;
    case DW_OP_or:
        return *left |= right, true;
    case DW_OP_shl:
        return *left <<= right & 63, true;
    case DW_OP_shr:
        return *left >>= right & 63, true;
    case DW_OP_ge:
        return *left = (int64_t)*left >= (int64_t)right, true;
    case DW_OP_drop:
        return true;
    default:
        return false;
    }
}

// The operations that compilers, linkers and hand-written cryptography put in call-frame information.
static uint64_t evaluate(struct step *step, const struct value_rule *rule)
{
    uint64_t values[UINT8_MAX + 1] = {0}, *top = values;
    for (size_t i = 0; i < rule->length; i++) {
        const Dwarf_Op *operation = &step->unwinder->rules.operations.items[rule->offset + i];
        uint8_t atom = operation->atom;
        if (atom >= DW_OP_lit0 && atom <= DW_OP_lit31)
            *++top = atom - DW_OP_lit0;
        else if (atom >= DW_OP_const1u && atom <= DW_OP_consts)
            *++top = operation->number;
        else if (atom >= DW_OP_breg0 && atom <= DW_OP_breg31)
            *++top = register_value(step, atom - DW_OP_breg0) + operation->number;
        else if (atom == DW_OP_bregx)
            *++top = register_value(step, operation->number) + operation->number2;
        else if (atom == DW_OP_call_frame_cfa)
            *++top = step->frame;
        else if (atom == DW_OP_plus_uconst)
            *top += operation->number;
        else if (atom == DW_OP_deref)
            *top = load(step, *top);
        else if (top > values && combine(atom, top - 1, *top))
            top--;
        else
            step->has_failed = true;
    }
    step->has_failed |= top == values;
    return *top;
}

// The value, or where it is stored.
static uint64_t locate(struct step *step, const struct value_rule *rule)
{
    if (rule->base == BASE_EXPRESSION)
        return evaluate(step, rule);
    return (rule->base == BASE_FRAME ? step->frame : register_value(step, rule->base)) + (uint64_t)rule->offset;
}

// A register whose slot lies below the stack pointer has been restored already, by an epilogue: it keeps its value.
static inline void step_plainly(struct step *step, const struct frame_rule *rule, struct unwind_state *state)
{
    step->frame = state->registers[rule->frame.base] + (uint64_t)rule->frame.offset;
    step->slot = step->frame + (uint64_t)rule->caller.offset;
    step->caller = load(step, step->slot);
    for (size_t i = 0; !step->has_failed && i < rule->saved_count; i++) {
        const struct value_rule *saved = &step->unwinder->rules.saved.items[rule->first_saved + i];
        stack_copy_read(step->stack, step->frame + (uint64_t)saved->offset, &state->registers[saved->target]);
    }
}

static void step_by_rule(struct step *step, const struct frame_rule *rule, struct unwind_state *state)
{
    step->frame = locate(step, &rule->frame);
    uint64_t place = locate(step, &rule->caller);
    step->slot = rule->caller.is_stored ? place : 0;
    step->caller = rule->caller.is_stored ? load(step, place) : place;
    // Only a function that has made no call can still have its return address in the link register.
    step->has_failed |= rule->caller.base == ARM64_LINK && !state->was_interrupted;
    if (step->has_failed)
        return;
    struct unwind_state next = *state;
    for (size_t i = 0; i < rule->saved_count; i++) {
        const struct value_rule *saved = &step->unwinder->rules.saved.items[rule->first_saved + i];
        struct step trial = *step;
        uint64_t value = locate(&trial, saved);
        if (!trial.has_failed && saved->is_stored)
            stack_copy_read(step->stack, value, &next.registers[saved->target]);
        else if (!trial.has_failed)
            next.registers[saved->target] = value;
    }
    *state = next;
}

static struct cursor code_at(struct unwinder *unwinder, const struct address_space *space, uint64_t address)
{
    const struct mapping *mapping = address_space_find(space, address);
    uint64_t in_file = 0;
    if (!mapping || !dsos_elf_address(unwinder->dsos, mapping, address, &in_file))
        return cursor_over(NULL, 0);
    return elf_file_at(mapping->dso->binary->file, in_file);
}

static bool follows_x86_64_call(struct unwinder *unwinder, const struct address_space *space, uint64_t address)
{
    uint8_t code[6];
    struct cursor in = code_at(unwinder, space, address - sizeof(code));
    return cursor_read(&in, code, sizeof(code)) &&
           (code[1] == 0xe8 || (code[0] == 0xff && code[1] == 0x15) || (code[4] == 0xff && code[5] >> 3 == 0x1a));
}

// Stubs, and the system call in clone(), have neither a description nor a frame.
static bool step_out_of_stub(struct unwinder *unwinder, struct step *step, const struct address_space *space)
{
    const struct unwind_state *state = step->state;
    const struct mapping *mapping = address_space_find(space, state->pc);
    uint64_t top = state->registers[unwinder->machine->stack_pointer], into = 0;
    if (!state->was_interrupted || !mapping || mapping->dso->kind != DSO_ELF)
        return false;
    if (unwinder->machine->elf_machine == EM_X86_64) {
        step->slot = top;
        step->frame = top + WORD;
        return stack_copy_read(step->stack, top, &step->caller) && follows_x86_64_call(unwinder, space, step->caller);
    }
    const struct symbol *symbol = dsos_symbol(unwinder->dsos, mapping, state->pc, &into);
    step->frame = top;
    step->caller = state->registers[ARM64_LINK];
    return symbol && strstr(symbol->name, "@plt");
}

static void step_by_frame_pointer(struct step *step, const struct address_space *space, struct unwind_state *state)
{
    const struct machine *machine = step->unwinder->machine;
    uint64_t record = state->registers[machine->frame_pointer];
    step->caller = 0;
    if (!record) // as the ABI marks the outermost frame
        return;
    step->has_failed = record < state->registers[machine->stack_pointer] || record % WORD;
    step->slot = record + WORD;
    step->frame = step->slot + WORD;
    step->caller = load(step, step->slot);
    step->has_failed |= !address_space_find(space, step->caller & machine->address_mask);
    if (!step->has_failed)
        state->registers[machine->frame_pointer] = load(step, record);
}

enum unwind_end unwind(struct unwinder *unwinder, const struct address_space *space, const struct stack_copy *stack,
                       struct unwind_state *state, struct unwind_result *out)
{
    const struct machine *machine = unwinder->machine;
    uint64_t *top = &state->registers[machine->stack_pointer];
    while (out->callers.count < UNWIND_DEPTH_LIMIT) {
        // After a call that never returns, the return address belongs to the next function.
        const struct frame_rule *rule = rule_at(unwinder, space, state->pc - !state->was_interrupted);
        struct step step = {.unwinder = unwinder, .stack = stack, .state = state};
        uint64_t old_top = *top;
        bool is_signal = rule->kind == FRAME_SIGNAL;
        if (LIKELY(rule->kind == FRAME_PLAIN))
            step_plainly(&step, rule, state);
        else if (rule->kind == FRAME_OUTERMOST || rule->kind == FRAME_UNKNOWN)
            return rule->kind == FRAME_OUTERMOST ? UNWIND_WHOLE : UNWIND_LOST;
        else if (rule->kind != FRAME_UNDESCRIBED)
            step_by_rule(&step, rule, state);
        else if (misses(unwinder))
            return UNWIND_LOST;
        else if (!step_out_of_stub(unwinder, &step, space))
            step_by_frame_pointer(&step, space, state);
        if (UNLIKELY(step.has_failed))
            return step.is_beyond ? UNWIND_CUT : UNWIND_LOST;
        if (UNLIKELY(!(step.caller & machine->address_mask)))
            return UNWIND_WHOLE;
        // A handler may run on a stack of its own. Otherwise a caller's frame lies higher.
        if (UNLIKELY(!is_signal && step.frame + state->was_interrupted <= old_top))
            return UNWIND_LOST;
        // No call precedes the code that returns from a signal: the kernel made up that return address.
        if (UNLIKELY(is_signal && !state->was_interrupted && out->callers.count))
            *vector_last(&out->callers) = state->pc + 1;
        *top = step.frame;
        state->pc = step.caller & machine->address_mask;
        state->was_interrupted = is_signal;
        vector_push(&out->callers, state->pc + is_signal);
        vector_push(&out->slots, step.slot);
    }
    return UNWIND_DEEP;
}
