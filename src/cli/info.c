#include "views/info.h"

#include "cli/analysis.h"

static const struct option_group info_group = {
    "Info",
    (const struct option_row[]){
        {"task", 0, OPTION_FLAG, offsetof(struct info_options, tasks), NULL, "list the tasks"},
        {"symbols", 0, OPTION_FLAG, offsetof(struct info_options, symbols), NULL, "list the functions"},
        {"unpatched", 0, OPTION_FLAG, offsetof(struct info_options, unpatched), NULL,
         "list the functions that could not be traced, and why"},
        {0},
    },
};

struct settings {
    struct analysis_settings analysis;
    struct info_options info;
};

static struct error *run(void *context, char **operands, int *status)
{
    (void)status;
    struct settings *settings = context;
    if (!settings->info.symbols)
        settings->analysis.extent = settings->info.tasks ? INPUT_TASKS : INPUT_FACTS;
    SCOPED(analysis) struct analysis analysis = {0};
    TRY(analysis_open(&analysis, &settings->analysis, operands));
    info_print(analysis.recording, &settings->info, analysis.out);
    return analysis_end(&analysis, false);
}

const struct command info_command = {
    .name = "info",
    .operands = "[RECORDING]",
    .summary = "Print facts about a recording: the machine, the program, and what was traced.",
    .uses = {{&info_group, offsetof(struct settings, info)},
             {&input_group, 0},
             {&output_group, 0},
             {&display_group, 0},
             {&uftrace_group, 0}},
    .settings_size = sizeof(struct settings),
    .run = run,
};
