#include "cli/record.h"

#include "base/file.h"
#include "cli/analysis.h"
#include "trace/summarizer.h"

#define RECORD(member) offsetof(struct record_settings, member)

const struct option_group tracing_group = {
    "Tracing",
    (const struct option_row[]){
        {"patch", 'P', OPTION_LETTERED, RECORD(recorder.planner.selection.patches), "FUNC",
         "of the executable, trace only FUNC; FUNC@LIBRARY adds a library's"},
        {"unpatch", 'U', OPTION_LETTERED, RECORD(recorder.planner.selection.patches), "FUNC", "do not trace FUNC"},
        {"nest-libcall", 'l', OPTION_FLAG, RECORD(recorder.planner.selection.nest_libcall), NULL,
         "also the calls from one library to another"},
        {"argument", 'A', OPTION_LIST, RECORD(filter.arguments), "FUNC[@ARGUMENTS]",
         "record arguments, such as open@arg1/s,arg2/x"},
        {"retval", 'R', OPTION_LIST, RECORD(filter.results), "FUNC[@retval/FORMAT]", "record the return value"},
        {"auto-args", 'a', OPTION_FLAG, RECORD(recorder.planner.auto_args), NULL,
         "record both, for all functions whose types are known"},
        {"srcline", 0, OPTION_FLAG, RECORD(recorder.planner.srcline), NULL, "the source line of each function"},
        {"no-randomize-addr", 0, OPTION_FLAG, RECORD(recorder.no_randomize), NULL,
         "run the program at the same addresses each time"},
        {"output", 'o', OPTION_TEXT, RECORD(output), "FILE",
         "the recording (default: " RECORDING_NAME "); an earlier one becomes FILE.old"},
        {"data", 'd', OPTION_TEXT, RECORD(output), "FILE", "the same"},
        {0},
    },
};

static const struct option_group summary_group = {
    "Summary",
    (const struct option_row[]){
        {"summary", 0, OPTION_FLAG, RECORD(summarizes), NULL,
         "keep counts, times and histograms by path, not each call"},
        {0},
    },
};

// uftrace takes these with any command.
static const struct option_group no_display_group = {
    "",
    (const struct option_row[]){
        {"no-pager", 0, OPTION_IGNORED},
        {"color", 0, OPTION_IGNORED, .argument = "WHEN"},
        {"demangle", 0, OPTION_IGNORED, .argument = "STYLE"},
        {0},
    },
};

struct error *record_prepare(struct record_settings *settings, char **operands, const char *name, int *status,
                             struct recorder **out)
{
    if (!*operands)
        return error_new("name a program to trace; see 'calltrie --help'");
    if (settings->output && strcmp(settings->output, "-") == 0)
        return error_new("-o: standard output stays the program's; name a file");
    struct stat program, output;
    if (stat(*operands, &program) == 0 && stat(name, &output) == 0 && program.st_dev == output.st_dev &&
        program.st_ino == output.st_ino)
        return error_new("-o: %s is the program, which the recording would replace", name);
    settings->recorder.filter = &settings->filter;
    return recorder_create(&settings->recorder, operands, name, &user_notices, status, out);
}

static struct error *run(void *context, char **operands, int *status)
{
    struct record_settings *settings = context;
    const char *path = settings->output ? settings->output : RECORDING_NAME;
    SCOPED(recorder) struct recorder *recorder = NULL;
    SCOPED(descriptor) int descriptor = -1;
    SCOPED(summarizer) struct summarizer summarizer;
    summarizer_init(&summarizer);
    settings->recorder.watcher = settings->summarizes ? &summarizer.watcher : NULL;
    TRY(record_prepare(settings, operands, path, status, &recorder));
    TRY(file_create_recording(path, &descriptor));
    TRY(settings->summarizes ? summarizer_run(&summarizer, recorder, descriptor, status)
                             : recorder_run(recorder, descriptor, status));
    recorder_explain(recorder);
    return NULL;
}

const struct command record_command = {
    .name = "record",
    .operands = "PROGRAM [ARGUMENT...]",
    .summary = "Run a program, and write every call that it makes to a file.",
    .uses = {{&tracing_group, 0},
             {&summary_group, 0},
             {&filter_group, RECORD(filter)},
             {&no_display_group, 0},
             {&uftrace_group, 0}},
    .settings_size = sizeof(struct record_settings),
    .runs_program = true,
    .run = run,
};
