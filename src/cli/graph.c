#include "views/graph.h"

#include "cli/analysis.h"

#define GRAPH(member) offsetof(struct graph_options, member)

static const struct option_group graph_group = {
    "Graph",
    (const struct option_row[]){
        {"output-fields", 'f', OPTION_TEXT, GRAPH(fields), "FIELD,...",
         "total, self, addr, or with --task tid; all, none, +FIELD"},
        {"task", 0, OPTION_FLAG, GRAPH(of_tasks), NULL, "the tree of processes and threads"},
        {"srcline", 0, OPTION_FLAG, GRAPH(srcline), NULL, "the source line of each function"},
        {0},
    },
};

struct settings {
    struct analysis_settings analysis;
    struct graph_options graph;
};

// A function may share its name with a file, as main does with many a program.
static struct error *sort_operands(struct settings *settings, char **operands)
{
    for (; *operands; operands++)
        if (formats_recognise(*operands) || (strchr(*operands, '/') && !strstr(*operands, "operator")))
            vector_push(&settings->analysis.inputs, *operands);
        else if (settings->graph.function)
            return error_new("neither '%s' nor '%s' is a recording, and graph takes one function",
                             settings->graph.function, *operands);
        else
            settings->graph.function = *operands;
    return NULL;
}

static struct error *run(void *context, char **operands, int *status)
{
    (void)status;
    struct settings *settings = context;
    SCOPED(analysis) struct analysis analysis = {0};
    TRY(sort_operands(settings, operands));
    TRY(graph_check(&settings->graph));
    TRY(analysis_open(&analysis, &settings->analysis, (char *[]){NULL}));
    if (settings->graph.srcline)
        catalog_find_sources(&analysis.recording->catalog, &user_notices);
    TRY(graph_print(analysis.query, &settings->graph, analysis.out));
    return analysis_end(&analysis, !settings->graph.of_tasks);
}

const struct command graph_command = {
    .name = "graph",
    .operands = "[RECORDING...] [FUNC]",
    .summary = "Print the call tree, or the backtraces and callees of one function.",
    .uses = {{&graph_group, offsetof(struct settings, graph)}, ANALYSIS_USES, {&uftrace_group, 0}},
    .settings_size = sizeof(struct settings),
    .run = run,
};
