#include "base/file.h"
#include "cli/analysis.h"
#include "cli/record.h"
#include "cli/viewer.h"
#include "views/report.h"

struct settings {
    struct record_settings record;
    struct analysis_settings analysis;
    struct replay_options replay;
    struct report_options report;
    bool keeps, reports;
};

#define LIVE(member) offsetof(struct settings, member)

static const struct option_group live_group = {
    "Live",
    (const struct option_row[]){
        {"record", 0, OPTION_FLAG, LIVE(keeps), NULL, "keep the recording, as -o does"},
        {"report", 0, OPTION_FLAG, LIVE(reports), NULL, "print a report before the calls"},
        {0},
    },
};

static struct error *show(struct settings *settings, int descriptor, const char *name)
{
    // The recorder has applied all the other filters.
    const string_vector *weights = &settings->record.filter.weights;
    struct analysis_settings view = settings->analysis;
    view.filter = (struct filter_options){.weights = *weights, .match = settings->record.filter.match};
    struct input_options input;
    SCOPED(analysis) struct analysis analysis = {0};
    TRY(analysis_input_options(&view, &input));
    TRY(formats_open_descriptor(name, descriptor, &input, &analysis.recording));
    TRY(analysis_begin(&analysis, &view));
    bool has_both = settings->reports && !weights->count;
    output_text(analysis.out, has_both ? "#\n# calltrie report\n#\n" : "");
    if (settings->reports || weights->count)
        TRY(report_print(analysis.query, &settings->report, analysis.out));
    output_text(analysis.out, has_both ? "\n#\n# calltrie replay\n#\n" : "");
    if (!weights->count)
        TRY(replay_print(analysis.query, &settings->replay, analysis.out));
    return pager_finish(analysis.pager);
}

static struct error *check(const struct settings *settings, enum demangling *demangling)
{
    struct input_options input;
    bool color = false;
    TRY(analysis_input_options(&settings->analysis, &input));
    *demangling = input.demangling;
    TRY(pager_parse_color(settings->analysis.color, &color));
    TRY(replay_check(&settings->replay));
    return report_check(&settings->report);
}

static struct error *run(void *context, char **operands, int *status)
{
    struct settings *settings = context;
    const char *path = settings->record.output ? settings->record.output : settings->keeps ? RECORDING_NAME : NULL;
    const char *name = path ? path : "the temporary recording";
    settings->replay.srcline = settings->report.srcline = settings->record.recorder.planner.srcline;
    SCOPED(recorder) struct recorder *recorder = NULL;
    SCOPED(descriptor) int descriptor = -1;
    SCOPED(viewer)
    struct viewer viewer = {
        {.path = name, .discards = !path}, &settings->replay, settings->analysis.color, settings->analysis.no_pager};
    TRY(check(settings, &viewer.file.demangling));
    // A report comes first, and needs all the calls.
    if (!settings->reports && !settings->record.filter.weights.count)
        settings->record.recorder.watcher = viewer_watcher(&viewer);
    TRY(record_prepare(&settings->record, operands, name, status, &recorder));
    TRY(path ? file_create_recording(path, &descriptor) : file_create_temporary(&descriptor));
    viewer.file.descriptor = descriptor;
    TRY(recorder_run(recorder, descriptor, status));
    TRY(viewer.has_started ? viewer_finish(&viewer) : show(settings, descriptor, name));
    recorder_explain(recorder);
    return NULL;
}

const struct command live_command = {
    .name = "live",
    .operands = "PROGRAM [ARGUMENT...]",
    .summary = "Run a program, and print the calls that it makes.",
    .uses = {{&live_group, 0},
             {&tracing_group, LIVE(record)},
             {&filter_group, LIVE(record.filter)},
             {&replay_group, LIVE(replay)},
             {&report_group, LIVE(report)},
             {&display_group, LIVE(analysis)},
             {&uftrace_group, 0}},
    .settings_size = sizeof(struct settings),
    .runs_program = true,
    .run = run,
};
