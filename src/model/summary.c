#include "model/summary.h"

#include "model/summed.h"
#include "model/trie.h"

enum { POSITION_BITS = SUMMED_BUCKET_BITS + 1 };

struct frame {
    uint64_t start, callees, earlier;
    node_id node;
    uint8_t kind;    // of its entry
    bool is_further; // than the limit on paths; its time stays with its caller
};

struct stack {
    VECTOR(struct frame) frames; // the first stands for the task; empty while no call is open
    uint64_t time;
    bool was_entry; // the last event
};

// The root's children are trees, and the keys below them are functions.
struct summary {
    struct catalog *catalog;
    struct trie trie;
    VECTOR(struct summed) paths; // by node
    struct map buckets;          // counts, by node, series and bucket
    VECTOR(struct stack) stacks; // by task
    function_id further;         // plus one; zero until it is needed
};

struct summary *summary_create(struct catalog *catalog)
{
    struct summary *self = NEW(struct summary);
    self->catalog = catalog;
    trie_init(&self->trie);
    return self;
}

void summary_destroy(struct summary *summary)
{
    if (!summary)
        return;
    trie_fini(&summary->trie);
    vector_fini(&summary->paths);
    map_fini(&summary->buckets);
    vector_each (stack, &summary->stacks)
        vector_fini(&stack->frames);
    vector_fini(&summary->stacks);
    free(summary);
}

bool summary_has_overflowed(const struct summary *summary)
{
    return summary->further;
}

// ---- Adding ----

static node_id child_of(struct summary *self, node_id parent, uint32_t key)
{
    node_id child = trie_child(&self->trie, parent, key);
    vector_extend(&self->paths, self->trie.nodes.count);
    return child;
}

static void find_new_path(struct summary *self, node_id tree, struct frame *frame, function_id function)
{
    node_id parent = frame[-1].node;
    frame->is_further = self->trie.nodes.count >= SUMMARY_PATH_LIMIT;
    if (frame->is_further && !self->further)
        self->further = catalog_add_function(self->catalog, (struct function){FURTHER_PATHS}) + 1;
    frame->node = child_of(self, frame->is_further ? child_of(self, tree, self->further - 1) : parent, function);
}

// Returns the key of the bucket to count the call in, or zero. The classes and series are as in call_tree.c, tally.c
// and latency.c, so that a summary gives what the events would.
static inline __attribute__((always_inline)) uint64_t end_call(struct summary *self, struct frame *frame, uint32_t kind,
                                                               uint64_t time, bool is_leaf)
{
    struct summed *path = &self->paths.items[frame->node];
    uint64_t duration = time - frame->start, share = frame->is_further ? 0 : duration;
    bool counts = frame->kind != CALL_INHERITED && kind != CALL_SUSPENDED;
    bool has_ended = kind == CALL_EXIT || kind == CALL_INFERRED;
    struct call_sum *sum = &path->figures.sums[counts && has_ended ? is_leaf : CLASS_PARTIAL];
    *sum = call_sum_add(*sum, (struct call_sum){counts, share});
    path->calls += frame->kind == CALL_ENTER;
    frame[-1].callees += duration;
    if (!counts)
        return 0;
    uint64_t series = has_ended ? SERIES_ENDED : SERIES_UNENDED, whole = frame->earlier + duration;
    spread_add(&path->totals[series], whole);
    spread_add(&path->selves, duration - frame->callees);
    return (uint64_t)frame->node << POSITION_BITS | series << SUMMED_BUCKET_BITS |
           histogram_bucket(whole, SUMMED_STEP_BITS);
}

void summary_add(struct summary *summary, struct call_batch batch)
{
    if (!batch.count)
        return;
    vector_extend(&summary->stacks, batch.task + 1UL);
    struct stack *stack = &summary->stacks.items[batch.task];
    node_id tree = child_of(summary, TRIE_ROOT, MIN(batch.task, SUMMARY_TREE_LIMIT - 1));
    if (!stack->frames.count)
        vector_push(&stack->frames, (struct frame){.node = tree});
    struct frame *top = vector_reserve(&stack->frames, batch.count) - 1;
    bool was_entry = stack->was_entry;
    for (const struct call_event *event = batch.events, *end = event + batch.count; event < end; event++) {
        if (call_is_entry(event->code)) {
            node_id node = trie_find(&summary->trie, top->node, call_function(event->code));
            *++top = (struct frame){.start = event->time, .node = node, .kind = (uint8_t)call_kind(event->code)};
            if (UNLIKELY(!node))
                find_new_path(summary, tree, top, call_function(event->code));
            if (UNLIKELY(top->kind == CALL_RESUMED))
                top->earlier = notes_earlier_time(notes_of(batch.notes, event->note));
        } else {
            uint64_t key = end_call(summary, top--, event->code, event->time, was_entry);
            if (LIKELY(key))
                ++*map_put(&summary->buckets, key);
        }
        was_entry = call_is_entry(event->code);
    }
    stack->was_entry = was_entry;
    stack->time = batch.events[batch.count - 1].time;
    stack->frames.count = (size_t)(top - stack->frames.items) + 1;
    if (stack->frames.count == 1)
        vector_fini(&stack->frames);
}

// ---- Giving back ----

struct saved_path {
    node_id node;
    struct summed summed;
};

struct snapshot {
    struct summary *summary;
    VECTOR(struct saved_path) saved; // what the open calls have changed
    struct map open_buckets;
    VECTOR(struct summed_bucket) buckets; // in the order of their nodes
    size_t *ends;                         // of each node's buckets
    struct call_buffer out;
};

static void end_open_calls(struct snapshot *self, const struct stack *stack, uint64_t now)
{
    struct frame pair[2] = {*vector_last(&stack->frames)};
    for (size_t depth = stack->frames.count - 1; depth; depth--) {
        pair[1] = pair[0];
        pair[0] = stack->frames.items[depth - 1];
        vector_push(&self->saved, (struct saved_path){pair[1].node, self->summary->paths.items[pair[1].node]});
        uint64_t key = end_call(self->summary, &pair[1], CALL_UNFINISHED, MAX(now, stack->time), false);
        if (key)
            ++*map_put(&self->open_buckets, key);
    }
}

// A counting sort, since the program may be waiting for us.
static void group_buckets(struct snapshot *self)
{
    const struct map *maps[] = {&self->summary->buckets, &self->open_buckets};
    size_t node_count = self->summary->trie.nodes.count;
    self->ends = NEW_ARRAY(size_t, node_count + 1);
    for (size_t i = 0; i < COUNT_OF(maps); i++)
        map_each (entry, maps[i])
            self->ends[(entry->key >> POSITION_BITS) + 1]++;
    for (size_t node = 1; node <= node_count; node++)
        self->ends[node] += self->ends[node - 1];
    vector_reserve(&self->buckets, self->ends[node_count]);
    for (size_t i = 0; i < COUNT_OF(maps); i++)
        map_each (entry, maps[i])
            self->buckets.items[self->ends[entry->key >> POSITION_BITS]++] = (struct summed_bucket){
                entry->key >> SUMMED_BUCKET_BITS & 1, (uint32_t)entry->key % (1 << SUMMED_BUCKET_BITS), entry->value};
}

static int compare_buckets(const void *left, const void *right)
{
    const struct summed_bucket *a = left, *b = right;
    return a->series != b->series ? COMPARE(a->series, b->series) : COMPARE(a->bucket, b->bucket);
}

static uint32_t write_note(struct snapshot *self, node_id node)
{
    struct summed_bucket *buckets = self->buckets.items + self->ends[node - 1];
    size_t count = self->ends[node] - self->ends[node - 1];
    qsort(buckets, count, sizeof(*buckets), compare_buckets);
    return summed_write(&self->out.notes, &self->summary->paths.items[node], buckets, count);
}

static uint64_t time_of(const struct summary *summary, node_id node)
{
    return call_figures_total(&summary->paths.items[node].figures).time;
}

static uint64_t self_time_of(const struct summary *summary, node_id node)
{
    uint64_t time = time_of(summary, node);
    for (node_id child = trie_node(&summary->trie, node)->first_child; child;
         child = trie_node(&summary->trie, child)->next_sibling)
        time -= time_of(summary, child);
    return time;
}

// A path's own time comes first, and then that of its callees.
static void give_tree(struct snapshot *self, node_id tree, uint64_t time, call_consumer *consume, void *context)
{
    const struct trie *trie = &self->summary->trie;
    for (node_id node = trie_node(trie, tree)->first_child, next; node; node = next) {
        vector_push(&self->out.events, (struct call_event){time, call_code(CALL_ENTER, trie_node(trie, node)->key)});
        time += self_time_of(self->summary, node);
        next = trie_next(trie, tree, node, true);
        for (node_id stop = next ? trie_node(trie, next)->parent : tree; node != stop;
             node = trie_node(trie, node)->parent)
            vector_push(&self->out.events, (struct call_event){time, CALL_SUMMED, write_note(self, node)});
        if (!next || self->out.events.count >= CALL_BATCH_SIZE) {
            consume(context, call_buffer_batch(&self->out, trie_node(trie, tree)->key));
            call_buffer_clear(&self->out);
        }
    }
}

void summary_give(struct summary *summary, const struct task *tasks, uint64_t now, call_consumer *consume,
                  void *context)
{
    struct snapshot snapshot = {summary};
    const struct trie *trie = &summary->trie;
    vector_each (stack, &summary->stacks)
        if (stack->frames.count)
            end_open_calls(&snapshot, stack, now);
    group_buckets(&snapshot);
    for (node_id tree = trie_node(trie, TRIE_ROOT)->first_child; tree; tree = trie_node(trie, tree)->next_sibling)
        give_tree(&snapshot, tree, tasks[trie_node(trie, tree)->key].start, consume, context);
    for (size_t i = snapshot.saved.count; i--;)
        summary->paths.items[snapshot.saved.items[i].node] = snapshot.saved.items[i].summed;
    vector_fini(&snapshot.saved);
    map_fini(&snapshot.open_buckets);
    vector_fini(&snapshot.buckets);
    free(snapshot.ends);
    call_buffer_fini(&snapshot.out);
}
