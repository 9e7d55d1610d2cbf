#include "cli/analysis.h"

#include "base/file.h"
#include "base/text.h"
#include "cli/minder.h"
#include "model/combine.h"
#include "model/explain.h"
#include "model/sample_calls.h"

struct error *analysis_input_options(const struct analysis_settings *settings, struct input_options *out)
{
    static const char *const styles[] = {
        [DEMANGLE_SIMPLE] = "simple", [DEMANGLE_FULL] = "full", [DEMANGLE_NONE] = "no"};
    size_t style = DEMANGLE_SIMPLE;
    if (settings->demangle)
        TRY(text_choose("--demangle", settings->demangle, styles, &style));
    uint64_t jobs = 0;
    if (settings->jobs)
        TRY(text_to_number("--jobs", settings->jobs, 1, 256, &jobs));
    *out = (struct input_options){.demangling = (enum demangling)style,
                                  .instrumentation_map = settings->instrumentation_map,
                                  .jobs = jobs,
                                  .keeps_going = settings->keeps_going,
                                  .keeps_ticks = settings->keeps_ticks,
                                  .wants_cpus = settings->wants_cpus,
                                  .symbols = settings->symbols,
                                  .event = settings->event};
    return NULL;
}

struct error *analysis_list_inputs(const struct analysis_settings *settings, char **operands, string_vector *out)
{
    static const char *const usual[] = {"calltrie.data", "perf.data", "uftrace.data"};
    vector_append(out, settings->inputs.items, settings->inputs.count);
    for (; *operands; operands++)
        vector_push(out, *operands);
    for (size_t i = 0; !out->count && i < COUNT_OF(usual); i++)
        if (access(usual[i], F_OK) == 0)
            vector_push(out, usual[i]);
    return out->count
               ? NULL
               : error_new(
                     "there is no calltrie.data here; name a recording, or make one with 'calltrie record PROGRAM'");
}

static bool has_output_file(const struct analysis_settings *settings)
{
    return settings->output && strcmp(settings->output, "-") != 0;
}

struct error *analysis_check_output(const struct analysis_settings *settings, const char *input)
{
    struct stat from, to;
    if (has_output_file(settings) && input && stat(input, &from) == 0 && stat(settings->output, &to) == 0 &&
        S_ISREG(to.st_mode) && from.st_dev == to.st_dev && from.st_ino == to.st_ino)
        return error_new("-o: %s is an input, which the output would replace", settings->output);
    return NULL;
}

struct error *analysis_open_output(const struct analysis_settings *settings, mode_t mode, struct pager **out)
{
    return has_output_file(settings) ? pager_create_file(settings->color, settings->output, mode, out)
                                     : pager_create(settings->color, settings->no_pager, out);
}

// With -k, an input that cannot be read is left out, unless no other is left.
static struct error *open_each(const string_vector *inputs, struct input_options *options, recording_vector *out)
{
    vector_each (input, inputs) {
        struct recording *recording = NULL;
        options->joined = out->count && out->items[0]->samples ? out->items[0] : NULL;
        SCOPED(error) struct error *error = formats_open(*input, options, &recording);
        if (!error && !options->joined && out->count && recording->samples) {
            recording_destroy(recording);
            return error_new("%s holds samples, which do not merge with a trace", *input);
        }
        if (error && (!options->keeps_going || (input == vector_last(inputs) && !out->count)))
            return MOVE(error);
        if (error)
            notices_say(&user_notices, "leaving out %s", error_text(error));
        else if (!options->joined)
            vector_push(out, recording);
    }
    return NULL;
}

struct error *analysis_read(struct analysis *analysis, const struct analysis_settings *settings, char **operands)
{
    struct input_options options;
    SCOPED(vector) string_vector inputs = {0};
    TRY(analysis_input_options(settings, &options));
    TRY(analysis_list_inputs(settings, operands, &inputs));
    vector_each (input, &inputs)
        TRY(analysis_check_output(settings, *input));
    TRY(analysis_check_output(settings, settings->instrumentation_map));
    if (!has_output_file(settings) && !settings->outlives_reader)
        minder_watch(STDOUT_FILENO);
    if (inputs.count > 1)
        file_allow_many();
    else
        options.extent = settings->extent;
    SCOPED(vector) recording_vector parts = {0};
    struct error *error = open_each(&inputs, &options, &parts);
    if (!error && parts.count > 1)
        error = recording_combine(&parts, &analysis->recording);
    else if (!error && parts.count)
        analysis->recording = parts.items[--parts.count];
    vector_each (part, &parts)
        recording_destroy(*part);
    return error;
}

struct error *analysis_open(struct analysis *analysis, const struct analysis_settings *settings, char **operands)
{
    TRY(analysis_read(analysis, settings, operands));
    return analysis_begin(analysis, settings);
}

static struct error *make_query(struct analysis *analysis, const struct analysis_settings *settings)
{
    struct recording *recording = analysis->recording;
    if (recording->samples)
        recording->samples->wants_lines |= settings->wants_sources;
    TRY(query_create(recording, &settings->filter, &user_notices, &analysis->query));
    if (settings->wants_sources && !recording->samples)
        catalog_find_sources(&recording->catalog, &unheard_notices);
    return NULL;
}

struct error *analysis_open_other(struct analysis *analysis, const struct analysis_settings *settings, const char *path,
                                  const char *map)
{
    struct analysis_settings own = *settings;
    own.inputs = (string_vector){&path, 1, 1};
    own.instrumentation_map = map ? map : settings->instrumentation_map;
    TRY(analysis_read(analysis, &own, (char *[]){NULL}));
    return make_query(analysis, &own);
}

struct error *analysis_begin(struct analysis *analysis, const struct analysis_settings *settings)
{
    struct recording *recording = analysis->recording;
    if (settings->extent == INPUT_WHOLE)
        TRY(make_query(analysis, settings));
    else if (recording->samples && !recording->is_unread)
        TRY(samples_list_tasks(recording->samples));
    TRY(analysis_open_output(settings, settings->writes_recording ? S_IRUSR | S_IWUSR : DEFFILEMODE, &analysis->pager));
    analysis->out = &analysis->pager->out;
    return NULL;
}

struct error *analysis_need_trace(const struct analysis *analysis, const char *command)
{
    if (!analysis->recording->samples)
        return recording_need_calls(analysis->recording, command);
    return error_new("%s holds samples, and %s needs each call; 'calltrie report' and 'calltrie graph' show samples",
                     analysis->recording->path, command);
}

void analysis_warn(const struct analysis *analysis)
{
    vector_each (warning, &analysis->recording->warnings)
        notices_say(&user_notices, "%s: %s", analysis->recording->path, *warning);
}

struct error *analysis_end(struct analysis *analysis, bool has_queried)
{
    TRY(pager_finish(analysis->pager));
    analysis_warn(analysis);
    if (analysis->recording->lacks_names)
        notices_say(&user_notices, "no instrumentation map was given, so functions go by their ids; "
                                   "-m PROGRAM names them");
    if (has_queried && !analysis->out->failure)
        explain_rules(analysis->query->rules, !analysis->query->has_found_calls, &user_notices);
    return NULL;
}

void analysis_fini(struct analysis *analysis)
{
    pager_destroy(analysis->pager);
    query_destroy(analysis->query);
    recording_destroy(analysis->recording);
}
