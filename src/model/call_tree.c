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
    struct interner names;
    VECTOR(function_id) first_of_name;
    VECTOR(struct frame) stack;    // the first frame stands for the task
    VECTOR(uint64_t) callee_times; // by frame; only for visits
    bool was_entry;                // the last event
    tree_call_visitor *visit;
    void *context;
};

static node_id child_of(struct call_tree *tree, node_id parent, uint32_t key)
{
    node_id child = trie_child(&tree->trie, parent, key);
    vector_extend(&tree->figures, tree->trie.nodes.count);
    return child;
}

static node_id add_edge(struct call_tree_builder *walk, node_id parent, function_id function)
{
    function_id key = function;
    if (walk->tree->options.merges_names) {
        uint32_t name = interner_add(&walk->names, catalog_name(walk->catalog, function));
        if (name == walk->first_of_name.count)
            vector_push(&walk->first_of_name, function);
        key = walk->first_of_name.items[name];
    }
    node_id child = child_of(walk->tree, parent, key);
    // A second edge to the same node, so that names are compared once for each path.
    *map_put(&walk->tree->trie.children, trie_edge(parent, function)) = child;
    return child;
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
    if (tree->options.by_task || tree->options.by_tid)
        walk->stack.items->node =
            child_of(tree, TRIE_ROOT, tree->options.by_tid ? (uint32_t)walk->tasks[batch.task].tid : batch.task);
    struct call_figures *figures = tree->figures.items;
    bool was_entry = walk->was_entry;
    for (const struct call_event *event = batch.events, *end = event + batch.count; event < end; event++) {
        if (call_is_entry(event->code)) {
            node_id node = trie_find(&tree->trie, top->node, call_function(event->code));
            if (UNLIKELY(!node)) {
                node = add_edge(walk, top->node, call_function(event->code));
                figures = tree->figures.items;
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
    interner_fini(&walk->names);
    vector_fini(&walk->first_of_name);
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
    if (visit)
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

struct error *call_tree_init(struct call_tree *tree, struct query *query, const struct call_tree_options *options)
{
    call_tree_init_empty(tree);
    tree->options = *options;
    return call_tree_visit(tree, query, NULL, NULL);
}

void call_tree_fini(struct call_tree *tree)
{
    trie_fini(&tree->trie);
    vector_fini(&tree->figures);
}

node_id call_tree_add(struct call_tree *tree, node_id parent, const struct call_tree *other, node_id from)
{
    node_id node = child_of(tree, parent, trie_node(&other->trie, from)->key);
    struct call_sum *sums = tree->figures.items[node].sums;
    for (size_t i = 0; i < CLASS_COUNT; i++)
        sums[i] = call_sum_add(sums[i], other->figures.items[from].sums[i]);
    return node;
}

struct call_sum call_tree_total(const struct call_tree *tree, node_id node)
{
    const struct call_sum *sums = tree->figures.items[node].sums;
    return call_sum_add(call_sum_add(sums[CLASS_INNER], sums[CLASS_LEAF]), sums[CLASS_PARTIAL]);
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
