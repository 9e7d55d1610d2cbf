// The format of Valgrind's callgrind, which KCachegrind reads. A function's costs stand at the line of its definition.
#include "base/text.h"
#include "model/call_graph.h"
#include "views/export/export.h"
#include "views/words.h"

#include <ctype.h>
#include <inttypes.h>

// Each kind of name is numbered by itself, and written in full only the first time.
struct callgrind {
    struct output *out;
    struct catalog *catalog;
    const struct call_graph *graph;
    struct interner objects, files, functions;
};

static void print_name(struct output *out, const char *prefix, const char *key, struct interner *known,
                       const char *name)
{
    size_t count = known->strings.count;
    uint32_t id = interner_add(known, name);
    output_format(out, "%s%s=(%u)%s", prefix, key, id + 1, id == count ? " " : "");
    if (id == count)
        output_printable(out, *name ? name : "???");
    output_text(out, "\n");
}

// `prefix` is "c" for a callee. Returns the line.
static uint32_t print_function(struct callgrind *self, const char *prefix, uint32_t vertex)
{
    function_id id = self->graph->vertices.items[vertex].function;
    bool is_root = vertex == GRAPH_ROOT;
    const struct function *function = is_root ? NULL : catalog_function(self->catalog, id);
    print_name(self->out, prefix, "ob", &self->objects, is_root ? "" : catalog_module_name(self->catalog, id));
    print_name(self->out, prefix, *prefix ? "fi" : "fl", &self->files, is_root ? "" : function->file);
    print_name(self->out, prefix, "fn", &self->functions, is_root ? "(all)" : catalog_name(self->catalog, id));
    return is_root ? 0 : function->line;
}

static void print_header(const struct export_job *job, uint64_t total)
{
    SCOPED(memory)
    char *event = memory_require(strdup(job->query->unit == UNIT_NANOSECONDS ? "ns" : query_measure(job->query)));
    for (char *at = event; *at; at++)
        *at = isalnum((uint8_t)*at) ? *at : '_';
    output_format(job->out,
                  "# callgrind format\nversion: 1\ncreator: calltrie-" CALLTRIE_VERSION "\ncmd: %s\npositions: line\n"
                  "events: %s\nsummary: %" PRIu64 "\n",
                  recording_title(job->query->recording), isalpha((uint8_t)*event) ? event : "weight", total);
}

static int compare_callers(const void *left, const void *right)
{
    const struct edge *a = left, *b = right;
    return COMPARE(trie_edge(a->caller, a->callee), trie_edge(b->caller, b->callee));
}

struct error *export_callgrind(const struct export_job *job)
{
    SCOPED(call_tree) struct call_tree tree = {0};
    SCOPED(call_graph) struct call_graph graph = {0};
    struct outline outline;
    TRY(outline_of_query(job->query, &tree, &outline));
    call_graph_init(&graph, &outline, true);
    vector_sort(&graph.edges, compare_callers);
    struct callgrind self = {job->out, outline_catalog(&outline), &graph};
    print_header(job, outline_total(&outline));
    size_t next = 0;
    for (uint32_t vertex = 0; vertex < graph.vertices.count; vertex++) {
        output_text(job->out, "\n");
        uint32_t line = print_function(&self, "", vertex);
        output_format(job->out, "%u %" PRIu64 "\n", line, graph.vertices.items[vertex].weights.self);
        // Readers add up the calls to a function for its total, so a recursion must give its time only once. They take
        // the cost after a count of zero for the caller's own.
        for (; next < graph.edges.count && graph.edges.items[next].caller == vertex; next++) {
            const struct edge *edge = &graph.edges.items[next];
            uint32_t target = print_function(&self, "c", edge->callee);
            output_format(job->out, "calls=%" PRIu64 " %u\n%u %" PRIu64 "\n", MAX(edge->count, 1), target, line,
                          edge->outer_time);
        }
    }
    interner_fini(&self.objects);
    interner_fini(&self.files);
    interner_fini(&self.functions);
    return NULL;
}
