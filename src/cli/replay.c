#include "views/replay.h"

#include "cli/analysis.h"

#define REPLAY(member) offsetof(struct replay_options, member)

const struct option_group replay_group = {
    "Replay",
    (const struct option_row[]){
        {"output-fields", 'f', OPTION_TEXT, REPLAY(fields), "FIELD,...",
         "duration, tid, addr, time, delta, elapsed, task, module; all, none, +FIELD"},
        {"fold", 0, OPTION_FLAG, REPLAY(fold), NULL, "a run of identical calls once, with its count and total time"},
        {"flat", 0, OPTION_FLAG, REPLAY(flat), NULL, "one plain line for each entry and exit"},
        {"column-view", 0, OPTION_FLAG, REPLAY(column_view), NULL, "each task in a column of its own"},
        {"column-offset", 0, OPTION_TEXT, REPLAY(column_offset), "LEVELS", "the width of those columns (default: 8)"},
        {"task-newline", 0, OPTION_FLAG, REPLAY(task_newline), NULL, "an empty line where the task changes"},
        {"no-comment", 0, OPTION_FLAG, REPLAY(no_comment), NULL, "no function name after a closing brace"},
        {"no-merge", 0, OPTION_FLAG, REPLAY(no_merge), NULL, "two lines even for a call that makes none"},
        {"no-args", 0, OPTION_FLAG, REPLAY(no_args), NULL, "no arguments or return values"},
        {"libname", 0, OPTION_FLAG, REPLAY(libname), NULL, "the library of each library call"},
        {"srcline", 0, OPTION_FLAG, REPLAY(srcline), NULL, "the source line of each function"},
        {0},
    },
};

struct settings {
    struct analysis_settings analysis;
    struct replay_options replay;
};

static struct error *run(void *context, char **operands, int *status)
{
    (void)status;
    const struct settings *settings = context;
    SCOPED(analysis) struct analysis analysis = {0};
    TRY(replay_check(&settings->replay));
    TRY(analysis_open(&analysis, &settings->analysis, operands));
    TRY(analysis_need_trace(&analysis, "replay"));
    if (settings->replay.srcline)
        catalog_find_sources(&analysis.recording->catalog, &user_notices);
    TRY(replay_print(analysis.query, &settings->replay, analysis.out));
    return analysis_end(&analysis, true);
}

const struct command replay_command = {
    .name = "replay",
    .operands = "[RECORDING]",
    .summary = "Print a recording's calls in the order of their times.",
    .uses = {{&replay_group, offsetof(struct settings, replay)}, ANALYSIS_USES, {&uftrace_group, 0}},
    .settings_size = sizeof(struct settings),
    .run = run,
};
