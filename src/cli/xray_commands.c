// The commands that take llvm-xray's flags.
#include "base/text.h"
#include "cli/analysis.h"
#include "views/account.h"
#include "views/convert.h"
#include "views/stack.h"
#include "views/xray_text.h"

struct settings {
    struct analysis_settings analysis;
    struct account_options account;
    struct stack_options stack;
    const char *format, *sorts;
    bool symbolizes;
};

#define SETTING(member) offsetof(struct settings, member)

static const struct option_group llvm_group = {
    "Names",
    (const struct option_row[]){
        {"demangle", 0, OPTION_CHOICE, SETTING(analysis.demangle), "full|simple|no",
         "how C++ and Rust names are shown (default: full)"},
        {"no-demangle", 0, OPTION_NAME, SETTING(analysis.demangle), NULL, "the same as --demangle=no"},
        {0},
    },
};

// Its names are full ones, and its figures ticks.
static void follow_llvm(struct analysis_settings *settings)
{
    static const char *const full[] = {"", "true", "1"}, *const none[] = {"no-demangle", "false", "0"};
    if (!settings->demangle || text_in(settings->demangle, full, COUNT_OF(full)))
        settings->demangle = "full";
    else if (text_in(settings->demangle, none, COUNT_OF(none)))
        settings->demangle = "no";
    settings->keeps_ticks = true;
}

static struct error *open_calls(struct analysis *analysis, struct analysis_settings *settings, char **operands)
{
    follow_llvm(settings);
    settings->filter.no_sched = true; // these tables are of calls, and a switch would make a leaf an inner one
    TRY(analysis_open(analysis, settings, operands));
    if (analysis->recording->catalog.functions.count)
        return NULL;
    analysis_warn(analysis);
    return error_new("%s: No instrumented calls were accounted in the input file.", analysis->recording->path);
}

// ---- account ----

static const struct option_group account_group = {
    "Account",
    (const struct option_row[]){
        {"format", 'f', OPTION_TEXT, SETTING(account.format), "text|csv|json", "the layout (default: text)"},
        {"sort", 's', OPTION_TEXT, SETTING(account.sort), "KEY",
         "funcid (default), count, min, med, 90p, 99p, max, sum or func"},
        {"sortorder", 'r', OPTION_TEXT, SETTING(account.order), "asc|dsc", "rising (default) or falling"},
        {"top", 'p', OPTION_TEXT, SETTING(account.top), "COUNT", "only the first COUNT rows"},
        {"function", 0, OPTION_TEXT, SETTING(account.function), "FUNC", "only the rows, or the slowest calls, of FUNC"},
        {"recursive-calls-only", 0, OPTION_FLAG, SETTING(account.only_recursive), NULL,
         "only calls that take part in a recursion"},
        {"threads", 0, OPTION_FLAG, SETTING(account.threads), NULL, "the first and last timestamp of each thread"},
        {"cpus", 0, OPTION_FLAG, SETTING(account.cpus), NULL, "the first and last timestamp of each CPU"},
        {"histogram", 0, OPTION_TEXT, SETTING(account.histogram), "FUNC", "the distribution of FUNC's durations"},
        {"slowest", 0, OPTION_TEXT, SETTING(account.slowest), "COUNT", "the slowest calls, with thread, time and path"},
        {"verbose", 'v', OPTION_FLAG, SETTING(account.verbose), NULL, "first, each entry and exit"},
        {0},
    },
};

static const struct option_group deduce_group = {
    "", (const struct option_row[]){{"deduce-sibling-calls", 'd', OPTION_IGNORED}, {0}}};

static struct error *run_account(void *context, char **operands, int *status)
{
    (void)status;
    struct settings *settings = context;
    SCOPED(analysis) struct analysis analysis = {0};
    TRY(account_check(&settings->account));
    settings->analysis.wants_cpus = settings->account.cpus || settings->account.verbose;
    TRY(open_calls(&analysis, &settings->analysis, operands));
    if (!analysis.recording->is_summary)
        TRY(analysis_need_trace(&analysis, "account"));
    TRY(account_print(analysis.query, &settings->account, &user_notices, analysis.out));
    return analysis_end(&analysis, true);
}

const struct command account_command = {
    .name = "account",
    .operands = "[RECORDING...]",
    .summary = "Print each function's count of calls and the percentiles of their durations.",
    .uses = {{&account_group, 0}, {&deduce_group, 0}, {&llvm_group, 0}, ANALYSIS_USES},
    .settings_size = sizeof(struct settings),
    .has_llvm_syntax = true,
    .run = run_account,
};

// ---- stack ----

static const struct option_group stack_group = {
    "Stack",
    (const struct option_row[]){
        {"top", 0, OPTION_TEXT, SETTING(stack.top), "COUNT", "how many stacks to list (default: 10; 0 for all)"},
        {"per-thread-stacks", 0, OPTION_FLAG, SETTING(stack.per_thread), NULL, "a report for each thread"},
        {"aggregate-threads", 0, OPTION_FLAG, SETTING(stack.aggregates), NULL, "merge equal stacks of all threads"},
        {"stats", 0, OPTION_FLAG, SETTING(stack.stats), NULL,
         "also shares, local time, median, 99th percentile, mean and deviation"},
        {"function", 0, OPTION_TEXT, SETTING(stack.function), "FUNC", "every stack that FUNC appears in"},
        {"all-stacks", 0, OPTION_FLAG, SETTING(stack.all_stacks), NULL, "a line for each path; needs the next"},
        {"all", 0, OPTION_FLAG, SETTING(stack.all_stacks), NULL, NULL},
        {"stack-format", 0, OPTION_TEXT, SETTING(stack.format), "human|flame|json",
         "flame is the input of flamegraph.pl"},
        {"format", 0, OPTION_TEXT, SETTING(stack.format), "FORMAT", NULL},
        {"aggregation-type", 0, OPTION_TEXT, SETTING(stack.aggregation), "time|count",
         "the value of a flame line: self time (default), or calls"},
        {0},
    },
};

static struct error *run_stack(void *context, char **operands, int *status)
{
    (void)status;
    struct settings *settings = context;
    SCOPED(analysis) struct analysis analysis = {0};
    TRY(stack_check(&settings->stack));
    TRY(open_calls(&analysis, &settings->analysis, operands));
    if (settings->stack.stats)
        TRY(analysis_need_trace(&analysis, "--stats"));
    TRY(stack_print(analysis.query, &settings->stack, analysis.out));
    return analysis_end(&analysis, true);
}

const struct command stack_command = {
    .name = "stack",
    .operands = "[RECORDING...]",
    .summary = "Print the call stacks that take the most time, and those that occur most often.",
    .uses = {{&stack_group, 0}, {&deduce_group, 0}, {&llvm_group, 0}, ANALYSIS_USES},
    .settings_size = sizeof(struct settings),
    .has_llvm_syntax = true,
    .run = run_stack,
};

// ---- convert ----

static const struct option_group convert_group = {
    "Convert",
    (const struct option_row[]){
        {"output-format", 'f', OPTION_TEXT, SETTING(format), "FORMAT", "raw (default), yaml or trace_event"},
        {"symbolize", 'y', OPTION_FLAG, SETTING(symbolizes), NULL, "names in place of XRay's ids"},
        {"sort", 's', OPTION_CHOICE, SETTING(sorts), "true|false", "sort the records by time (default: true)"},
        {0},
    },
};

static struct error *run_convert(void *context, char **operands, int *status)
{
    (void)status;
    static const char *const formats[] = {
        [CONVERT_RAW] = "raw", [CONVERT_YAML] = "yaml", [CONVERT_TRACE_EVENT] = "trace_event"};
    struct settings *settings = context;
    size_t format = CONVERT_RAW;
    if (settings->format)
        TRY(text_choose("--output-format", settings->format, formats, &format));
    struct convert_options options = {(enum convert_format)format, settings->symbolizes};
    TRY(options_parse_truth("sort", settings->sorts, &options.by_time));
    bool is_standard = !settings->analysis.output || strcmp(settings->analysis.output, "-") == 0;
    if (format == CONVERT_RAW && is_standard && isatty(STDOUT_FILENO))
        return error_new("the raw format is not for a terminal; give -o FILE, or -f yaml");
    follow_llvm(&settings->analysis);
    settings->analysis.wants_cpus = format != CONVERT_TRACE_EVENT;
    settings->analysis.filter.no_sched |= format != CONVERT_TRACE_EVENT;
    settings->analysis.writes_recording = true;
    SCOPED(analysis) struct analysis analysis = {0};
    TRY(analysis_open(&analysis, &settings->analysis, operands));
    TRY(analysis_need_trace(&analysis, "convert"));
    analysis.recording->lacks_names &= settings->symbolizes;
    TRY(convert_print(analysis.query, &options, &user_notices, analysis.out));
    return analysis_end(&analysis, query_is_filtered(analysis.query));
}

const struct command convert_command = {
    .name = "convert",
    .operands = "[RECORDING...]",
    .summary = "Write a recording as an XRay log, as XRay's YAML, or as Chrome's trace events.",
    .uses = {{&convert_group, 0}, {&deduce_group, 0}, {&llvm_group, 0}, ANALYSIS_USES},
    .settings_size = sizeof(struct settings),
    .has_llvm_syntax = true,
    .run = run_convert,
};

// ---- extract ----

static const struct option_group extract_group = {
    "Extract",
    (const struct option_row[]){
        {"symbolize", 's', OPTION_FLAG, SETTING(symbolizes), NULL, "with the names of the functions"},
        {0},
    },
};

static struct error *run_extract(void *context, char **operands, int *status)
{
    (void)status;
    struct settings *settings = context;
    if (!operands[0] || operands[1])
        return error_new("extract takes one file: a program that was built with -fxray-instrument");
    follow_llvm(&settings->analysis);
    struct input_options options;
    TRY(analysis_input_options(&settings->analysis, &options));
    TRY(analysis_check_output(&settings->analysis, operands[0]));
    SCOPED(xray_map) struct xray_map map = {0};
    TRY(xray_map_init(&map, operands[0]));
    SCOPED(pager) struct pager *pager = NULL;
    TRY(analysis_open_output(&settings->analysis, DEFFILEMODE, &pager));
    xray_text_map(&map, settings->symbolizes, options.demangling, &pager->out);
    return pager_finish(pager);
}

const struct command extract_command = {
    .name = "extract",
    .operands = "PROGRAM",
    .summary = "Print a program's XRay instrumentation map as YAML.",
    .uses = {{&extract_group, 0}, {&llvm_group, 0}, {&output_group, 0}, {&display_group, 0}},
    .settings_size = sizeof(struct settings),
    .has_llvm_syntax = true,
    .run = run_extract,
};
