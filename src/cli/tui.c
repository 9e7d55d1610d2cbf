#include "views/tui/tui.h"

#include "cli/analysis.h"
#include "cli/minder.h"

static struct error *run(void *context, char **operands, int *status)
{
    (void)status;
    struct analysis_settings *settings = context;
    if (!isatty(STDOUT_FILENO))
        return error_new("tui needs a terminal; 'calltrie graph' and 'calltrie report' print text");
    SCOPED(analysis) struct analysis analysis = {0};
    settings->no_pager = true;
    TRY(analysis_open(&analysis, settings, operands));
    minder_hide_progress();
    bool is_whole = false;
    TRY(tui_run(analysis.query, &is_whole));
    return analysis_end(&analysis, is_whole);
}

const struct command tui_command = {
    .name = "tui",
    .operands = "[RECORDING...]",
    .summary = "Browse a recording in the terminal.",
    .uses = {{&filter_group, offsetof(struct analysis_settings, filter)},
             {&input_group, 0},
             {&display_group, 0},
             {&sample_input_group, 0},
             {&uftrace_group, 0}},
    .settings_size = sizeof(struct analysis_settings),
    .run = run,
};
