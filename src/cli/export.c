#include "views/export/export.h"

#include "base/text.h"
#include "cli/analysis.h"
#include "views/account.h"
#include "views/branch_script.h"
#include "views/page.h"
#include "views/report.h"
#include "views/sample_report.h"
#include "views/stack.h"

struct settings {
    struct analysis_settings analysis;
    struct dot_options dot;
    const char *format, *table, *sample_time;
};

#define SETTING(member) offsetof(struct settings, member)

static const struct option_group export_group = {
    "Export",
    (const struct option_row[]){
        {"format", 0, OPTION_TEXT, SETTING(format), "NAME",
         "(default: by the ending of -o)\n"
         "                              folded      .folded      stacks for flame graph tools\n"
         "                              svg         .svg         a flame graph that zooms and searches\n"
         "                              html        .html        the page of 'calltrie html'\n"
         "                              perfetto    .pftrace     a timeline for ui.perfetto.dev\n"
         "                              chrome      .json        the same as JSON, over five times the size\n"
         "                              pprof       .pb.gz       for pprof, Pyroscope and Parca\n"
         "                              speedscope  .speedscope.json\n"
         "                              callgrind   .callgrind   for KCachegrind\n"
         "                              dot         .dot         the call graph, for Graphviz\n"
         "                              mermaid     .mmd         the heaviest part of the call tree\n"
         "                              json                     a table, for scripts\n"
         "                              perfscript               branch samples, for llvm-profgen"},
        {"table", 0, OPTION_TEXT, SETTING(table), "report|account|stack", "the table of json (default: report)"},
        {"sample-time", 0, OPTION_TEXT, SETTING(sample_time), "TIME",
         "what a count of folded stands for (default: 1ns)"},
        {"chrome", 0, OPTION_NAME, SETTING(format), NULL, "the same as --format=chrome"},
        {"flame-graph", 0, OPTION_NAME, SETTING(format), NULL, "the same as --format=folded"},
        {"graphviz", 0, OPTION_NAME, SETTING(format), NULL, "the same as --format=dot"},
        {"mermaid", 0, OPTION_NAME, SETTING(format), NULL, "the same as --format=mermaid"},
        {"deduce-sibling-calls", 0, OPTION_IGNORED},
        {0},
    },
};

#define DOT(member) offsetof(struct dot_options, member)

const struct option_group dot_group = {
    "For dot (STAT is none, count, min, med, 90p, 99p, max or sum)",
    (const struct option_row[]){
        {"edge-label", 'e', OPTION_TEXT, DOT(edge_label), "STAT", "label the edges"},
        {"vertex-label", 'v', OPTION_TEXT, DOT(vertex_label), "STAT", "label the functions"},
        {"color-edges", 'c', OPTION_TEXT, DOT(edge_color), "STAT", "colour the edges"},
        {"color-vertices", 'b', OPTION_TEXT, DOT(vertex_color), "STAT", "colour the functions"},
        {"vertex-label-trun", 0, OPTION_TEXT, DOT(name_length), "BYTES", "cut longer names (default: 40)"},
        {"edge-color", 0, OPTION_TEXT, DOT(edge_color), "STAT", NULL},
        {"vertex-color", 0, OPTION_TEXT, DOT(vertex_color), "STAT", NULL},
        {0},
    },
};

// ---- Branch samples, which go through no query ----

static struct error *print_branches(const char *path, struct output *out)
{
    SCOPED(descriptor) int descriptor = -1;
    SCOPED(perf_file) struct perf_file *file = NULL;
    struct stat status;
    TRY(file_open_regular(path, &status, &descriptor));
    TRY(perf_file_open(path, descriptor, &file));
    TRY(branch_script_print(file, out));
    if (file->is_cut)
        notices_say(&user_notices, "warning: %s: is cut off; the samples up to there are used", path);
    return NULL;
}

static struct error *export_perf_script(const struct settings *settings, char **operands)
{
    if (options_are_given(&settings->analysis.filter, sizeof(settings->analysis.filter)))
        return error_new("perfscript has the samples as they were recorded, and takes no filters");
    SCOPED(vector) string_vector paths = {0};
    TRY(analysis_list_inputs(&settings->analysis, operands, &paths));
    SCOPED(pager) struct pager *pager = NULL;
    TRY(analysis_open_output(&settings->analysis, S_IRUSR | S_IWUSR, &pager));
    vector_each (path, &paths) {
        TRY(analysis_check_output(&settings->analysis, *path));
        TRY(print_branches(*path, &pager->out));
    }
    return pager_finish(pager);
}

// ---- Tables ----

static struct error *export_report(const struct export_job *job)
{
    struct query *query = job->query;
    // A filtered summary has no self times of single calls.
    const char *fields = query->recording->is_summary ? "+total-avg,total-min,total-max,p50,p90,p99,size" : "all";
    if (!query->recording->samples)
        return report_print(query, &(struct report_options){.fields = fields, .format = "json"}, job->out);
    struct sample_report_options options = {.sort = "dso,symbol", .children = true, .is_json = true};
    return sample_report_print(query->recording->samples, query->rules, &options, job->out, &query->has_found_calls);
}

static struct error *export_account(const struct export_job *job)
{
    if (job->query->recording->samples)
        return error_new("%s holds samples, which have no durations; --table=report and stack show them",
                         job->query->recording->path);
    return account_print(job->query, &(struct account_options){.format = "json"}, job->notices, job->out);
}

static struct error *export_stack(const struct export_job *job)
{
    return stack_print(job->query, &(struct stack_options){.format = "json", .top = "0"}, job->out);
}

static struct error *export_page(const struct export_job *job)
{
    return page_print(job->query, job->out);
}

// ---- Formats ----

enum {
    IS_BINARY = 1 << 0,
    HAS_SOURCES = 1 << 1,
    HAS_VALUES = 1 << 2, // a program's arguments are as private as the recording
    KEEPS_TICKS = 1 << 3,
};

typedef struct error *exporter(const struct export_job *job);

// The first row with a fitting ending wins.
static const struct export_format {
    const char *name;
    const char *endings; // parted by blanks
    exporter *write;     // NULL for perfscript
    unsigned traits;
} formats[] = {
    {"folded", ".folded .collapsed", export_folded},
    {"svg", ".svg", export_svg},
    {"html", ".html", export_page, HAS_SOURCES},
    {"speedscope", ".speedscope.json .speedscope", export_speedscope, HAS_SOURCES},
    {"perfetto", ".pftrace .perfetto-trace .perfetto", export_perfetto, IS_BINARY | HAS_VALUES},
    {"chrome", ".json", export_chrome, HAS_VALUES},
    {"pprof", ".pb.gz .pprof", export_pprof, IS_BINARY | HAS_SOURCES},
    {"callgrind", ".callgrind", export_callgrind, HAS_SOURCES},
    {"dot", ".dot .gv", export_dot, KEEPS_TICKS},
    {"mermaid", ".mmd .mermaid", export_mermaid},
    {"json", "", export_report},
    {"perfscript", ""},
};

static bool has_ending(const char *path, const struct export_format *format)
{
    SCOPED(words) struct words endings = words_split(format->endings, " ");
    vector_each (ending, &endings.list)
        if (strlen(path) >= strlen(*ending) && strcasecmp(path + strlen(path) - strlen(*ending), *ending) == 0)
            return true;
    return format->write == export_callgrind && text_starts_with(basename(path), "callgrind.out");
}

static struct error *choose_format(const struct settings *settings, struct export_format *out)
{
    const char *name = settings->format ? settings->format : settings->table ? "json" : NULL;
    size_t row = 0;
    if (name) {
        name = strcmp(name, "flame-graph") == 0 ? "folded" : strcmp(name, "graphviz") == 0 ? "dot" : name;
        TRY(text_choose("--format", name, formats, &row));
    }
    while (!name && !(settings->analysis.output && has_ending(settings->analysis.output, &formats[row])))
        if (++row == COUNT_OF(formats))
            return error_new("name a format with --format, or with the ending of -o, as in -o flame.svg; "
                             "'calltrie export --help' lists them");
    *out = formats[row];
    return NULL;
}

static struct error *choose_table(const char *name, struct export_format *format)
{
    static const struct export_format tables[] = {{"report", "", export_report},
                                                  {"account", "", export_account, HAS_SOURCES | KEEPS_TICKS},
                                                  {"stack", "", export_stack}};
    size_t row = 0;
    if (format->write != export_report)
        return error_new("--table goes with --format=json");
    TRY(text_choose("--table", name, tables, &row));
    *format = tables[row];
    return NULL;
}

static struct error *check_options(const struct settings *settings, const struct export_format *format,
                                   uint64_t *sample_time)
{
    const char *output = settings->analysis.output;
    if ((format->traits & IS_BINARY) && (!output || strcmp(output, "-") == 0) && isatty(STDOUT_FILENO))
        return error_new("%s is not for a terminal; give -o FILE", format->name);
    if (format->write != export_dot && options_are_given(&settings->dot, sizeof(settings->dot)))
        return error_new("labels and colours go with --format=dot");
    if (!settings->sample_time)
        return NULL;
    if (format->write != export_folded)
        return error_new("--sample-time goes with --format=folded");
    return text_to_period("--sample-time", settings->sample_time, 1, sample_time);
}

static struct error *run(void *context, char **operands, int *status)
{
    (void)status;
    struct settings *settings = context;
    struct export_format format = {0};
    struct export_job job = {.notices = &user_notices, .dot = &settings->dot};
    TRY(choose_format(settings, &format));
    if (settings->table)
        TRY(choose_table(settings->table, &format));
    TRY(check_options(settings, &format, &job.sample_time));
    if (!format.write)
        return export_perf_script(settings, operands);
    settings->analysis.wants_sources = format.traits & HAS_SOURCES;
    settings->analysis.writes_recording = format.traits & HAS_VALUES;
    settings->analysis.keeps_ticks = format.traits & KEEPS_TICKS;
    SCOPED(analysis) struct analysis analysis = {0};
    TRY(analysis_open(&analysis, &settings->analysis, operands));
    job.query = analysis.query;
    job.out = analysis.out;
    TRY(format.write(&job));
    return analysis_end(&analysis, true);
}

#define EXPORT_COMMAND                                                                            \
    .operands = "[RECORDING...]",                                                                 \
    .uses = {{&export_group, 0}, {&dot_group, SETTING(dot)}, ANALYSIS_USES, {&uftrace_group, 0}}, \
    .settings_size = sizeof(struct settings), .run = run

const struct command export_command = {
    .name = "export", .summary = "Write a flame graph, a timeline, or another tool's format.", EXPORT_COMMAND};
const struct command dump_command = {.name = "dump", .summary = "The same as export.", EXPORT_COMMAND};

// ---- html ----

static struct error *run_html(void *context, char **operands, int *status)
{
    static const char usual_name[] = "calltrie.html";
    struct settings *settings = context;
    bool is_named = settings->analysis.output;
    settings->format = "html";
    settings->analysis.output = is_named ? settings->analysis.output : usual_name;
    TRY(run(settings, operands, status));
    if (!is_named)
        notices_say(&user_notices, "wrote %s", usual_name);
    return NULL;
}

const struct command html_command = {
    .name = "html",
    .operands = "[RECORDING...]",
    .summary = "Write a report for a browser, as one file (default: calltrie.html).",
    .uses = {ANALYSIS_USES},
    .settings_size = sizeof(struct settings),
    .run = run_html,
};
