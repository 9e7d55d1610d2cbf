#include "formats/perf/samples.h"

#include "base/text.h"
#include "formats/formats.h"
#include "formats/perf/event_names.h"

static bool is_only_counted(const struct perf_event_attr *attr)
{
    return (attr->read_format & PERF_FORMAT_GROUP) && !attr->freq && attr->sample_period == 1ULL << 62;
}

void perf_samples_update_events(struct perf_samples *self)
{
    SCOPED(interner) struct interner names = {0};
    SCOPED(map) struct map uses = {0};
    self->events.count = 0;
    vector_each (recorded, &self->file->events.list) {
        const struct perf_event_attr *attr = &recorded->attr;
        SCOPED(memory) char *name = perf_event_name(self->file, recorded);
        bool is_switch = self->is_off_cpu && text_starts_with(name, "sched:sched_switch");
        struct sample_event event = {
            .name = name,
            .type = attr->type,
            .config = attr->config,
            .has_numbers = true,
            .unit = self->is_off_cpu || perf_event_is_clock(attr) ? UNIT_NANOSECONDS : UNIT_PLAIN,
            .is_off_cpu = self->is_off_cpu,
            .has_branches = attr->sample_type & PERF_SAMPLE_BRANCH_STACK,
            .role = is_switch               ? EVENT_AUXILIARY
                    : is_only_counted(attr) ? EVENT_COUNTED
                                            : EVENT_SAMPLED,
        };
        uint32_t ordinal = (uint32_t)(*map_put(&uses, interner_add(&names, name)))++;
        vector_push(&self->events, samples_event(self->samples, event, ordinal));
        self->samples->has_times |= recorded->time_at != 0;
    }
}

void perf_samples_warn_of_cut(const struct perf_samples *self)
{
    const char *text =
        self->file->is_in_progress ? STILL_BEING_WRITTEN : "the recording is cut off; this is all that it holds";
    if (self->file->is_cut)
        samples_warn(self->samples, self->file->path, memory_format("%s", text));
}

static void destroy(struct sample_reader *reader)
{
    struct perf_samples *self = (struct perf_samples *)reader;
    places_destroy(self->places);
    vector_fini(&self->events);
    dsos_destroy(self->dsos);
    perf_file_destroy(self->file);
    free(self);
}

static const char *architecture_of(const char *machine)
{
    static const char *const names[][2] = {{"aarch64", "arm64"}, {"armv8", "arm64"}, {"arm64", "arm64"},
                                           {"arm", "arm"},       {"i686", "x86"},    {"i386", "x86"}};
    for (size_t i = 0; i < COUNT_OF(names); i++)
        if (text_starts_with(machine, names[i][0]))
            return names[i][1];
    return machine;
}

static void describe(struct perf_samples *self, struct recording *recording)
{
    static const struct {
        enum perf_feature feature;
        const char *key;
    } facts[] = {{FEATURE_VERSION, "recorder"},
                 {FEATURE_HOST, "hostname"},
                 {FEATURE_RELEASE, "kernel version"},
                 {FEATURE_ARCHITECTURE, "architecture"},
                 {FEATURE_PROCESSOR, "cpu info"}};
    for (size_t i = 0; i < COUNT_OF(facts); i++)
        if (*perf_file_text(self->file, facts[i].feature))
            recording_add_fact(recording, FACT_SYSTEM, facts[i].key, perf_file_text(self->file, facts[i].feature));
    struct samples *samples = self->samples;
    SCOPED(memory) char *line = perf_file_command_line(self->file);
    if (line && !samples->command_line) {
        samples->command_line = string_pool_add(&recording->pool, line);
        recording_add_fact(recording, FACT_SYSTEM, "cmdline", line);
    }
    const char *architecture = architecture_of(perf_file_text(self->file, FEATURE_ARCHITECTURE));
    if (*architecture && !samples->architecture)
        samples->architecture = architecture;
    self->machine = strcmp(architecture, "arm64") == 0 ? UNWIND_ARM64 : UNWIND_X86_64;
    self->can_unwind = self->machine == UNWIND_ARM64 || strcmp(architecture, "x86_64") == 0;
    samples->has_threads = true;
    perf_samples_update_events(self);
    vector_each (event, &self->events)
        recording_add_fact(recording, FACT_PROCESS, "event", samples->events.items[*event].name);
}

static struct error *open_samples(const struct input *input, struct recording *recording)
{
    const struct symbol_options *options = &input->options->symbols;
    SCOPED(perf_file) struct perf_file *file = NULL;
    SCOPED(dsos) struct dsos *dsos = NULL;
    TRY(perf_file_open(input->path, input->descriptor, &file));
    TRY(dsos_create(options, &dsos));
    TRY(perf_file_describe_dsos(file, dsos));
    struct perf_samples *self = NEW(struct perf_samples);
    *self = (struct perf_samples){.reader = {perf_samples_read, destroy}, .file = MOVE(file), .dsos = MOVE(dsos)};
    self->samples = samples_add_reader(recording, &self->reader);
    self->samples->input_size += self->file->map.size;
    self->samples->chosen_event = input->options->event;
    self->dsos->recorded_until = input->status.st_mtim;
    self->is_simpleperf = perf_file_is_simpleperf(self->file);
    self->is_off_cpu = strcmp(perf_file_meta(self->file, "trace_offcpu"), "true") == 0;
    self->places = places_create(self->samples, self->dsos, options->inlines);
    self->jobs = input->options->jobs;
    describe(self, recording);
    // A pipe has its header among its records.
    recording->is_unread = input->options->extent == INPUT_FACTS && !self->file->is_pipe;
    if (recording->is_unread)
        perf_samples_warn_of_cut(self);
    return NULL;
}

static bool recognises(const struct input *input)
{
    return perf_file_recognises(input->head);
}

const struct format perf_format = {
    .name = "perf.data", .recognises = recognises, .open = open_samples, .has_samples = true};
