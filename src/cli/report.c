#include "views/report.h"

#include "cli/analysis.h"

#define REPORT(member) offsetof(struct report_options, member)

const struct option_group report_group = {
    "Report",
    (const struct option_row[]){
        {"output-fields", 'f', OPTION_TEXT, REPORT(fields), "FIELD,...",
         "total, self, call, size, p50, p90, p99, and total- or self- with\n"
         "                              avg, min or max; all, none, +FIELD"},
        {"sort", 's', OPTION_TEXT, REPORT(sort), "KEY,...", "sort by these fields, or func (default: total)"},
        {"avg-total", 0, OPTION_FLAG, REPORT(avg_total), NULL, "the average, least and most total time"},
        {"avg-self", 0, OPTION_FLAG, REPORT(avg_self), NULL, "the average, least and most self time"},
        {"task", 0, OPTION_FLAG, REPORT(by_task), NULL, "a row for each task, not each function"},
        {"format", 0, OPTION_TEXT, REPORT(format), "text|csv", "csv gives whole nanoseconds"},
        {"srcline", 0, OPTION_FLAG, REPORT(srcline), NULL, "the source line of each function"},
        {0},
    },
};

struct settings {
    struct analysis_settings analysis;
    struct report_options report;
};

static struct error *run(void *context, char **operands, int *status)
{
    (void)status;
    const struct settings *settings = context;
    SCOPED(analysis) struct analysis analysis = {0};
    TRY(report_check(&settings->report));
    TRY(analysis_open(&analysis, &settings->analysis, operands));
    if (settings->report.srcline)
        catalog_find_sources(&analysis.recording->catalog, &user_notices);
    TRY(report_print(analysis.query, &settings->report, analysis.out));
    return analysis_end(&analysis, true);
}

const struct command report_command = {
    .name = "report",
    .operands = "[RECORDING]",
    .summary = "Print a table of functions, with their times and calls.",
    .uses = {{&report_group, offsetof(struct settings, report)}, ANALYSIS_USES, {&uftrace_group, 0}},
    .settings_size = sizeof(struct settings),
    .run = run,
};
