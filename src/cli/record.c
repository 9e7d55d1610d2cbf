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
        {"pid", 'p', OPTION_TEXT, RECORD(recorder.pid), "PID", "attach to a running process, until Ctrl-C"},
        {"duration", 0, OPTION_TEXT, RECORD(recorder.duration), "TIME", "stop tracing after TIME, such as 10s"},
        {"no-time", 0, OPTION_FLAG, RECORD(recorder.planner.selection.no_time), NULL,
         "paths and counts only, which is quicker"},
        {"signal", 0, OPTION_LIST, RECORD(recorder.signals), "SIGNAL@ACTION",
         "trace_on, trace_off or finish when the program gets SIGNAL"},
        {"watch", 'W', OPTION_LIST, RECORD(recorder.planner.selection.watches), "cpu|var:NAME",
         "note where a thread changes processor, or a variable its value"},
        {"output", 'o', OPTION_TEXT, RECORD(output), "FILE",
         "the recording (default: " RECORDING_NAME "); an earlier one becomes FILE.old"},
        {"data", 'd', OPTION_TEXT, RECORD(output), "FILE", "the same"},
        {0},
    },
};

static const struct option_group bounds_group = {
    "Bounds (SIZE is in bytes, or with K, M or G)",
    (const struct option_row[]){
        {"ring", 0, OPTION_TEXT, RECORD(recorder.ring), "SIZE",
         "keep only the latest calls; write them at the end, and to\n"
         "                              FILE.N on SIGUSR2 or a snapshot trigger"},
        {"max-size", 0, OPTION_TEXT, RECORD(recorder.max_size), "SIZE", "stop recording when the file is that large"},
        {"rotate", 0, OPTION_TEXT, RECORD(recorder.rotate), "COUNT",
         "or then go on in a new file, and keep COUNT old ones as FILE.N"},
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
    if (!*operands == !settings->recorder.pid)
        return error_new("name either a program to trace, or a process with -p; see 'calltrie --help'");
    if (settings->output && strcmp(settings->output, "-") == 0)
        return error_new("-o: standard output stays the program's; name a file");
    struct stat program, output;
    if (*operands && stat(*operands, &program) == 0 && stat(name, &output) == 0 && program.st_dev == output.st_dev &&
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
             {&bounds_group, 0},
             {&filter_group, RECORD(filter)},
             {&no_display_group, 0},
             {&uftrace_group, 0}},
    .settings_size = sizeof(struct record_settings),
    .runs_program = true,
    .run = run,
};
