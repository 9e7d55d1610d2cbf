#include "base/clock.h"
#include "base/text.h"
#include "cli/commands.h"
#include "sample/burst/branch_sampler.h"

#include <stddef.h>

struct settings {
    const char *output, *frequency, *period, *duration, *call_graph, *pages, *branch_filter;
    bool has_branches;
    string_vector events, pids;
    struct sampler_options sampler;
};

#define SETTING(member) offsetof(struct settings, member)

static const struct option_group sample_group = {
    "Sampling",
    (const struct option_row[]){
        {"output", 'o', OPTION_TEXT, SETTING(output), "FILE", "the recording (default: calltrie.data)"},
        {"pid", 'p', OPTION_LIST, SETTING(pids), "PID,...", "sample these running processes"},
        {"all-cpus", 'a', OPTION_FLAG, SETTING(sampler.all), NULL, "sample the whole machine"},
        {"duration", 0, OPTION_TEXT, SETTING(duration), "SECONDS", "stop then, and send PROGRAM a SIGTERM"},
        {"event", 'e', OPTION_LIST, SETTING(events), "EVENT,...", "what to sample (default: cycles, else cpu-clock)"},
        {"freq", 'F', OPTION_TEXT, SETTING(frequency), "RATE", "samples a second (default: 1000); also -f"},
        {"frequency", 'f', OPTION_TEXT, SETTING(frequency), "RATE", NULL},
        {"count", 'c', OPTION_TEXT, SETTING(period), "COUNT", "a sample every COUNT events"},
        {"call-graph", 0, OPTION_TEXT, SETTING(call_graph), "METHOD",
         "dwarf[,BYTES], which needs no frame pointers (default); fp; none"},
        {"stacks", 'g', OPTION_IGNORED},
        {"branch-any", 'b', OPTION_FLAG, SETTING(has_branches), NULL,
         "also the taken branches; in software if need be"},
        {"branch-filter", 'j', OPTION_TEXT, SETTING(branch_filter), "KIND,...",
         "only: any_call, call, ind_call, any_ret, cond, ind_jmp; u, k"},
        {"burst", 0, OPTION_NUMBER, SETTING(sampler.burst_length), "N",
         "follow N branches in software at each tick (default: 2048)"},
        {"branch-depth", 0, OPTION_NUMBER, SETTING(sampler.branch_depth), "N", "cut a burst into samples of N"},
        {"no-inherit", 0, OPTION_FLAG, SETTING(sampler.no_inherit), NULL, "not the threads and children to come"},
        {"mmap-pages", 'm', OPTION_TEXT, SETTING(pages), "PAGES", "the size of each processor's ring: a power of two"},
        {"no-compress", 0, OPTION_FLAG, SETTING(sampler.is_plain), NULL, "for readers that lack zstd"},
        {"compress", 'z', OPTION_IGNORED},
        {"tid", 't', OPTION_UNSUPPORTED, 0, "TID", "sample the process with -p, and choose threads in the report"},
        {"cpu", 0, OPTION_UNSUPPORTED, 0, "LIST", "choose processors in the report"},
        {"trace-offcpu", 0, OPTION_UNSUPPORTED, 0, NULL, "'calltrie record' also counts the time spent waiting"},
        {0},
    },
};

static struct error *parse_call_graph(const char *text, struct sampler_options *out)
{
    static const char *const methods[] = {
        [STACKS_DWARF] = "dwarf", [STACKS_FRAME_POINTER] = "fp", [STACKS_NONE] = "none"};
    SCOPED(memory) char *name = memory_require(strndup(text, strcspn(text, ",")));
    size_t method = 0;
    uint64_t size = 0;
    TRY(text_choose("--call-graph", name, methods, &method));
    if (text[strlen(name)] && method != STACKS_DWARF)
        return error_new("--call-graph: only dwarf takes a size");
    if (text[strlen(name)])
        TRY(text_to_number("--call-graph dwarf", text + strlen(name) + 1, 8, STACK_COPY_LIMIT, &size));
    out->stacks = (enum stack_method)method;
    out->stack_size = (uint32_t)(size + 7) & ~7U;
    return NULL;
}

static struct error *parse_numbers(const struct settings *settings, struct sampler_options *out)
{
    uint64_t pages = 0;
    if (settings->frequency && settings->period)
        return error_new("give -F or -c, not both");
    if (settings->frequency)
        TRY(text_to_number("-F", settings->frequency, 1, UINT32_MAX, &out->frequency));
    if (settings->period)
        TRY(text_to_number("-c", settings->period, 1, INT64_MAX, &out->period));
    if (settings->duration)
        TRY(text_to_period("--duration", settings->duration, SECOND, &out->duration));
    if (settings->pages)
        TRY(text_to_number("-m", settings->pages, 32, 1 << 18, &pages));
    out->ring_size = pages * (size_t)getpagesize();
    return pages & (pages - 1) ? error_new("-m: %s is not a power of two", settings->pages) : NULL;
}

static struct error *parse_branches(const struct settings *settings, struct sampler_options *out)
{
    static const struct {
        const char *name;
        uint64_t bits;
    } kinds[] = {
        {"any", PERF_SAMPLE_BRANCH_ANY},
        {"any_call", PERF_SAMPLE_BRANCH_ANY_CALL},
        {"call", PERF_SAMPLE_BRANCH_CALL},
        {"ind_call", PERF_SAMPLE_BRANCH_IND_CALL},
        {"any_ret", PERF_SAMPLE_BRANCH_ANY_RETURN},
        {"cond", PERF_SAMPLE_BRANCH_COND},
        {"ind_jmp", PERF_SAMPLE_BRANCH_IND_JUMP},
        {"u", PERF_SAMPLE_BRANCH_USER},
        {"k", PERF_SAMPLE_BRANCH_KERNEL},
        {"save_type", PERF_SAMPLE_BRANCH_TYPE_SAVE},
    };
    if (out->burst_length > BURST_LENGTH_LIMIT || out->branch_depth > BRANCH_DEPTH_LIMIT)
        return error_new("--burst may be at most %d, and --branch-depth %d", BURST_LENGTH_LIMIT, BRANCH_DEPTH_LIMIT);
    out->follows_branches = out->burst_length || out->branch_depth;
    SCOPED(words) struct words names = words_split(settings->branch_filter ? settings->branch_filter : "", ",");
    vector_each (name, &names.list) {
        size_t row = 0;
        TRY(text_choose("-j", *name, kinds, &row));
        out->branch_type |= kinds[row].bits;
    }
    bool has_kind = out->branch_type & ~(uint64_t)(PERF_SAMPLE_BRANCH_PLM_ALL | PERF_SAMPLE_BRANCH_TYPE_SAVE);
    if (!has_kind && (settings->has_branches || settings->branch_filter || out->follows_branches))
        out->branch_type |= PERF_SAMPLE_BRANCH_ANY;
    return NULL;
}

// What was parsed, and the storage behind it.
struct plan {
    struct sampler_options options;
    struct string_pool pool;
};

static void plan_fini(struct plan *plan)
{
    vector_fini(&plan->options.events);
    vector_fini(&plan->options.pids);
    string_pool_fini(&plan->pool);
}
SCOPE_FINISHES(plan)

static struct error *parse_lists(const struct settings *settings, struct plan *plan)
{
    vector_each (list, &settings->events) {
        SCOPED(words) struct words names = words_split(*list, ",");
        vector_each (name, &names.list)
            vector_push(&plan->options.events, string_pool_add(&plan->pool, *name));
    }
    vector_each (list, &settings->pids) {
        SCOPED(words) struct words numbers = words_split(*list, ",");
        if (!numbers.list.count)
            return error_new("-p: the list is empty");
        vector_each (number, &numbers.list) {
            uint64_t pid = 0;
            TRY(text_to_number("-p", *number, 1, INT32_MAX, &pid));
            vector_push(&plan->options.pids, (int32_t)pid);
        }
    }
    return NULL;
}

static struct error *run(void *context, char **operands, int *status)
{
    const struct settings *settings = context;
    SCOPED(plan) struct plan plan = {.options = settings->sampler};
    struct sampler_options *options = &plan.options;
    TRY(parse_numbers(settings, options));
    TRY(parse_lists(settings, &plan));
    TRY(parse_branches(settings, options));
    if (settings->call_graph)
        TRY(parse_call_graph(settings->call_graph, options));
    if (options->all && options->pids.count)
        return error_new("give -p or -a, not both");
    if (!*operands && !options->all && !options->pids.count)
        return error_new("name a program to sample, or give -p PID or -a");
    options->path = settings->output ? settings->output : "calltrie.data";
    if (strcmp(options->path, "-") == 0)
        return error_new("-o: a recording of samples needs a file; ./- names one called -");
    options->program = *operands ? operands : NULL;
    return sampler_run(options, &user_notices, status, NULL);
}

const struct command sample_command = {
    .name = "sample",
    .operands = "[PROGRAM [ARGUMENT...]]",
    .summary = "Sample the stacks of a program, a running process or the whole machine into a perf.data file.",
    .uses = {{&sample_group, 0}},
    .settings_size = sizeof(struct settings),
    .runs_program = true,
    .run = run,
};
