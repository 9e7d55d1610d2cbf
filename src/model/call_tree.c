#include "model/call_tree.h"

#include "model/summed.h"

struct frame {
    uint64_t start;
    node_id node;
    uint32_t kind; // of its entry
};

struct call_tree_builder {
    struct call_tree *tree;
    struct catalog *catalog;
    const struct task *tasks;
    VECTOR(struct frame) stack;    // the first frame stands for the task
    VECTOR(uint64_t) callee_times; // by frame; only for visits
    bool was_entry;                // the last event
    tree_call_visitor *visit;
    void *context;
};

static node_id child_of(struct call_tree *tree, node_id parent, uint32_t key)
{
    node_id child = trie_child(&tree->trie, parent, key);
    if (child == tree->figures.count)
        vector_push(&tree->figures, (struct call_figures){0});
    return child;
}

static function_id key_of(struct call_tree *tree, struct catalog *catalog, function_id function)
{
    if (tree->options.merges_names)
        naming_number(&tree->naming, catalog, function);
    return call_tree_key(tree, function);
}

static __attribute__((noinline)) node_id add_edge(struct call_tree_builder *walk, node_id parent, function_id function)
{
    return child_of(walk->tree, parent, key_of(walk->tree, walk->catalog, function));
}

static bool has_groups(const struct call_tree *tree)
{
    return tree->options.by_task || tree->options.by_tid;
}

static bool is_whole(const struct frame *frame, uint32_t exit_kind)
{
    return frame->kind != CALL_INHERITED && (exit_kind == CALL_EXIT || exit_kind == CALL_INFERRED);
}

// A coroutine's call counts where it ends, and the time of its earlier turns where it was spent.
static void add_unusual(struct call_figures *figures, const struct frame *frame, const struct call_event *exit,
                        bool is_leaf)
{
    struct call_sum *sum = &figures->sums[is_whole(frame, exit->code) ? is_leaf : CLASS_PARTIAL];
    sum->count += frame->kind != CALL_INHERITED && exit->code != CALL_SUSPENDED;
    sum->time += exit->time - frame->start;
}

// The samples of a path count as leaves, until a path that goes on from it claims them.
static void add_sampled(struct call_figures *figures, const struct frame *frame, const struct call_event *exit,
                        const uint8_t *notes, bool has_caller)
{
    struct cursor note = notes_find(notes_of(notes, exit->note), NOTE_SAMPLES);
    struct call_sum sum = {cursor_u64(&note), exit->time - frame->start};
    struct call_sum *own = figures[frame->node].sums, *caller = figures[frame[-1].node].sums;
    own[CLASS_LEAF] = call_sum_add(own[CLASS_LEAF], sum);
    if (has_caller) {
        caller[CLASS_INNER] = call_sum_add(caller[CLASS_INNER], sum);
        caller[CLASS_LEAF] = call_sum_add(caller[CLASS_LEAF], (struct call_sum){-sum.count, -sum.time});
    }
}

// Where a filter has left no callees, all the calls are leaves.
static void add_summed(struct call_figures *figures, const struct call_event *exit, const uint8_t *notes, bool is_leaf)
{
    struct summed summed = summed_read(exit, notes, &(struct cursor){0});
    for (size_t i = 0; i < CLASS_COUNT; i++) {
        struct call_sum *sum = &figures->sums[is_leaf && i == CLASS_INNER ? CLASS_LEAF : i];
        *sum = call_sum_add(*sum, summed.figures.sums[i]);
    }
}

static void visit_exit(struct call_tree_builder *walk, const struct frame *frame, const struct call_event *exit,
                       bool is_leaf)
{
    uint64_t *callees = &walk->callee_times.items[frame - walk->stack.items];
    uint64_t duration = exit->time - frame->start;
    callees[-1] += duration;
    if (is_whole(frame, exit->code))
        walk->visit(walk->context,
                    &(struct tree_call){frame->node, is_leaf, duration, duration - *callees, exit->time});
}

// Inlined twice, so that building pays nothing for visits.
static inline __attribute__((always_inline)) void walk_batch(struct call_tree_builder *walk, struct call_batch batch,
                                                             bool visits)
{
    struct call_tree *tree = walk->tree;
    struct frame *top = vector_reserve(&walk->stack, batch.count) - 1;
    if (visits)
        vector_extend(&walk->callee_times, walk->stack.capacity);
    if (has_groups(tree))
        walk->stack.items->node =
            child_of(tree, TRIE_ROOT, tree->options.by_tid ? (uint32_t)walk->tasks[batch.task].tid : batch.task);
    struct trie trie = tree->trie;
    struct call_figures *figures = tree->figures.items;
    bool was_entry = walk->was_entry;
    for (const struct call_event *event = batch.events, *end = event + batch.count; event < end; event++) {
        if (call_is_entry(event->code)) {
            node_id node = trie_find(&trie, top->node, call_function(event->code));
            if (UNLIKELY(!node)) {
                node = add_edge(walk, top->node, call_function(event->code));
                trie = tree->trie;
                figures = tree->figures.items;
            }
            if (!visits && event + 1 < end &&
                (call_kind(event->code) | event[1].code << CALL_KIND_BITS) == CALL_ENTER) {
                // Half of all calls are such leaves, and they need no frame.
                struct call_sum *sum = &figures[node].sums[CLASS_LEAF];
                *sum = (struct call_sum){sum->count + 1, sum->time + event[1].time - event->time};
                event++;
                was_entry = false;
                continue;
            }
            *++top = (struct frame){event->time, node, call_kind(event->code)};
            if (visits)
                walk->callee_times.items[top - walk->stack.items] = 0;
            was_entry = true;
            continue;
        }
        if (visits) {
            visit_exit(walk, top, event, was_entry);
        } else if (LIKELY((event->code | top->kind) == CALL_ENTER)) {
            struct call_sum *sum = &figures[top->node].sums[was_entry];
            sum->count++;
            sum->time += event->time - top->start;
        } else if (event->code == CALL_SAMPLED) {
            add_sampled(figures, top, event, batch.notes, top - 1 != walk->stack.items);
        } else if (event->code == CALL_SUMMED) {
            add_summed(&figures[top->node], event, batch.notes, was_entry);
        } else {
            add_unusual(&figures[top->node], top, event, was_entry);
        }
        top--;
        was_entry = false;
    }
    walk->stack.count = (size_t)(top - walk->stack.items) + 1;
    walk->was_entry = was_entry;
}

static void consume(void *context, struct call_batch batch)
{
    struct call_tree_builder *walk = context;
    if (walk->visit)
        walk_batch(walk, batch, true);
    else
        walk_batch(walk, batch, false);
}

struct call_tree_builder *call_tree_builder_create(struct call_tree *tree, struct query *query)
{
    struct call_tree_builder *walk = NEW(struct call_tree_builder);
    *walk = (struct call_tree_builder){
        .tree = tree, .catalog = &query->recording->catalog, .tasks = query->recording->tasks.items};
    vector_push(&walk->stack, (struct frame){0});
    return walk;
}

void call_tree_builder_destroy(struct call_tree_builder *walk)
{
    if (!walk)
        return;
    vector_fini(&walk->stack);
    vector_fini(&walk->callee_times);
    free(walk);
}

void call_tree_builder_add(struct call_tree_builder *walk, struct call_batch batch)
{
    consume(walk, batch);
}

void call_tree_builder_settle(struct call_tree_builder *walk, uint64_t time)
{
    for (struct frame *frame = walk->stack.items + 1; frame <= vector_last(&walk->stack); frame++) {
        walk->tree->figures.items[frame->node].sums[CLASS_PARTIAL].time += time - frame->start;
        frame->start = time;
    }
}

struct error *call_tree_visit(struct call_tree *tree, struct query *query, tree_call_visitor *visit, void *context)
{
    TRY(recording_need_calls(query->recording, "this view"));
    SCOPED(call_tree_builder) struct call_tree_builder *walk = call_tree_builder_create(tree, query);
    walk->visit = visit;
    walk->context = context;
    return query_by_task(query, consume, walk);
}

void call_tree_init_empty(struct call_tree *tree)
{
    *tree = (struct call_tree){0};
    trie_init(&tree->trie);
    vector_extend(&tree->figures, 1);
}

void call_tree_fini(struct call_tree *tree)
{
    trie_fini(&tree->trie);
    vector_fini(&tree->figures);
    naming_fini(&tree->naming);
}

node_id call_tree_add(struct call_tree *tree, node_id parent, const struct call_tree *other, node_id from)
{
    node_id node = child_of(tree, parent, trie_node(&other->trie, from)->key);
    call_figures_add(&tree->figures.items[node], &other->figures.items[from]);
    return node;
}

// ---- With several threads ----

struct growth {
    struct call_tree *tree;
    struct query *query;
};

// It folds its slices into a tree of its own. The whole gains its new paths after each slice, so that they come in the
// order in which they were first called.
struct folder {
    struct call_tree *whole, own;
    struct call_tree_builder *walk;
    node_vector twins; // in the whole, by its own nodes
};

static void *begin_folder(void *context)
{
    const struct growth *growth = context;
    struct folder *folder = NEW(struct folder);
    folder->whole = growth->tree;
    folder->walk = call_tree_builder_create(&folder->own, growth->query);
    call_tree_init_empty(&folder->own);
    folder->own.options = folder->whole->options;
    folder->own.options.merges_names = false;
    vector_push(&folder->twins, TRIE_ROOT);
    return folder;
}

// Starts afresh with just the open calls.
static void renew(struct folder *folder)
{
    struct call_tree *own = &folder->own;
    struct frame *first = folder->walk->stack.items + !has_groups(own), *last = vector_last(&folder->walk->stack);
    SCOPED(vector) VECTOR(uint32_t) keys = {0};
    for (struct frame *frame = first; frame <= last; frame++)
        vector_push(&keys, trie_node(&own->trie, frame->node)->key);
    trie_clear(&own->trie);
    own->figures.count = folder->twins.count = 1;
    node_id node = TRIE_ROOT;
    for (size_t i = 0; i < keys.count; i++)
        node = first[i].node = child_of(own, node, keys.items[i]);
}

static void fold(void *context, const struct call_slice *slice)
{
    struct call_tree_builder *walk = ((struct folder *)context)->walk;
    walk->stack.count = slice->kept + 1;
    consume(walk, slice->opened);
    walk->was_entry = slice->follows_entry;
    consume(walk, slice->batch);
}

static void give_figures(const struct folder *folder)
{
    for (node_id id = 1; id < folder->twins.count; id++)
        call_figures_add(&folder->whole->figures.items[folder->twins.items[id]], &folder->own.figures.items[id]);
}

static void gather(void *context)
{
    // Past this, a folder hands over all that it has, or each would hold a large tree again.
    enum { OWN_LIMIT = 1 << 16 };
    struct folder *folder = context;
    struct call_tree *whole = folder->whole;
    for (node_id id = (node_id)folder->twins.count; id < folder->own.trie.nodes.count; id++) {
        const struct trie_node *node = trie_node(&folder->own.trie, id);
        uint32_t key = !node->parent && has_groups(whole) ? node->key : key_of(whole, folder->walk->catalog, node->key);
        vector_push(&folder->twins, trie_child(&whole->trie, folder->twins.items[node->parent], key));
    }
    vector_extend(&whole->figures, whole->trie.nodes.count);
    if (folder->twins.count > OWN_LIMIT + 2 * folder->walk->stack.count) {
        give_figures(folder);
        renew(folder);
    }
}

static void end_folder(void *context)
{
    struct folder *folder = context;
    give_figures(folder);
    call_tree_fini(&folder->own);
    call_tree_builder_destroy(folder->walk);
    vector_fini(&folder->twins);
    free(folder);
}

struct error *call_tree_init(struct call_tree *tree, struct query *query, const struct call_tree_options *options)
{
    static const struct folding folding = {begin_folder, fold, gather, end_folder};
    call_tree_init_empty(tree);
    tree->options = *options;
    return query_fold(query, &folding, &(struct growth){tree, query});
}

// ---- Figures ----

struct call_sum call_tree_total(const struct call_tree *tree, node_id node)
{
    return call_figures_total(&tree->figures.items[node]);
}

uint64_t call_tree_callee_time(const struct call_tree *tree, node_id node)
{
    uint64_t time = 0;
    for (node_id child = trie_node(&tree->trie, node)->first_child; child;
         child = trie_node(&tree->trie, child)->next_sibling)
        time += call_tree_total(tree, child).time;
    return time;
}

uint64_t call_tree_self_time(const struct call_tree *tree, node_id node)
{
    return call_tree_total(tree, node).time - call_tree_callee_time(tree, node);
}
