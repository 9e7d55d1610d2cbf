#include "views/report.h"

#include "base/text.h"
#include "cli/analysis.h"
#include "model/call_samples.h"
#include "model/explain.h"
#include "views/sample_report.h"

#define REPORT(member) offsetof(struct report_options, member)

const struct option_group report_group = {
    "Report",
    (const struct option_row[]){
        {"output-fields", 'f', OPTION_TEXT, REPORT(fields), "FIELD,...",
         "total, self, call, size, p50, p90, p99, and total- or self- with\n"
         "                              avg, min or max; all, none, +FIELD"},
        {"sort", 's', OPTION_TEXT, REPORT(sort), "KEY,...",
         "sort by these fields, or func (default: total). For samples, the\n"
         "                              keys of a row: comm, pid, tid, dso, symbol, vaddr_in_file, srcline;\n"
         "                              with -b, dso_from, dso_to, symbol_from, symbol_to"},
        {"avg-total", 0, OPTION_FLAG, REPORT(avg_total), NULL, "the average, least and most total time"},
        {"avg-self", 0, OPTION_FLAG, REPORT(avg_self), NULL, "the average, least and most self time"},
        {"task", 0, OPTION_FLAG, REPORT(by_task), NULL, "a row for each task, not each function"},
        {"format", 0, OPTION_TEXT, REPORT(format), "text|csv|json", "csv and json give whole nanoseconds"},
        {"srcline", 0, OPTION_FLAG, REPORT(srcline), NULL, "the source line of each function"},
        {0},
    },
};

struct settings {
    struct analysis_settings analysis;
    struct report_options report;
    struct sample_report_options samples;
    struct report_diff_options diff;
    const char *other;
    bool no_demangle;
};

static const struct option_group report_diff_group = {
    "Difference, in uftrace's layout",
    (const struct option_row[]){
        {"diff", 0, OPTION_TEXT, offsetof(struct settings, other), "FILE",
         "what FILE takes, less what the input takes"},
        {"diff-policy", 0, OPTION_TEXT, offsetof(struct settings, diff.policy), "WORD,...",
         "abs or no-abs, no-percent or percent, compact or full"},
        {"sort-column", 0, OPTION_TEXT, offsetof(struct settings, diff.sort_column), "0|1|2",
         "sort by the input, by FILE, or by the change (default)"},
        {0},
    },
};

#define SAMPLES(member) offsetof(struct settings, samples.member)

static const struct option_group sample_report_group = {
    "Report on samples (--children, -g and -n also give a trace this layout)",
    (const struct option_row[]){
        {"children", 0, OPTION_FLAG, SAMPLES(children), NULL, "what a row weighs with its callees, and by itself"},
        {"call-graph", 'g', OPTION_CHOICE, SAMPLES(callgraph), "caller|callee", "that, and a tree under each row"},
        {"no-children", 0, OPTION_FLAG, SAMPLES(no_children), NULL, "only what a row weighs by itself, even with -g"},
        {"full-callgraph", 0, OPTION_FLAG, SAMPLES(full_callgraph), NULL, "also the trees that repeat part of another"},
        {"max-stack", 0, OPTION_TEXT, SAMPLES(max_stack), "DEPTH", "no more than DEPTH levels of a tree"},
        {"percent-limit", 0, OPTION_TEXT, SAMPLES(percent_limit), "PERCENT", "no row or branch of a tree below it"},
        {"show-nr-samples", 'n', OPTION_FLAG, SAMPLES(counts_samples), NULL, "how many samples each row has"},
        {"branch-stack", 'b', OPTION_FLAG, SAMPLES(branches), NULL, "count taken branches"},
        {"raw-period", 0, OPTION_FLAG, SAMPLES(raw_period), NULL, "weights in place of percentages"},
        {"print-event-count", 0, OPTION_FLAG, SAMPLES(event_count), NULL, "weights as well"},
        {"csv", 0, OPTION_FLAG, SAMPLES(csv), NULL, "comma-separated values"},
        {"csv-separator", 0, OPTION_TEXT, SAMPLES(csv_separator), "TEXT", "in place of the comma"},
        {"no-show-ip", 0, OPTION_FLAG, SAMPLES(no_show_ip), NULL, "one row for all of a file that has no symbol"},
        {"no-demangle", 0, OPTION_FLAG, offsetof(struct settings, no_demangle), NULL, "symbols as they are"},
        {"stdio", 0, OPTION_IGNORED},
        {"no-inline", 0, OPTION_IGNORED},
        {"force", 0, OPTION_IGNORED},
        {"filter-file", 0, OPTION_UNSUPPORTED, 0, "FILE", "-r chooses a span of time"},
        {0},
    },
};

static const struct option_group sample_choice_group = {
    "Which samples (a LIST is numbers and ranges such as 1,4-6)",
    (const struct option_row[]){
        {"pids", 0, OPTION_LIST, SAMPLES(choice.included[CHOICE_PID]), "LIST", "only these processes"},
        {"tids", 0, OPTION_LIST, SAMPLES(choice.included[CHOICE_TID]), "LIST", "only these threads"},
        {"cpu", 0, OPTION_LIST, SAMPLES(choice.included[CHOICE_CPU]), "LIST", "only these processors"},
        {"include-pid", 0, OPTION_LIST, SAMPLES(choice.included[CHOICE_PID]), "LIST", NULL},
        {"include-tid", 0, OPTION_LIST, SAMPLES(choice.included[CHOICE_TID]), "LIST", NULL},
        {"exclude-pid", 0, OPTION_LIST, SAMPLES(choice.excluded[CHOICE_PID]), "LIST", "not these processes"},
        {"exclude-tid", 0, OPTION_LIST, SAMPLES(choice.excluded[CHOICE_TID]), "LIST", "not these threads"},
        {"include-process-name", 0, OPTION_LIST, SAMPLES(choice.included[CHOICE_PROCESS_NAME]), "REGEX",
         "only processes whose name matches"},
        {"exclude-process-name", 0, OPTION_LIST, SAMPLES(choice.excluded[CHOICE_PROCESS_NAME]), "REGEX", "not those"},
        {"include-thread-name", 0, OPTION_LIST, SAMPLES(choice.included[CHOICE_THREAD_NAME]), "REGEX",
         "only threads whose name matches"},
        {"exclude-thread-name", 0, OPTION_LIST, SAMPLES(choice.excluded[CHOICE_THREAD_NAME]), "REGEX", "not those"},
        {"comms", 0, OPTION_LIST, SAMPLES(comms), "NAME,...", "only the rows of these commands"},
        {"dsos", 0, OPTION_LIST, SAMPLES(dsos), "FILE,...", "only the rows of these files, by path or name"},
        {"symbols", 0, OPTION_LIST, SAMPLES(symbols), "NAME;...", "only the rows of these symbols"},
        {0},
    },
};

static bool wants_sample_layout(const struct sample_report_options *options)
{
    return options_are_given(options, sizeof(*options));
}

static struct error *take_shared_options(const struct report_options *trace, struct sample_report_options *out)
{
    static const char *const formats[] = {"text", "csv", "json"};
    size_t format = 0;
    if (trace->fields || trace->avg_total || trace->avg_self)
        return error_new("-f, --avg-total and --avg-self belong to the table of a trace's calls; for samples, "
                         "--children, -n and --sort choose the columns");
    if (trace->format)
        TRY(text_choose("--format", trace->format, formats, &format));
    out->csv |= format == 1;
    out->is_json = format == 2;
    out->sort = trace->sort      ? trace->sort
                : trace->by_task ? "comm,pid,tid"
                : trace->srcline ? "comm,pid,tid,dso,symbol,srcline"
                                 : NULL;
    return NULL;
}

static struct error *report_samples(struct analysis *analysis, const struct settings *settings)
{
    struct recording *recording = analysis->recording;
    const struct filter_options *filter = &settings->analysis.filter;
    SCOPED(rules) struct rules *rules = NULL;
    bool has_rows = false;
    // The layout's names have their parameters.
    if (!settings->analysis.demangle)
        recording->catalog.demangling = DEMANGLE_FULL;
    TRY(rules_create(filter, &recording->catalog, &rules));
    TRY(analysis_open_output(&settings->analysis, DEFFILEMODE, &analysis->pager));
    analysis->out = &analysis->pager->out;
    TRY(sample_report_print(recording->samples, rules, &settings->samples, analysis->out, &has_rows));
    TRY(analysis_end(analysis, false));
    explain_rules(rules, false, &user_notices);
    if (!has_rows)
        notices_say(&user_notices, "%s: there are no samples to show", recording->path);
    return NULL;
}

static struct error *report_calls_as_samples(struct analysis *analysis, const struct settings *settings)
{
    SCOPED(recording) struct recording *paths = recording_create(analysis->recording->path);
    bool has_rows = false;
    TRY(analysis_begin(analysis, &settings->analysis));
    if (settings->samples.sort && strcasestr(settings->samples.sort, "srcline"))
        catalog_find_sources(&analysis->recording->catalog, &user_notices);
    samples_from_calls(analysis->query, paths);
    TRY(sample_report_print(paths->samples, NULL, &settings->samples, analysis->out, &has_rows));
    return analysis_end(analysis, true);
}

static struct error *report_calls(struct analysis *analysis, const struct settings *settings)
{
    TRY(report_check(&settings->report));
    TRY(analysis_begin(analysis, &settings->analysis));
    if (settings->report.srcline)
        catalog_find_sources(&analysis->recording->catalog, &user_notices);
    TRY(report_print(analysis->query, &settings->report, analysis->out));
    return analysis_end(analysis, true);
}

static struct error *report_difference(struct analysis *analysis, const struct settings *settings)
{
    SCOPED(analysis) struct analysis other = {0};
    if (wants_sample_layout(&settings->samples))
        return error_new("--diff does not go with the options for samples; 'calltrie diff' compares any recordings");
    TRY(analysis_open_other(&other, &settings->analysis, settings->other, NULL));
    TRY(analysis_begin(analysis, &settings->analysis));
    TRY(report_print_diff(analysis->query, other.query, &settings->report, &settings->diff, analysis->out));
    TRY(analysis_end(analysis, true));
    analysis_warn(&other);
    return NULL;
}

static struct error *run(void *context, char **operands, int *status)
{
    (void)status;
    struct settings *settings = context;
    SCOPED(analysis) struct analysis analysis = {0};
    if (settings->no_demangle)
        settings->analysis.demangle = "no";
    TRY(analysis_read(&analysis, &settings->analysis, operands));
    if (settings->other)
        return report_difference(&analysis, settings);
    if (!analysis.recording->samples && !wants_sample_layout(&settings->samples))
        return report_calls(&analysis, settings);
    TRY(take_shared_options(&settings->report, &settings->samples));
    return (analysis.recording->samples ? report_samples : report_calls_as_samples)(&analysis, settings);
}

const struct command report_command = {
    .name = "report",
    .operands = "[RECORDING...]",
    .summary = "Print a table of functions, with their times and calls or their share of the samples.",
    .uses = {{&report_group, offsetof(struct settings, report)},
             {&report_diff_group, 0},
             {&sample_report_group, 0},
             {&sample_choice_group, 0},
             ANALYSIS_USES,
             {&uftrace_group, 0}},
    .settings_size = sizeof(struct settings),
    .run = run,
};
