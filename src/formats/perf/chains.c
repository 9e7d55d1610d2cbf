#include "formats/perf/chains.h"

// A hypervisor's or a guest's addresses lie in none of the recorded maps.
static const struct address_space nowhere = {.version = UINT32_MAX};

static const struct address_space *space_of(const struct chain_reader *reader, const struct address_space *user,
                                            uint32_t mode)
{
    if (mode == PERF_RECORD_MISC_KERNEL)
        return reader->kernel;
    return mode == PERF_RECORD_MISC_USER || mode == PERF_RECORD_MISC_CPUMODE_UNKNOWN ? user : &nowhere;
}

void chain_read_place(struct chain_reader *reader, const struct address_space *user, const struct perf_sample *sample,
                      struct sample_stream *stream)
{
    if (!places_add(reader->places, space_of(reader, user, sample->mode), sample->ip, stream))
        places_add_unmapped(reader->places, sample->ip, stream);
}

void chain_read_branch_end(struct chain_reader *reader, const struct address_space *user, uint64_t address,
                           struct sample_stream *stream)
{
    size_t first = stream->frames.count;
    if (!places_add(reader->places, user, address, stream) &&
        !places_add(reader->places, reader->kernel, address, stream))
        places_add_unmapped(reader->places, address, stream);
    stream->frames.count = first + 1;
}

// A caller is looked up one byte before its return address, since after a call that never returns, that address
// belongs to the next function. Not so in the kernel, whose chains hold interrupted addresses with no mark.
static bool read_recorded(struct chain_reader *reader, const struct address_space *user,
                          const struct perf_sample *sample, struct sample_stream *stream)
{
    const struct address_space *space = space_of(reader, user, sample->mode);
    uint64_t user_step = !reader->has_call_sites, back = space == user ? user_step : 0, next_back = back;
    bool is_first = true;
    for (size_t i = 0; i < sample->chain_count; i++) {
        uint64_t address = perf_word(sample->chain, i);
        if (UNLIKELY(address >= (uint64_t)PERF_CONTEXT_MAX)) {
            const struct address_space *next = address == (uint64_t)PERF_CONTEXT_KERNEL ? reader->kernel
                                               : address == (uint64_t)PERF_CONTEXT_USER ? user
                                                                                        : &nowhere;
            next_back = next == user ? user_step : 0;
            back = next == space ? next_back : 0;
            space = next;
            continue;
        }
        bool repeats_place = is_first && address == sample->ip;
        is_first = false;
        if (!repeats_place && UNLIKELY(!places_add(reader->places, space, address - back, stream)))
            return false;
        back = next_back;
    }
    return true;
}

// The processor's own stack of calls, newest first.
static bool read_call_branches(struct chain_reader *reader, const struct address_space *user,
                               const struct perf_sample *sample, struct sample_stream *stream)
{
    if (sample->mode == PERF_RECORD_MISC_KERNEL &&
        !places_add(reader->places, user, perf_sample_branch(sample, 0).to, stream))
        return false;
    for (size_t i = 0; i < sample->branch_count; i++)
        if (!places_add(reader->places, user, perf_sample_branch(sample, i).from, stream))
            return false;
    return true;
}

bool perf_sample_unwind(struct unwinder *unwinder, enum unwind_machine machine, const struct address_space *space,
                        const struct perf_event_attr *attr, const struct perf_sample *sample,
                        struct unwind_state *state, struct unwind_result *out, enum unwind_end *end)
{
    enum { LINE = 64, USUAL_DEPTH = 2048 };
    for (size_t at = 0; at < MIN(sample->stack_size, USUAL_DEPTH); at += LINE)
        __builtin_prefetch(sample->stack + at);
    out->callers.count = out->slots.count = 0;
    uint64_t top =
        sample->registers ? unwind_state_from_perf(machine, attr->sample_regs_user, sample->registers, state) : 0;
    if (!top)
        return false;
    vector_push(&out->callers, state->pc);
    vector_push(&out->slots, 0);
    *end = UNWIND_LOST;
    if (sample->register_abi == PERF_SAMPLE_REGS_ABI_64)
        *end = unwind(unwinder, space, &(struct stack_copy){top, sample->stack, sample->stack_size}, state, out);
    return true;
}

static bool read_unwound(struct chain_reader *reader, const struct address_space *user,
                         const struct perf_event_attr *attr, const struct perf_sample *sample,
                         struct sample_stream *stream)
{
    struct unwind_state state;
    enum unwind_end end = UNWIND_LOST;
    bool has_user_part = reader->unwinder && perf_sample_unwind(reader->unwinder, reader->machine, user, attr, sample,
                                                                &state, &reader->unwound, &end);
    reader->stack_ends[end]++;
    const address_vector *callers = &reader->unwound.callers;
    for (size_t i = sample->mode == PERF_RECORD_MISC_USER; has_user_part && i < callers->count; i++)
        if (!places_add(reader->places, user, callers->items[i] - (i != 0), stream))
            return false;
    return true;
}

// How much of the recorded chain comes before its user part.
static uint32_t kernel_part(const struct perf_sample *sample)
{
    uint32_t count = 0;
    while (count < sample->chain_count && perf_word(sample->chain, count) != (uint64_t)PERF_CONTEXT_USER)
        count++;
    return sample->mode == PERF_RECORD_MISC_USER ? 0 : count;
}

bool chain_read(struct chain_reader *reader, const struct address_space *user, const struct perf_event_attr *attr,
                const struct perf_sample *sample, struct sample_stream *stream)
{
    chain_read_place(reader, user, sample, stream);
    bool has_call_branches = sample->branch_count && (attr->branch_sample_type & PERF_SAMPLE_BRANCH_CALL_STACK);
    bool has_stack = sample->registers && (attr->sample_type & PERF_SAMPLE_STACK_USER);
    if (LIKELY(!has_stack && !has_call_branches))
        return read_recorded(reader, user, sample, stream);
    struct perf_sample inner = *sample;
    inner.chain_count = kernel_part(sample);
    // simpleperf may keep the copy of a stack that it has walked already.
    if (!has_call_branches && reader->has_call_sites && sample->chain_count > inner.chain_count + 2)
        return read_recorded(reader, user, sample, stream);
    return read_recorded(reader, user, &inner, stream) &&
           (has_call_branches ? read_call_branches(reader, user, sample, stream)
                              : read_unwound(reader, user, attr, sample, stream));
}
