#include "pgo/profgen.h"

#include "base/file.h"
#include "base/text.h"
#include "cli/analysis.h"

struct settings {
    struct profgen_options profgen;
    string_vector scripts, recordings, counters, profiles;
    string_vector event_lists;
    const char *output, *format, *pid, *period, *hot_count, *cold_count, *merges_cold, *jobs;
    bool skips_symbols, shows_density, shows_mappings;
};

#define AT(member) offsetof(struct settings, member)
#define OF(member) offsetof(struct settings, profgen.member)

static const struct option_group files_group = {
    "Files",
    (const struct option_row[]){
        {"binary", 0, OPTION_TEXT, OF(subject.path), "FILE", "the program or library that the profile is for"},
        {"output", 'o', OPTION_TEXT, AT(output), "FILE", "the profile; - is standard output"},
        {"perfdata", 0, OPTION_LIST, AT(recordings), "FILE", "read a recording with branches (also --pd)"},
        {"perfscript", 0, OPTION_LIST, AT(scripts), "FILE", "read the text of perf script (also --ps)"},
        {"unsymbolized-profile", 0, OPTION_LIST, AT(counters), "FILE",
         "read what --skip-symbolization wrote (also --up)"},
        {"llvm-sample-profile", 0, OPTION_LIST, AT(profiles), "FILE", "read a profile, and only reshape it"},
        {"pd", 0, OPTION_LIST, AT(recordings), "FILE"},
        {"ps", 0, OPTION_LIST, AT(scripts), "FILE"},
        {"up", 0, OPTION_LIST, AT(counters), "FILE"},
        {"jobs", 0, OPTION_TEXT, AT(jobs), "COUNT", "work with no more than COUNT threads"},
        {"debug-binary", 0, OPTION_TEXT, OF(subject.debug_path), "FILE", "take the DWARF from this file"},
        {"dwp", 0, OPTION_TEXT, OF(subject.package_path), "FILE", "the package of split DWARF (BINARY.dwp)"},
        {0},
    },
};

static const struct option_group samples_group = {
    "Samples",
    (const struct option_row[]){
        {"pid", 0, OPTION_TEXT, AT(pid), "PID", "use this process only"},
        {"kernel", 0, OPTION_FLAG, OF(selection.is_kernel), NULL, "the binary is the kernel"},
        {"perf-event", 0, OPTION_LIST, AT(event_lists), "NAME,...", "use the samples of these events only"},
        {"perf-events", 0, OPTION_LIST, AT(event_lists), "NAME,..."},
        {"ignore-stack-samples", 0, OPTION_FLAG, OF(unwinder.ignores_stacks), NULL, "make a profile without contexts"},
        {"use-dwarf-correlation", 0, OPTION_FLAG, OF(subject.ignores_probes), NULL,
         "count by lines even if there are probes"},
        {"leading-ip-only", 0, OPTION_FLAG, OF(unwinder.counts_ip_only), NULL,
         "count the sampled address, not the branches"},
        {"sample-period", 0, OPTION_TEXT, AT(period), "N", "scale the counts of samples without stacks"},
        {0},
    },
};

static const struct option_group format_group = {
    "Output",
    (const struct option_row[]){
        {"format", 0, OPTION_TEXT, AT(format), "NAME", "extbinary (the default), text, binary or gcc"},
        {"use-md5", 0, OPTION_FLAG, OF(hashes_names), NULL, "write hashes for names (extbinary)"},
        {"populate-profile-symbol-list", 0, OPTION_FLAG, OF(lists_symbols), NULL,
         "list all functions of the binary (extbinary)"},
        {"fill-zero-for-all-funcs", 0, OPTION_FLAG, OF(generator.fills_all_functions), NULL,
         "list the functions that never ran too"},
        {"update-total-samples", 0, OPTION_FLAG, OF(generator.updates_totals), NULL,
         "make each total the sum of its counts"},
        {"trim-cold-profile", 0, OPTION_FLAG, OF(cold_contexts.trims), NULL, "drop cold functions and contexts"},
        {"skip-symbolization", 0, OPTION_FLAG, AT(skips_symbols), NULL, "write counts of ranges and branches"},
        {"use-offset", 0, OPTION_FLAG, OF(uses_offsets), NULL,
         "their addresses are relative to the code (on; =0 for off)"},
        {"use-first-loadable-segment-as-base", 0, OPTION_FLAG, OF(offsets_from_first_segment), NULL,
         "or to the first segment"},
        {0},
    },
};

static const struct option_group contexts_group = {
    "Contexts",
    (const struct option_row[]){
        {"compress-recursion", 0, OPTION_NUMBER, OF(unwinder.limits.recursion), "N",
         "fold cycles of up to N frames (-1: any)"},
        {"csprof-max-context-depth", 0, OPTION_NUMBER, OF(unwinder.limits.depth), "N", "keep N callers (-1: all)"},
        {"csprof-merge-cold-context", 0, OPTION_CHOICE, AT(merges_cold), "0|1",
         "merge cold contexts (1 without the pre-inliner)"},
        {"csprof-max-cold-context-depth", 0, OPTION_NUMBER, OF(cold_contexts.merged_depth), "N",
         "by their last N frames (1)"},
        {"gen-cs-nested-profile", 0, OPTION_FLAG, OF(nests), NULL,
         "write contexts as inlined functions (on; =0 for off)"},
        {"generate-merged-base-profiles", 0, OPTION_FLAG, OF(copies_to_top_level), NULL,
         "and add each to its function's own profile"},
        {"without-lto", 0, OPTION_FLAG, OF(copies_across_units), NULL, "do that for callees in other source files"},
        {"infer-missing-frames", 0, OPTION_FLAG, OF(generator.infers_tail_calls), NULL,
         "put back the frames of tail calls (on; =0 for off)"},
        {"max-search-depth", 0, OPTION_NUMBER, OF(generator.tail_call_depth), "N", "at most N in a row"},
        {0},
    },
};

static const struct option_group preinliner_group = {
    "The pre-inliner",
    (const struct option_row[]){
        {"csspgo-preinliner", 0, OPTION_FLAG, OF(preinlines), NULL,
         "decide what to inline, and merge the rest (on; =0 for off)"},
        {"use-context-cost-for-preinliner", 0, OPTION_FLAG, OF(preinliner.uses_code_sizes), NULL,
         "measure functions in bytes of code (on; =0 for off)"},
        {"csspgo-replay-preinline", 0, OPTION_FLAG, OF(preinliner.replays), NULL,
         "inline just what the sampled build did"},
        {"csspgo-preinliner-multiplier-for-previous-inlining", 0, OPTION_NUMBER, OF(preinliner.earlier_inlining_factor),
         "N", "favour that by this factor (100)"},
        {"sample-profile-hot-inline-threshold", 0, OPTION_NUMBER, OF(preinliner.hot_threshold), "N",
         "size limit for hot calls (1500)"},
        {"sample-profile-cold-inline-threshold", 0, OPTION_NUMBER, OF(preinliner.cold_threshold), "N",
         "and for cold ones (0)"},
        {"sample-profile-inline-growth-limit", 0, OPTION_NUMBER, OF(preinliner.growth_limit), "N",
         "a function may grow N times (12)"},
        {"sample-profile-inline-limit-min", 0, OPTION_NUMBER, OF(preinliner.least_budget), "N",
         "always to this size (100)"},
        {"sample-profile-inline-limit-max", 0, OPTION_NUMBER, OF(preinliner.largest_budget), "N",
         "never past this one (50000)"},
        {"sort-profiled-scc-member", 0, OPTION_FLAG, OF(preinliner.sorts_cycles), NULL,
         "follow the heaviest calls through cycles (on; =0 for off)"},
        {0},
    },
};

static const struct option_group thresholds_group = {
    "Thresholds and messages",
    (const struct option_row[]){
        {"profile-summary-cutoff-hot", 0, OPTION_NUMBER, OF(hot.cutoff), "N", "millionths that are hot (990000)"},
        {"profile-summary-cutoff-cold", 0, OPTION_NUMBER, OF(cold.cutoff), "N", "that are not cold (999999)"},
        {"profile-summary-hot-count", 0, OPTION_TEXT, AT(hot_count), "N", "the least count that is hot"},
        {"profile-summary-cold-count", 0, OPTION_TEXT, AT(cold_count), "N", "the largest that is cold"},
        {"show-density", 0, OPTION_FLAG, AT(shows_density), NULL, "print the mean count of a place in hot code"},
        {"profile-density-threshold", 0, OPTION_NUMBER, OF(least_density), "N", "warn if that is less (50)"},
        {"profile-density-cutoff-hot", 0, OPTION_NUMBER, OF(density_cutoff), "N", "millionths that count (990000)"},
        {"show-detailed-warning", 0, OPTION_FLAG, OF(unwinder.lists_addresses), NULL,
         "list the addresses behind each warning"},
        {"show-mmap-events", 0, OPTION_FLAG, AT(shows_mappings), NULL, "print each mapping"},
        {"color", 0, OPTION_IGNORED},
        {"x86-asm-syntax", 0, OPTION_IGNORED, 0, "NAME"},
        {"show-disassembly-only", 0, OPTION_UNSUPPORTED, 0, NULL, "use 'llvm-objdump -d -l'"},
        {"show-source-locations", 0, OPTION_UNSUPPORTED, 0, NULL, "use 'llvm-objdump -d -l'"},
        {"disassemble-functions", 0, OPTION_UNSUPPORTED, 0, "NAMES", "use 'llvm-objdump --disassemble-symbols'"},
        {"show-canonical-fname", 0, OPTION_UNSUPPORTED},
        {"show-pseudo-probe", 0, OPTION_UNSUPPORTED},
        {0},
    },
};

static struct error *parse_threshold(const char *kind, const char *count, struct count_threshold *out)
{
    if (out->cutoff >= SUMMARY_SCALE)
        return error_new("--profile-summary-cutoff-%s must be less than %d", kind, SUMMARY_SCALE);
    SCOPED(memory) char *what = memory_format("--profile-summary-%s-count", kind);
    out->is_given = count;
    return count ? text_to_number(what, count, 0, UINT64_MAX, &out->count) : NULL;
}

static struct error *parse_values(struct settings *settings)
{
    struct profgen_options *options = &settings->profgen;
    TRY(parse_threshold("hot", settings->hot_count, &options->hot));
    TRY(parse_threshold("cold", settings->cold_count, &options->cold));
    if (settings->format)
        TRY(profile_format_parse("--format", settings->format, &options->format));
    if (settings->period)
        TRY(text_to_number("--sample-period", settings->period, 1, UINT64_MAX, &options->unwinder.period));
    if (settings->jobs)
        TRY(text_to_number("--jobs", settings->jobs, 1, 256, &options->selection.jobs));
    uint64_t pid = 0;
    if (settings->pid)
        TRY(text_to_number("--pid", settings->pid, 0, INT32_MAX, &pid));
    options->selection.has_pid = settings->pid;
    options->selection.pid = (int64_t)pid;
    options->cold_contexts.merges = !options->preinlines;
    if (settings->merges_cold)
        TRY(options_parse_truth("csprof-merge-cold-context", settings->merges_cold, &options->cold_contexts.merges));
    return NULL;
}

static struct error *check_files(const struct settings *settings)
{
    size_t sample_inputs = settings->scripts.count + settings->recordings.count + settings->counters.count;
    if (!settings->profgen.subject.path || !settings->output)
        return error_new("--binary and --output are needed; see 'calltrie profgen --help'");
    if (!sample_inputs && !settings->profiles.count)
        return error_new(
            "name an input with --perfdata, --perfscript, --unsymbolized-profile or --llvm-sample-profile");
    if (settings->profiles.count && (sample_inputs || settings->skips_symbols))
        return error_new("--llvm-sample-profile goes with neither other inputs nor --skip-symbolization");
    if (settings->counters.count && sample_inputs > settings->counters.count)
        return error_new("--unsymbolized-profile does not go with samples; --skip-symbolization turns those into one");
    const struct analysis_settings output = {.output = settings->output};
    const string_vector *const inputs[] = {&settings->scripts, &settings->recordings, &settings->counters};
    for (size_t i = 0; i < COUNT_OF(inputs); i++)
        vector_each (path, inputs[i])
            TRY(analysis_check_output(&output, *path));
    TRY(analysis_check_output(&output, settings->profgen.subject.debug_path));
    return analysis_check_output(&output, settings->profgen.subject.path);
}

static struct error *add_recording(struct profgen *profgen, const char *path)
{
    SCOPED(descriptor) int descriptor = -1;
    struct stat status;
    TRY(file_open_regular(path, &status, &descriptor));
    return profgen_add_perf_data(profgen, path, descriptor);
}

static struct error *add_inputs(struct profgen *profgen, const struct settings *settings)
{
    vector_each (path, &settings->recordings)
        TRY(add_recording(profgen, *path));
    vector_each (path, &settings->scripts)
        TRY(profgen_add_script(profgen, *path));
    vector_each (path, &settings->counters)
        TRY(profgen_add_unsymbolized(profgen, *path));
    vector_each (path, &settings->profiles)
        TRY(profgen_add_profile(profgen, *path));
    return NULL;
}

static void say_density(const struct profgen *profgen, struct output *out)
{
    const struct profgen_options *options = &profgen->options;
    if (profgen->density == 0)
        notices_say(&user_notices, "warning: the profile has no counts");
    else if (profgen->density < options->least_density)
        notices_say(&user_notices, "warning: the profile is sparse; %.1f times as many samples would optimise better",
                    options->least_density / profgen->density);
    if (out)
        output_format(out, "Functions with density >= %.1f account for %.2f%% total sample counts.\n", profgen->density,
                      options->density_cutoff * 100.0 / (double)SUMMARY_SCALE);
}

static struct error *generate(const struct settings *settings, struct output *messages)
{
    SCOPED(profgen) struct profgen *profgen = NULL;
    SCOPED(pager) struct pager *file = NULL;
    TRY(profgen_create(&settings->profgen, &user_notices, &profgen));
    if (strcmp(settings->output, "-") != 0)
        TRY(pager_create_file(NULL, settings->output, DEFFILEMODE, &file));
    TRY(add_inputs(profgen, settings));
    TRY((settings->skips_symbols ? profgen_write_unsymbolized : profgen_write)(profgen, file ? &file->out : messages));
    if (!settings->skips_symbols)
        say_density(profgen, settings->shows_density ? messages : NULL);
    return file ? pager_finish(file) : NULL;
}

static struct error *run(void *context, char **operands, int *status)
{
    (void)status;
    struct settings *settings = context;
    for (; *operands; operands++)
        vector_push(&settings->recordings, *operands);
    TRY(parse_values(settings));
    TRY(check_files(settings));
    SCOPED(interner) struct interner events = {0};
    vector_each (list, &settings->event_lists) {
        SCOPED(words) struct words names = words_split(*list, ",");
        vector_each (name, &names.list)
            interner_add(&events, *name);
    }
    SCOPED(pager) struct pager *pager = NULL;
    TRY(pager_create("no", true, &pager));
    settings->profgen.selection.events = events.strings;
    settings->profgen.selection.mappings = settings->shows_mappings ? &pager->out : NULL;
    TRY(generate(settings, &pager->out));
    return pager_finish(pager);
}

const struct command profgen_command = {
    .name = "profgen",
    .operands = "--binary=FILE -o FILE [RECORDING...]",
    .summary = "Turn branch samples into a profile for clang or gcc.",
    .uses = {{&files_group},
             {&samples_group},
             {&format_group},
             {&contexts_group},
             {&preinliner_group},
             {&thresholds_group}},
    .settings_size = sizeof(struct settings),
    .defaults = &(const struct settings){.profgen = PROFGEN_DEFAULTS},
    .has_llvm_syntax = true,
    .run = run,
};
