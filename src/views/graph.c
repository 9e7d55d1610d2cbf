#include "views/graph.h"

#include "model/call_tree.h"
#include "views/words.h"

#include <inttypes.h>
#include <stdio.h>

enum field { TOTAL, SELF, ADDRESS, TID, FIELD_COUNT };

static const struct {
    const char *name, *heading;
    size_t width;
} fields[FIELD_COUNT] = {{"total", "TOTAL TIME", AMOUNT_WIDTH},
                         {"self", " SELF TIME", AMOUNT_WIDTH},
                         {"addr", "   ADDRESS  ", 12},
                         {"tid", "   TID  ", 8}};

// Past this many forks in a path, a line states their number, or the output would grow with the square of it.
enum { INDENT_LIMIT = 1024, INDENT_WIDTH = 3 };
enum { FIELDS_ROOM = 3 * AMOUNT_ROOM, MARGIN_ROOM = FIELDS_ROOM + INDENT_LIMIT * INDENT_WIDTH + 2 * AMOUNT_ROOM };

struct graph {
    struct query *query;
    struct catalog *catalog;
    const struct graph_options *options;
    uint32_t shown;
    struct output *out;
};

static struct error *parse_fields(const struct graph_options *options, uint32_t *shown)
{
    if (options->of_tasks && options->function)
        return error_new("--task shows no functions, so it does not go with '%s'", options->function);
    *shown = options->of_tasks ? 1 << TOTAL | 1 << SELF | 1 << TID : 1 << TOTAL;
    TRY(fields_choose("-f", options->fields, fields, shown));
    *shown &= ~(1U << (options->of_tasks ? ADDRESS : TID));
    return NULL;
}

struct error *graph_check(const struct graph_options *options)
{
    return parse_fields(options, &(uint32_t){0});
}

static void print_headings(const struct graph *graph, const char *last)
{
    const char *before = "# ";
    for (enum field field = 0; field < FIELD_COUNT; field++)
        if (graph->shown & 1U << field) {
            bool is_weight = field < ADDRESS && (graph->query->rules->actions & ACTION_WEIGHT);
            output_format(graph->out, "%s%s", before,
                          !is_weight       ? fields[field].heading
                          : field == TOTAL ? "     TOTAL"
                                           : "      SELF");
            before = "  ";
        }
    if (graph->shown)
        output_format(graph->out, "   %s\n", last);
}

// Blanks, without `values`. It needs FIELDS_ROOM.
static char *put_fields(const struct graph *graph, const uint64_t *values, char *at)
{
    for (uint32_t left = graph->shown; left; left &= left - 1) {
        enum field field = (enum field)__builtin_ctz(left);
        at = (char *)memset(at, ' ', 16) + 2;
        if (!values)
            at += fields[field].width;
        else if (field < ADDRESS)
            at = put_amount(at, values[field], graph->query->unit, graph->out->color);
        else
            at += sprintf(at, field == TID ? "[%6" PRIu64 "]" : "%12" PRIx64, values[field]);
    }
    return graph->shown ? mempcpy(at, " : ", 3) : at;
}

static void print_fields(const struct graph *graph, const uint64_t *values)
{
    output_commit(graph->out, put_fields(graph, values, output_reserve(graph->out, FIELDS_ROOM)));
}

// ---- Calls ----

static uint64_t address_of(const struct graph *graph, function_id id)
{
    const struct function *function = catalog_function(graph->catalog, id);
    return graph->catalog->modules.items[function->module].bias + function->address;
}

// Returns the end of the margin, which is not committed yet and has AMOUNT_ROOM after it.
static char *put_margin(const struct graph *graph, const uint64_t *values, const byte_vector *indent)
{
    char *at = put_fields(graph, values, output_reserve(graph->out, MARGIN_ROOM));
    size_t levels = indent->count / INDENT_WIDTH, hidden = levels > INDENT_LIMIT ? levels - 1 : 0;
    if (hidden)
        at += sprintf(at, "[%zu]", hidden);
    return mempcpy(at, indent->items + hidden * INDENT_WIDTH, indent->count - hidden * INDENT_WIDTH);
}

static void print_call(const struct graph *graph, const struct call_tree *tree, node_id node, const byte_vector *indent)
{
    function_id id = trie_node(&tree->trie, node)->key;
    struct call_sum total = call_tree_total(tree, node);
    uint64_t self = graph->shown & 1 << SELF ? call_tree_self_time(tree, node) : 0;
    char *at = put_margin(graph, (uint64_t[FIELD_COUNT]){total.time, self, address_of(graph, id)}, indent);
    output_commit(graph->out, stpcpy(put_number(stpcpy(at, "("), total.count, 0), ") "));
    output_text(graph->out, catalog_name(graph->catalog, id));
    const struct function *function = catalog_function(graph->catalog, id);
    if (graph->options->srcline && *function->file) {
        output_text(graph->out, " [");
        output_printable(graph->out, function->file);
        output_format(graph->out, ":%u]", function->line);
    }
    output_commit(graph->out, mempcpy(output_reserve(graph->out, 1), "\n", 1));
}

// An only child stands right below its parent. Where a path forks, each branch is indented.
static void print_calls(const struct graph *graph, const struct call_tree *tree)
{
    const struct trie *trie = &tree->trie;
    SCOPED(vector) byte_vector indent = {0};
    SCOPED(vector) VECTOR(size_t) widths = {0}; // of the indent, by depth
    vector_reserve(&indent, 1);
    vector_push(&widths, 0);
    for (node_id id = TRIE_ROOT; (id = trie_next(trie, TRIE_ROOT, id, true)) && !graph->out->failure;) {
        const struct trie_node *node = trie_node(trie, id), *parent = trie_node(trie, node->parent);
        bool forks = parent->first_child != parent->last_child;
        widths.count = node->depth;
        indent.count = *vector_last(&widths);
        if (id != parent->first_child) {
            vector_append(&indent, " | ", INDENT_WIDTH);
            output_commit(graph->out, stpcpy(put_margin(graph, NULL, &indent), "\n"));
            indent.count -= INDENT_WIDTH;
        }
        vector_append(&indent, " +-", forks ? INDENT_WIDTH : 0);
        print_call(graph, tree, id, &indent);
        if (forks)
            memcpy(indent.items + indent.count - INDENT_WIDTH, node->next_sibling ? " | " : "   ", INDENT_WIDTH);
        vector_push(&widths, indent.count);
    }
    output_text(graph->out, "\n");
}

static void print_title(const struct graph *graph, const char *name)
{
    output_format(graph->out, "# Function Call Graph for '%s'", name);
    const char *session = recording_fact(graph->query->recording, "session");
    if (session) {
        output_text(graph->out, " (session: ");
        output_printable(graph->out, session);
        output_text(graph->out, ")");
    }
    output_text(graph->out, "\n");
}

static void print_call_headings(const struct graph *graph)
{
    output_text(graph->out, "========== FUNCTION CALL GRAPH ==========\n");
    print_headings(graph, graph->options->srcline ? "FUNCTION [SOURCE]" : "FUNCTION");
}

static void print_whole(const struct graph *graph, const struct call_tree *tree)
{
    const char *program = recording_title(graph->query->recording);
    print_title(graph, program);
    print_call_headings(graph);
    print_fields(graph, (uint64_t[FIELD_COUNT]){call_tree_callee_time(tree, TRIE_ROOT)});
    output_format(graph->out, "(1) %s\n", program);
    print_calls(graph, tree);
}

// ---- One function ----

static void print_backtrace(const struct graph *graph, const struct call_tree *tree, node_id node, size_t number)
{
    struct call_sum total = call_tree_total(tree, node);
    output_format(graph->out, " backtrace #%zu: hit %" PRIu64 ", time ", number, total.count);
    output_amount(graph->out, total.time, graph->query->unit);
    SCOPED(vector) node_vector path = {0};
    trie_path(&tree->trie, node, &path);
    for (size_t level = 0; level < path.count; level++) {
        function_id id = trie_node(&tree->trie, path.items[level])->key;
        output_format(graph->out, "\n   [%zu] %s (%#" PRIx64 ")", level, catalog_name(graph->catalog, id),
                      address_of(graph, id));
    }
    output_text(graph->out, "\n\n");
}

// Adds `top`, and all below it, to the root of `sum`.
static void add_subtree(struct call_tree *sum, const struct call_tree *tree, node_id top)
{
    SCOPED(vector) node_vector parents = {0}; // in `sum`, by the depth below `top`
    vector_push(&parents, TRIE_ROOT);
    for (node_id node = top; node; node = trie_next(&tree->trie, top, node, true)) {
        parents.count = trie_node(&tree->trie, node)->depth - trie_node(&tree->trie, top)->depth + 1;
        vector_push(&parents, call_tree_add(sum, *vector_last(&parents), tree, node));
    }
}

static int compare_nodes(const void *left, const void *right)
{
    return COMPARE(*(const node_id *)left, *(const node_id *)right);
}

static void print_function(const struct graph *graph, const struct call_tree *tree, function_id function)
{
    const struct trie *trie = &tree->trie;
    SCOPED(vector) node_vector outermost = {0};
    bool is_hit = false;
    for (node_id node = TRIE_ROOT; (node = trie_next(trie, TRIE_ROOT, node, !is_hit));)
        if ((is_hit = trie_node(trie, node)->key == function))
            vector_push(&outermost, node);
    vector_sort(&outermost, compare_nodes);
    print_title(graph, catalog_name(graph->catalog, function));
    output_text(graph->out, "=============== BACKTRACE ===============\n");
    SCOPED(call_tree) struct call_tree callees;
    call_tree_init_empty(&callees);
    for (size_t i = 0; i < outermost.count; i++) {
        print_backtrace(graph, tree, outermost.items[outermost.count - 1 - i], i);
        add_subtree(&callees, tree, outermost.items[i]);
    }
    print_call_headings(graph);
    print_calls(graph, &callees);
}

static struct error *print_functions(const struct graph *graph, const struct call_tree *tree, bool *is_chosen)
{
    bool has_any = false;
    for (node_id node = 1; node < tree->trie.nodes.count; node++) {
        function_id function = trie_node(&tree->trie, node)->key;
        if (is_chosen[function])
            print_function(graph, tree, function);
        has_any |= is_chosen[function];
        is_chosen[function] = false;
    }
    return has_any ? NULL
                   : error_new("%s has no call of '%s' that passes the filters", graph->query->recording->path,
                               graph->options->function);
}

// ---- Tasks ----

// A trie whose keys are tasks. A thread is below the first of its process, and that below the first of its parent.
static void arrange_tasks(const struct query *query, struct trie *trie)
{
    const struct recording *recording = query->recording;
    SCOPED(map) struct map nodes = {0}; // by tid
    for (uint32_t index = 0; index < recording->tasks.count; index++) {
        const struct task *task = &recording->tasks.items[index];
        int32_t parent = task->tid == task->pid ? task->parent_pid : task->pid;
        if (!query_has_task(query, index))
            continue;
        node_id node = trie_add(trie, (node_id)map_get(&nodes, (uint32_t)parent), index);
        *map_put(&nodes, (uint32_t)task->tid) = node;
    }
}

static void print_tasks(const struct graph *graph)
{
    enum { WIDTH = 6 };
    const struct task *tasks = graph->query->recording->tasks.items;
    SCOPED(trie) struct trie trie;
    trie_init(&trie);
    arrange_tasks(graph->query, &trie);
    output_text(graph->out, "========== TASK GRAPH ==========\n");
    print_headings(graph, "TASK NAME");
    SCOPED(vector) byte_vector indent = {0};
    vector_reserve(&indent, 1);
    bool was_process = false;
    for (node_id id = TRIE_ROOT; (id = trie_next(&trie, TRIE_ROOT, id, true));) {
        const struct trie_node *node = trie_node(&trie, id);
        const struct task *task = &tasks[node->key];
        bool is_child = node->parent != TRIE_ROOT, is_process = task->tid == task->pid;
        indent.count = is_child ? (node->depth - 2UL) * WIDTH : 0;
        if (is_child && (is_process || was_process)) {
            print_fields(graph, NULL);
            output_bytes(graph->out, indent.items, indent.count);
            output_text(graph->out, " |    \n");
        }
        uint64_t life = task->end - task->start;
        print_fields(graph, (uint64_t[FIELD_COUNT]){life, life - task->idle, [TID] = (uint32_t)task->tid});
        output_bytes(graph->out, indent.items, indent.count);
        output_text(graph->out, !is_child ? "" : is_process ? " +----" : " +-");
        output_printable(graph->out, task->name);
        output_text(graph->out, "\n");
        vector_append(&indent, node->next_sibling ? " |    " : "      ", WIDTH);
        was_process = is_child && is_process;
    }
    output_text(graph->out, "\n");
}

struct error *graph_print(struct query *query, const struct graph_options *options, struct output *out)
{
    struct graph graph = {.query = query, .catalog = &query->recording->catalog, .options = options, .out = out};
    TRY(parse_fields(options, &graph.shown));
    if (options->of_tasks) {
        print_tasks(&graph);
        return NULL;
    }
    SCOPED(memory) bool *is_chosen = NULL;
    if (options->function)
        TRY(query_choose_functions(query, "graph", options->function, &is_chosen));
    SCOPED(call_tree) struct call_tree tree = {0};
    TRY(call_tree_init(&tree, query, &(struct call_tree_options){.merges_names = true}));
    if (options->function)
        return print_functions(&graph, &tree, is_chosen);
    if (tree.trie.nodes.count > 1)
        print_whole(&graph, &tree);
    return NULL;
}
