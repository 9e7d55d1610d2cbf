#include "sample/burst/branch_sampler.h"

#include "base/clock.h"

enum { SHORTEST_PERIOD = 50000, KIND_SHIFT = 20 };

struct caller {
    uint64_t return_address;
    uint64_t slot; // where that lies on the stack; zero if unknown
};

struct branch_sampler {
    const struct sampler_options *options;
    struct rings *rings;
    struct sample_sink *sink;
    struct follower *follower;
    struct unwind_result unwound;
    VECTOR(struct caller) callers;       // outermost first
    VECTOR(struct perf_branch) branches; // oldest first
    address_vector chain;
};

// By branch_kind: how perf names it, and the filters that let it through.
static const struct {
    uint64_t type, filters;
} kinds[] = {
    [BRANCH_CONDITIONAL] = {PERF_BR_COND, PERF_SAMPLE_BRANCH_COND},
    [BRANCH_JUMP] = {PERF_BR_UNCOND, 0},
    [BRANCH_INDIRECT_JUMP] = {PERF_BR_IND, PERF_SAMPLE_BRANCH_IND_JUMP},
    [BRANCH_CALL] = {PERF_BR_CALL, PERF_SAMPLE_BRANCH_ANY_CALL | PERF_SAMPLE_BRANCH_CALL},
    [BRANCH_INDIRECT_CALL] = {PERF_BR_IND_CALL, PERF_SAMPLE_BRANCH_ANY_CALL | PERF_SAMPLE_BRANCH_IND_CALL},
    [BRANCH_RETURN] = {PERF_BR_RET, PERF_SAMPLE_BRANCH_ANY_RETURN},
};

static uint64_t period_of(const struct sampler_options *options)
{
    return options->period ? options->period : SECOND / (options->frequency ? options->frequency : USUAL_BURST_RATE);
}

struct error *branch_sampler_check(const struct sampler_options *options)
{
    if (options->all || options->events.count || (options->branch_type & PERF_SAMPLE_BRANCH_KERNEL))
        return error_new("without hardware that records branches, they cannot be sampled %s",
                         options->all            ? "on the whole machine"
                         : options->events.count ? "at events; leave -e out"
                                                 : "in the kernel");
    if (period_of(options) < SHORTEST_PERIOD)
        return error_new("branches can be followed at most %d times a second", SECOND / SHORTEST_PERIOD);
    return NULL;
}

void branch_sampler_describe(const struct sampler_options *options, const struct perf_events *events,
                             struct perf_events *out)
{
    const struct perf_event *opened = events->list.items;
    struct perf_event_attr attr = opened->attr;
    attr.config = PERF_COUNT_SW_TASK_CLOCK;
    attr.freq = 0;
    attr.sample_period = period_of(options);
    attr.sample_type |= PERF_SAMPLE_PERIOD | PERF_SAMPLE_BRANCH_STACK;
    attr.sample_type |= options->stacks == STACKS_NONE ? 0 : PERF_SAMPLE_CALLCHAIN;
    attr.branch_sample_type = options->branch_type | PERF_SAMPLE_BRANCH_USER | PERF_SAMPLE_BRANCH_TYPE_SAVE;
    perf_events_add(out, &attr, "task-clock:u");
    vector_each (id, &opened->ids)
        perf_events_add_id(out, 0, *id);
}

static void see_record(void *context, const struct perf_record *record)
{
    struct branch_sampler *self = context;
    struct perf_mapping mapping;
    if (record->type == PERF_RECORD_LOST)
        follower_note_mapping(self->follower, -1, 0, 0, false);
    else if (record->type == PERF_RECORD_MMAP2 && perf_mapping_parse(record, &mapping))
        follower_note_mapping(self->follower, mapping.pid, mapping.start, mapping.size,
                              strcmp(mapping.path, "//anon") != 0);
}

static void catch_up(void *context)
{
    struct branch_sampler *self = context;
    sample_sink_drain(self->sink, self->rings);
    sample_sink_catch_up(self->sink);
}

// Returns whether the copy was too short.
static bool find_callers(struct branch_sampler *self, const struct burst *burst)
{
    self->callers.count = 0;
    if (!burst->stack.count)
        return false;
    struct unwind_state state = {.pc = registers_ip(&burst->registers), .was_interrupted = true};
    registers_list(&burst->registers, state.registers);
    struct stack_copy stack = {registers_stack_pointer(&burst->registers), burst->stack.items, burst->stack.count};
    enum unwind_end end = sample_sink_unwind(self->sink, burst->pid, burst->tid, &stack, &state, &self->unwound);
    for (size_t i = self->unwound.callers.count; i--;)
        vector_push(&self->callers, (struct caller){self->unwound.callers.items[i], self->unwound.slots.items[i]});
    return end == UNWIND_CUT;
}

// How many callers are left after a branch. It is `is_orderly` if it only does what its kind says.
static size_t callers_after(const struct branch_sampler *self, const struct burst_record *record, bool *is_orderly)
{
    const struct caller *callers = self->callers.items;
    size_t before = self->callers.count, left = before;
    bool is_call = record->kind == BRANCH_CALL || record->kind == BRANCH_INDIRECT_CALL;
    uint64_t top = record->stack_pointer + (is_call ? sizeof(uint64_t) : 0);
    while (left && callers[left - 1].slot && callers[left - 1].slot < top)
        left--;
    *is_orderly = left == before;
    if (record->kind != BRANCH_RETURN || !before)
        return left;
    bool is_known = left < before && callers[left].return_address == record->to;
    *is_orderly = is_known && left + 1 == before;
    return is_known ? left : 0; // else it is on another stack now
}

// The sample stands for the part of the burst from `first` up to `end`.
static void write_sample(struct branch_sampler *self, const struct burst *burst, size_t first, size_t end)
{
    size_t count = self->branches.count;
    if (!count || !burst->records.count)
        return;
    struct perf_branch *branches = self->branches.items;
    for (size_t i = 0; i < count / 2; i++) {
        struct perf_branch older = branches[i];
        branches[i] = branches[count - 1 - i];
        branches[count - 1 - i] = older;
    }
    uint64_t ip = burst->records.items[end - 1].to;
    self->chain.count = 0;
    vector_append(&self->chain, ((const uint64_t[]){(uint64_t)PERF_CONTEXT_USER, ip}), 2);
    for (size_t i = self->callers.count; i--;)
        vector_push(&self->chain, self->callers.items[i].return_address);
    struct perf_sample sample = {
        .ip = ip,
        .time = monotonic_now(),
        .period = burst->period * (end - first) / burst->records.count,
        .pid = burst->pid,
        .tid = burst->tid,
        .mode = PERF_RECORD_MISC_USER,
        .chain = (const uint8_t *)self->chain.items,
        .chain_count = self->options->stacks == STACKS_NONE ? 0 : (uint32_t)self->chain.count,
        .branches = (const uint8_t *)branches,
        .branch_count = (uint32_t)count,
    };
    sample_sink_write(self->sink, &sample);
    self->branches.count = 0;
}

// The stack is known at the burst's start, and is carried forward through its calls and returns. A reader undoes those,
// so a sample ends where an exception or a longjmp changes the stack in another way.
static bool take(void *context, const struct burst *burst)
{
    struct branch_sampler *self = context;
    const struct sampler_options *options = self->options;
    bool was_cut = find_callers(self, burst), takes_all = options->branch_type & PERF_SAMPLE_BRANCH_ANY;
    size_t first = 0, depth = options->branch_depth ? options->branch_depth : BRANCH_DEPTH_LIMIT;
    for (size_t i = 0; i < burst->records.count && burst->records.items[i].kind < COUNT_OF(kinds); i++) {
        const struct burst_record *record = &burst->records.items[i];
        bool is_orderly = true;
        size_t left = callers_after(self, record, &is_orderly);
        if (self->branches.count == depth || (!is_orderly && self->branches.count)) {
            write_sample(self, burst, first, i);
            first = i;
        }
        self->callers.count = left;
        if (record->kind == BRANCH_CALL || record->kind == BRANCH_INDIRECT_CALL)
            vector_push(&self->callers, (struct caller){record->from + record->length, record->stack_pointer});
        if (takes_all || (options->branch_type & kinds[record->kind].filters))
            vector_push(&self->branches,
                        (struct perf_branch){record->from, record->to, kinds[record->kind].type << KIND_SHIFT});
    }
    write_sample(self, burst, first, burst->records.count);
    return was_cut;
}

struct branch_sampler *branch_sampler_create(const struct sampler_options *options, struct child *child,
                                             struct rings *rings, struct sample_sink *sink)
{
    struct branch_sampler *self = NEW(struct branch_sampler);
    *self = (struct branch_sampler){options, rings, sink};
    self->follower = follower_create(&(struct follower_options){
        .period = period_of(options),
        .length = options->burst_length ? options->burst_length : USUAL_BURST_LENGTH,
        .no_inherit = options->no_inherit,
        .needs_stacks = options->stacks != STACKS_NONE,
        .child = child,
        .catch_up = catch_up,
        .take = take,
        .context = self,
    });
    sample_sink_observe(sink, see_record, self);
    return self;
}

void branch_sampler_destroy(struct branch_sampler *self)
{
    if (!self)
        return;
    sample_sink_observe(self->sink, NULL, NULL);
    follower_destroy(self->follower);
    vector_fini(&self->unwound.callers);
    vector_fini(&self->unwound.slots);
    vector_fini(&self->callers);
    vector_fini(&self->branches);
    vector_fini(&self->chain);
    free(self);
}

struct follower *branch_sampler_follower(struct branch_sampler *self)
{
    return self->follower;
}
