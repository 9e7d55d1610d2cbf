#include "views/top.h"
#include "base/clock.h"

#include "base/text.h"
#include "cli/analysis.h"
#include "cli/panel.h"
#include "cli/record.h"
#include "sample/sampler.h"
#include "trace/clock.h"

#include <fcntl.h>

struct settings {
    struct record_settings record;
    struct analysis_settings analysis;
    const char *interval, *sort, *rows, *frequency;
    bool samples;
};

#define TOP(member) offsetof(struct settings, member)

static const struct option_group top_group = {
    "Top",
    (const struct option_row[]){
        {"sample", 0, OPTION_FLAG, TOP(samples), NULL, "sample the time on the processor in place of tracing"},
        {"freq", 0, OPTION_TEXT, TOP(frequency), "RATE", "samples a second (default: 1000)"},
        {"interval", 0, OPTION_TEXT, TOP(interval), "SECONDS", "the time between tables (default: 1)"},
        {"sort", 's', OPTION_TEXT, TOP(sort), "self|total|call", "the order of the rows (default: self)"},
        {"rows", 0, OPTION_TEXT, TOP(rows), "COUNT", "no more rows than this (default: what fits, or 20)"},
        {"output", 'o', OPTION_UNSUPPORTED, 0, "FILE",
         "top keeps no file; 'calltrie record --summary' keeps a small one"},
        {"data", 'd', OPTION_UNSUPPORTED, 0, "FILE", "'calltrie report' shows a recording"},
        {0},
    },
};

enum { FIRST_WAIT = 250 * MILLISECOND, USUAL_ROWS = 20, HEADINGS = 2 };

struct top {
    struct watcher watcher;
    struct sample_tap tap;
    struct activity activity;
    struct panel panel;
    struct top_layout layout;
    enum demangling demangling;
    char *subject;
    uint64_t interval, rows; // the latter is zero for the default
    uint64_t start, shown_at, due;
};

static void top_fini(struct top *top)
{
    panel_fini(&top->panel);
    activity_fini(&top->activity);
    sample_tap_fini(&top->tap);
    free(top->subject);
}
SCOPE_FINISHES(top)

static char *make_table(struct top *top, uint64_t now)
{
    struct top_layout *layout = &top->layout;
    size_t height = panel_height();
    layout->row_limit = top->rows ? top->rows : height ? height - HEADINGS : USUAL_ROWS;
    layout->span = now - (layout->shows_earlier ? top->start : top->shown_at);
    SCOPED(vector) byte_vector table = {0};
    top_table(&top->activity, layout, &table);
    SCOPED(memory)
    char *part =
        layout->shows_earlier ? NULL : memory_format("the last %.2f s of", (double)layout->span / (double)SECOND);
    return memory_format("%s, %s: %s %.2f s\n%.*s", top->subject, layout->is_sampled ? "sampled" : "traced",
                         part ? part : "all", (double)(now - top->start) / (double)SECOND, (int)table.count,
                         table.items);
}

static void show_if_due(struct top *top, uint64_t now)
{
    if (!top->start) {
        top->start = top->shown_at = now;
        top->due = now + MIN(top->interval, FIRST_WAIT);
    }
    if (now < top->due)
        return;
    activity_settle(&top->activity, now);
    panel_show(&top->panel, make_table(top, now));
    activity_age(&top->activity);
    top->shown_at = now;
    top->due = MAX(top->due + top->interval, now + top->interval / 2);
}

static struct error *show_whole_run(struct top *top)
{
    uint64_t now = monotonic_now();
    panel_fini(&top->panel);
    activity_age(&top->activity);
    top->layout.shows_earlier = true;
    top->start = top->start ? top->start : now;
    SCOPED(memory) char *table = make_table(top, now);
    SCOPED(pager) struct pager *pager = NULL;
    TRY(pager_create("no", true, &pager));
    output_text(&pager->out, table);
    return pager_finish(pager);
}

// ---- Traced ----

static void take_calls(struct watcher *watcher, struct recording *recording, struct call_batch batch)
{
    struct top *top = (struct top *)watcher;
    recording->catalog.demangling = top->demangling;
    activity_add_calls(&top->activity, &recording->catalog, batch);
}

static void catch_up_with_calls(struct watcher *watcher, struct recording *recording, uint64_t time)
{
    (void)recording;
    show_if_due((struct top *)watcher, time);
}

static struct error *trace(struct top *top, struct settings *settings, char **operands, int *status)
{
    if (settings->frequency)
        return error_new("--freq goes with --sample");
    if (settings->record.filter.weights.count || settings->record.recorder.planner.selection.no_time)
        return error_new("top shows times, so it does not go with --weight or --no-time");
    top->watcher = (struct watcher){take_calls, catch_up_with_calls};
    settings->record.recorder.watcher = &top->watcher;
    SCOPED(recorder) struct recorder *recorder = NULL;
    TRY(record_prepare(&settings->record, operands, "the table", status, &recorder));
    TRY(recorder_run_unwritten(recorder, status));
    TRY(show_whole_run(top));
    recorder_explain(recorder);
    return NULL;
}

// ---- Sampled ----

static void take_samples(void *context, struct sample_batch batch)
{
    struct top *top = context;
    activity_add_samples(&top->activity, top->tap.recording->samples, batch);
}

static void catch_up_with_samples(void *top)
{
    show_if_due(top, monotonic_now());
}

// The settings start out as all zeroes.
static bool has_tracing_options(const struct record_settings *settings)
{
    static const uint8_t none[sizeof(*settings)];
    return memcmp((const uint8_t *)settings, none, sizeof(none)) != 0;
}

// Takes out of the settings those that a sampler has too.
static struct error *take_sampler_options(struct settings *settings, struct sampler_options *out, int32_t *pid)
{
    const char *process = MOVE(settings->record.recorder.pid), *duration = MOVE(settings->record.recorder.duration);
    uint64_t number = 0;
    if (!process == !out->program)
        return error_new("name either a program to sample, or a process with -p");
    if (process)
        TRY(text_to_number("-p", process, 1, INT32_MAX, &number));
    *pid = (int32_t)number;
    out->pids = (pid_vector){pid, process != NULL};
    if (duration)
        TRY(text_to_period("--duration", duration, SECOND, &out->duration));
    if (settings->frequency)
        TRY(text_to_number("--freq", settings->frequency, 1, UINT32_MAX, &out->frequency));
    if (has_tracing_options(&settings->record))
        return error_new("--sample takes no filters or options of tracing; 'calltrie report' filters samples");
    return NULL;
}

static struct error *sample(struct top *top, struct settings *settings, char **operands, int *status)
{
    SCOPED(descriptor) int nowhere = open("/dev/null", O_WRONLY | O_CLOEXEC);
    if (nowhere < 0)
        return error_system("/dev/null");
    struct sampler_options options = {.path = "/dev/null",
                                      .descriptor = nowhere,
                                      .events = {(const char *[]){"cpu-clock"}, 1},
                                      .program = *operands ? operands : NULL,
                                      .tap = &top->tap};
    int32_t pid = 0;
    TRY(take_sampler_options(settings, &options, &pid));
    top->tap = (struct sample_tap){catch_up_with_samples, top->demangling, {SAMPLE_CHAIN, take_samples, top}};
    TRY(sampler_run(&options, &user_notices, status, NULL));
    return show_whole_run(top);
}

static struct error *parse(const struct settings *settings, struct top *top)
{
    static const char *const keys[] = {[TOP_BY_SELF] = "self", [TOP_BY_TOTAL] = "total", [TOP_BY_COUNT] = "call"};
    size_t key = TOP_BY_SELF;
    struct input_options input;
    TRY(analysis_input_options(&settings->analysis, &input));
    if (settings->sort)
        TRY(text_choose("-s", settings->sort, keys, &key));
    if (settings->rows)
        TRY(text_to_number("--rows", settings->rows, 1, FUNCTION_LIMIT, &top->rows));
    if (settings->interval)
        TRY(text_to_nanoseconds("--interval", settings->interval, SECOND, &top->interval));
    if (top->interval < 100UL * MILLISECOND || top->interval > 86400UL * SECOND)
        return error_new("--interval: it must be from 0.1 seconds to a day");
    top->demangling = input.demangling;
    top->layout = (struct top_layout){.key = (enum top_key)key, .is_sampled = settings->samples};
    return NULL;
}

static struct error *run(void *context, char **operands, int *status)
{
    struct settings *settings = context;
    const char *pid = settings->record.recorder.pid;
    SCOPED(memory)
    char *subject = *operands ? memory_format("%s", basename(*operands)) : memory_format("process %s", pid ? pid : "");
    SCOPED(top) struct top top = {.interval = SECOND, .subject = text_printable(subject)};
    TRY(parse(settings, &top));
    return (settings->samples ? sample : trace)(&top, settings, operands, status);
}

const struct command top_command = {
    .name = "top",
    .operands = "PROGRAM [ARGUMENT...]",
    .summary = "Show a table of the busiest functions of a program or process, which updates itself.",
    .uses = {{&top_group, 0},
             {&tracing_group, TOP(record)},
             {&filter_group, TOP(record.filter)},
             {&display_group, TOP(analysis)},
             {&uftrace_group, 0}},
    .settings_size = sizeof(struct settings),
    .runs_program = true,
    .run = run,
};
