#include "formats/perf/chains.h"

// A hypervisor's or a guest's addresses lie in none of the recorded maps.
static const struct address_space nowhere = {.version = UINT32_MAX};

void chain_reader_fini(struct chain_reader *reader)
{
    unwinder_destroy(reader->unwinder);
    vector_fini(&reader->unwound.callers);
    vector_fini(&reader->unwound.slots);
}

static uint32_t learn_places(struct chain_reader *reader, const struct address_space *space, uint64_t address)
{
    reader->has_missed = true;
    if (reader->recalls)
        return 0;
    uint32_t found = places_look_up(reader->places, space, address);
    *address_cache_entry(&reader->cache, space->version, address) =
        (struct address_entry){address, space->version, found};
    return found;
}

// Writes at most PLACE_COUNT_LIMIT places, and returns how many; none if nothing is mapped there.
static inline uint32_t put_places(struct chain_reader *reader, const struct address_space *space, uint64_t address,
                                  place_id *out)
{
    const struct address_entry *entry = address_cache_entry(&reader->cache, space->version, address);
    uint32_t found = LIKELY(address_entry_holds(entry, space->version, address)) ? entry->value
                                                                                 : learn_places(reader, space, address);
    uint32_t count = found & PLACE_COUNT_LIMIT, first = found >> PLACE_COUNT_BITS;
    *out = first;
    for (uint32_t i = 1; UNLIKELY(i < count); i++)
        out[i] = first + i;
    return count;
}

static inline bool add_places(struct chain_reader *reader, const struct address_space *space, uint64_t address,
                              place_vector *out)
{
    uint32_t count = put_places(reader, space, address, vector_reserve(out, PLACE_COUNT_LIMIT));
    out->count += count;
    return count;
}

static void add_unmapped(struct chain_reader *reader, uint64_t address, place_vector *out)
{
    reader->has_missed = true;
    vector_push(out, reader->recalls ? 0 : places_unmapped(reader->places, address));
}

static const struct address_space *space_of(const struct chain_reader *reader, const struct address_space *user,
                                            uint32_t mode)
{
    if (mode == PERF_RECORD_MISC_KERNEL)
        return reader->kernel;
    return mode == PERF_RECORD_MISC_USER || mode == PERF_RECORD_MISC_CPUMODE_UNKNOWN ? user : &nowhere;
}

void chain_read_place(struct chain_reader *reader, const struct address_space *user, const struct perf_sample *sample,
                      place_vector *out)
{
    if (!add_places(reader, space_of(reader, user, sample->mode), sample->ip, out))
        add_unmapped(reader, sample->ip, out);
}

void chain_read_branch_end(struct chain_reader *reader, const struct address_space *user, uint64_t address,
                           place_vector *out)
{
    size_t first = out->count;
    if (!add_places(reader, user, address, out) && !add_places(reader, reader->kernel, address, out))
        add_unmapped(reader, address, out);
    out->count = first + 1;
}

// A caller is looked up one byte before its return address, since after a call that never returns, that address
// belongs to the next function. Not so in the kernel, whose chains hold interrupted addresses with no mark.
static bool read_recorded(struct chain_reader *reader, const struct address_space *user,
                          const struct perf_sample *sample, place_vector *out)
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
        if (!repeats_place && UNLIKELY(!add_places(reader, space, address - back, out)))
            return false;
        back = next_back;
    }
    return true;
}

// The processor's own stack of calls, newest first.
static bool read_call_branches(struct chain_reader *reader, const struct address_space *user,
                               const struct perf_sample *sample, place_vector *out)
{
    if (sample->mode == PERF_RECORD_MISC_KERNEL && !add_places(reader, user, perf_sample_branch(sample, 0).to, out))
        return false;
    for (size_t i = 0; i < sample->branch_count; i++)
        if (!add_places(reader, user, perf_sample_branch(sample, i).from, out))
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
                         const struct perf_event_attr *attr, const struct perf_sample *sample, place_vector *out)
{
    struct unwind_state state;
    reader->walk_end = UNWIND_LOST;
    if (reader->unwinder)
        unwinder_recall(reader->unwinder, reader->recalls ? &reader->has_missed : NULL);
    bool has_user_part = reader->unwinder && perf_sample_unwind(reader->unwinder, reader->machine, user, attr, sample,
                                                                &state, &reader->unwound, &reader->walk_end);
    const address_vector *callers = &reader->unwound.callers;
    for (size_t i = sample->mode == PERF_RECORD_MISC_USER; has_user_part && i < callers->count; i++)
        if (!add_places(reader, user, callers->items[i] - (i != 0), out))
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
                const struct perf_sample *sample, place_vector *out)
{
    reader->walk_end = UNWIND_WHOLE;
    chain_read_place(reader, user, sample, out);
    bool has_call_branches = sample->branch_count && (attr->branch_sample_type & PERF_SAMPLE_BRANCH_CALL_STACK);
    bool has_stack = sample->registers && (attr->sample_type & PERF_SAMPLE_STACK_USER);
    if (LIKELY(!has_stack && !has_call_branches))
        return read_recorded(reader, user, sample, out);
    struct perf_sample inner = *sample;
    inner.chain_count = kernel_part(sample);
    // simpleperf may keep the copy of a stack that it has walked already.
    if (!has_call_branches && reader->has_call_sites && sample->chain_count > inner.chain_count + 2)
        return read_recorded(reader, user, sample, out);
    return read_recorded(reader, user, &inner, out) &&
           (has_call_branches ? read_call_branches(reader, user, sample, out)
                              : read_unwound(reader, user, attr, sample, out));
}
