#include "pgo/unwinder.h"

#include "pgo/faults.h"
#include "pgo/stack_contexts.h"

#include <xxhash.h>

// Samples are merged in batches, so that memory does not grow with their number.
enum { BATCH_WORDS = 1 << 18, STACK_LIMIT = 1024 };

// What undoing a branch does to the stack.
enum effect { EFFECT_UNKNOWN, EFFECT_NONE, EFFECT_CALL, EFFECT_RETURN };

struct span_facts {
    uint8_t effect;
    bool is_checked, is_straight;
    spot call; // that a return goes back to
};

// In a batch it is followed by its branches.
struct merged_sample {
    node_id callers;
    uint32_t branch_count;
};

struct batch_entry {
    uint64_t count;
    uint32_t start; // in `words`
};

struct virtual_unwinder {
    struct pgo_subject *subject;
    struct unwinder_options options;
    struct counters *counters;
    struct faults faults;
    uint64_t used_count;
    VECTOR(struct span_facts) facts; // by span id

    struct trie stacks;          // of the spots of calls
    struct map ranges, branches; // counts, by a stack without its top and a span

    id_vector words;
    VECTOR(struct batch_entry) batch;
    struct map batch_ids; // by hash

    // The last stack, outermost first, and its nodes. The next one mostly starts the same way.
    id_vector calls, last_calls, last_nodes;
};

struct virtual_unwinder *virtual_unwinder_create(struct pgo_subject *subject, const struct unwinder_options *options,
                                                 struct counters *counters)
{
    struct virtual_unwinder *self = NEW(struct virtual_unwinder);
    *self = (struct virtual_unwinder){subject, *options, counters};
    trie_init(&self->stacks);
    return self;
}

void virtual_unwinder_destroy(struct virtual_unwinder *self)
{
    faults_fini(&self->faults);
    vector_fini(&self->facts);
    trie_fini(&self->stacks);
    map_fini(&self->ranges);
    map_fini(&self->branches);
    vector_fini(&self->words);
    vector_fini(&self->batch);
    map_fini(&self->batch_ids);
    vector_fini(&self->calls);
    vector_fini(&self->last_calls);
    vector_fini(&self->last_nodes);
    free(self);
}

// ---- Facts about spans ----

static struct span span_of(const struct virtual_unwinder *self, span_id id)
{
    return self->counters->spans.items[id];
}

static struct span_facts *facts_of(struct virtual_unwinder *self, span_id id)
{
    if (UNLIKELY(id >= self->facts.count))
        vector_extend(&self->facts, self->counters->spans.count);
    return &self->facts.items[id];
}

static bool is_straight(struct virtual_unwinder *self, span_id range)
{
    struct span_facts *facts = facts_of(self, range);
    if (UNLIKELY(!facts->is_checked)) {
        facts->is_straight =
            image_is_straight(&self->subject->image, span_of(self, range).from, span_of(self, range).to);
        facts->is_checked = true;
    }
    return facts->is_straight;
}

static const struct span_facts *branch_facts(struct virtual_unwinder *self, span_id id)
{
    struct span_facts *facts = facts_of(self, id);
    if (LIKELY(facts->effect))
        return facts;
    struct image *image = &self->subject->image;
    struct span branch = span_of(self, id);
    facts->call = branch.to == SPOT_EXTERNAL ? SPOT_EXTERNAL : image_call_before(image, branch.to);
    // What comes from outside is a return if it lands after a call, and else a callback.
    enum step_kind kind = branch.from != SPOT_EXTERNAL ? image_kind(image, branch.from)
                          : facts->call                ? STEP_RETURN
                                                       : STEP_CALL;
    facts->effect = kind == STEP_CALL ? EFFECT_CALL : kind == STEP_RETURN ? EFFECT_RETURN : EFFECT_NONE;
    return facts;
}

// ---- Unwinding ----

// Counts what ran from a branch's target up to the next branch. False if that cannot have happened.
static bool count_range(struct virtual_unwinder *self, node_id callers, spot first, spot last, uint64_t count)
{
    if (first == SPOT_EXTERNAL && last == SPOT_EXTERNAL)
        return true;
    self->faults.totals[OF_RANGES] += count;
    span_id range = counters_span(self->counters, first, last);
    if (UNLIKELY(!is_straight(self, range))) {
        bool is_outside = first == SPOT_EXTERNAL || last == SPOT_EXTERNAL;
        faults_add(&self->faults, is_outside ? FAULT_HALF_OUTSIDE : FAULT_NOT_STRAIGHT, MAX(first, last), count);
        return false;
    }
    counter_add(&self->ranges, callers, range, count);
    return true;
}

static node_id undo_branch(struct virtual_unwinder *self, node_id callers, span_id id, uint64_t count)
{
    const struct span_facts *facts = branch_facts(self, id);
    if (facts->effect == EFFECT_RETURN) {
        if (UNLIKELY(!facts->call))
            faults_add(&self->faults, FAULT_RETURN_WITHOUT_CALL, span_of(self, id).to, count);
        return trie_child(&self->stacks, callers, facts->call ? facts->call : SPOT_EXTERNAL);
    }
    if (facts->effect != EFFECT_CALL)
        return callers;
    const struct trie_node *caller = trie_node(&self->stacks, callers);
    if (caller->key == span_of(self, id).from)
        return caller->parent;
    if (callers)
        faults_add(&self->faults, FAULT_CALL_NOT_ON_STACK, span_of(self, id).from, count);
    return callers;
}

static void unwind(struct virtual_unwinder *self, const struct merged_sample *sample, uint64_t count, bool has_stack)
{
    const span_id *branches = (const span_id *)(sample + 1);
    node_id callers = sample->callers;
    spot top = SPOT_NONE;
    self->faults.totals[OF_BRANCHES] += count * sample->branch_count;
    for (const span_id *id = branches; id < branches + sample->branch_count; id++) {
        struct span branch = span_of(self, *id);
        // Where branches are missing from the record, the stack can no longer be known.
        if (top && !count_range(self, callers, branch.to, top, count))
            has_stack = false;
        callers = has_stack ? undo_branch(self, callers, *id, count) : TRIE_ROOT;
        top = branch.from;
        if (branch.to != SPOT_EXTERNAL)
            counter_add(&self->branches, top == SPOT_EXTERNAL ? TRIE_ROOT : callers, *id, count);
    }
}

static void unwind_batch(struct virtual_unwinder *self)
{
    vector_each (entry, &self->batch)
        unwind(self, (const struct merged_sample *)&self->words.items[entry->start], entry->count,
               self->counters->has_contexts);
    self->batch.count = self->words.count = 0;
    map_fini(&self->batch_ids);
}

// ---- Taking samples in ----

// Sets `calls`, innermost first.
static void read_stack(struct virtual_unwinder *self, const struct branch_sample *sample, spot leaf)
{
    struct image *image = &self->subject->image;
    id_vector *calls = &self->calls;
    calls->count = 0;
    spot inner = leaf;
    for (size_t i = 1; i < sample->depth && calls->count < STACK_LIMIT; i++) {
        spot at = image_spot(image, sample->stack[i]);
        spot call = at == SPOT_EXTERNAL ? at : image_call_before(image, at);
        if (!call) {
            faults_add(&self->faults, FAULT_BAD_RETURN_ADDRESS, at, sample->count);
            break;
        }
        if (call != SPOT_EXTERNAL || inner != SPOT_EXTERNAL)
            vector_push(calls, call);
        inner = call;
    }
    if (calls->count && inner == SPOT_EXTERNAL)
        calls->count--;
}

static node_id stack_node(struct virtual_unwinder *self)
{
    size_t depth = self->calls.count, shared = 0;
    const spot *outermost_end = self->calls.items + depth;
    while (shared < MIN(depth, self->last_calls.count) &&
           self->last_calls.items[shared] == *(outermost_end - 1 - shared))
        shared++;
    self->last_calls.count = self->last_nodes.count = shared;
    node_id node = shared ? self->last_nodes.items[shared - 1] : TRIE_ROOT;
    for (; shared < depth; shared++) {
        spot call = *vector_push(&self->last_calls, *(outermost_end - 1 - shared));
        node = *vector_push(&self->last_nodes, trie_child(&self->stacks, node, call));
    }
    return node;
}

// Returns how many were added to `words`.
static uint32_t read_branches(struct virtual_unwinder *self, const struct branch_sample *sample)
{
    struct image *image = &self->subject->image;
    span_id *out = vector_reserve(&self->words, sample->branch_count);
    uint32_t kept = 0;
    for (size_t i = 0; i < sample->branch_count; i++) {
        spot from = image_spot(image, sample->branches[2 * i]), to = image_spot(image, sample->branches[2 * i + 1]);
        if (from != SPOT_EXTERNAL || to != SPOT_EXTERNAL)
            out[kept++] = counters_span(self->counters, from, to);
    }
    self->words.count += kept;
    return kept;
}

// Keeps the sample that starts at `start` in `words`, or adds its count to an equal one.
static void merge(struct virtual_unwinder *self, size_t start, uint64_t count)
{
    size_t size = (self->words.count - start) * sizeof(uint32_t);
    const uint32_t *words = self->words.items;
    uint64_t *id = map_put(&self->batch_ids, XXH3_64bits(words + start, size));
    if (*id && memcmp(words + self->batch.items[*id - 1].start, words + start, size) == 0) {
        count_add(&self->batch.items[*id - 1].count, count);
        self->words.count = start;
        return;
    }
    vector_push(&self->batch, (struct batch_entry){count, (uint32_t)start});
    *id = self->batch.count;
    if (self->words.count > BATCH_WORDS)
        unwind_batch(self);
}

// False if the stack cannot be trusted.
static bool check_leaf(struct virtual_unwinder *self, const struct branch_sample *sample, spot leaf)
{
    enum { SKID_LIMIT = 0x100 };
    if (leaf == SPOT_EXTERNAL || sample->is_stack_exact)
        return true;
    if (source_is_frame_edge(&self->subject->source, leaf)) {
        faults_add(&self->faults, FAULT_FRAME_EDGE, leaf, sample->count);
        return false;
    }
    if (sample->branch_count && sample->stack[0] - sample->branches[1] >= SKID_LIMIT)
        faults_add(&self->faults, FAULT_BOGUS_TIP, leaf, sample->count);
    return true;
}

static uint64_t scaled_count(const struct virtual_unwinder *self, const struct branch_sample *sample, uint32_t kept)
{
    if (!self->options.period || sample->depth)
        return sample->count;
    return count_times(sample->count, self->options.period) / (kept > 1 ? kept - 1 : 1);
}

void virtual_unwinder_add(struct virtual_unwinder *self, const struct branch_sample *sample)
{
    struct image *image = &self->subject->image;
    spot leaf = image_spot(image, sample->depth ? sample->stack[0] : sample->ip);
    self->faults.totals[OF_SAMPLES] += sample->count;
    if (!sample->count || (sample->depth && !check_leaf(self, sample, leaf)))
        return;
    if (self->options.counts_ip_only) {
        if (leaf != SPOT_EXTERNAL)
            counter_add(&self->ranges, TRIE_ROOT, counters_span(self->counters, leaf, leaf),
                        scaled_count(self, sample, 1));
        self->used_count += leaf != SPOT_EXTERNAL;
        return;
    }
    size_t start = self->words.count;
    vector_extend(&self->words, start + sizeof(struct merged_sample) / sizeof(uint32_t));
    struct merged_sample merged = {.branch_count = read_branches(self, sample)};
    uint64_t count = scaled_count(self, sample, merged.branch_count);
    if (!merged.branch_count || !count) {
        self->words.count = start;
        return;
    }
    self->used_count += sample->count;
    if (sample->depth && !self->options.ignores_stacks) {
        self->counters->has_contexts = true;
        read_stack(self, sample, leaf);
        merged.callers = stack_node(self);
    }
    memcpy(&self->words.items[start], &merged, sizeof(merged));
    merge(self, start, count);
}

uint64_t virtual_unwinder_finish(struct virtual_unwinder *self, const struct notices *notices)
{
    unwind_batch(self);
    struct counters *counters = self->counters;
    if (counters->has_contexts) {
        stack_contexts_count(self->subject, &self->stacks, self->options.limits, &self->ranges, &self->branches,
                             counters);
    } else {
        counters->ranges = self->ranges;
        counters->branches = self->branches;
        self->ranges = self->branches = (struct map){0};
    }
    faults_say(&self->faults, &self->subject->image, self->options.lists_addresses, notices);
    return self->used_count;
}
