#include "pgo/profgen.h"

#include "base/file.h"
#include "base/text.h"
#include "formats/profile/binary.h"
#include "formats/profile/gcc.h"
#include "formats/profile/text.h"
#include "pgo/perf_data.h"
#include "pgo/unsymbolized.h"

struct error *profile_format_parse(const char *what, const char *name, enum profile_format *out)
{
    static const char *const names[] = {[PROFILE_EXTENSIBLE] = "extbinary",
                                        [PROFILE_TEXT] = "text",
                                        [PROFILE_BINARY] = "binary",
                                        [PROFILE_GCC] = "gcc"};
    size_t row = 0;
    TRY(text_choose(what, name, names, &row));
    *out = (enum profile_format)row;
    return NULL;
}

struct error *profgen_create(const struct profgen_options *options, const struct notices *notices, struct profgen **out)
{
    SCOPED(profgen) struct profgen *self = NEW(struct profgen);
    *self = (struct profgen){*options, notices};
    struct profgen_options *own = &self->options;
    own->preinliner.jobs = own->selection.jobs;
    own->generator.limits = own->unwinder.limits;
    own->generator.counts_ip_only = own->unwinder.counts_ip_only;
    own->generator.lists_addresses = own->unwinder.lists_addresses;
    if (own->format == PROFILE_GCC)
        own->subject.ignores_probes = own->unwinder.ignores_stacks = true;
    profile_init(&self->profile);
    counters_init(&self->counters);
    TRY(pgo_subject_create(&own->subject, &self->profile.names, &self->subject));
    self->subject->source.is_for_gcc = own->format == PROFILE_GCC;
    self->unwinder = virtual_unwinder_create(self->subject, &own->unwinder, &self->counters);
    *out = MOVE(self);
    return NULL;
}

void profgen_destroy(struct profgen *self)
{
    if (self->unwinder)
        virtual_unwinder_destroy(self->unwinder);
    if (self->subject)
        pgo_subject_destroy(self->subject);
    counters_fini(&self->counters);
    profile_fini(&self->profile);
    free(self);
}

// ---- Inputs ----

struct error *profgen_add_script(struct profgen *self, const char *path)
{
    self->has_samples = true;
    return script_read(path, &self->options.selection, &self->subject->image, self->unwinder, self->notices);
}

struct error *profgen_add_perf_data(struct profgen *self, const char *path, int descriptor)
{
    self->has_samples = true;
    SCOPED(perf_file) struct perf_file *file = NULL;
    TRY(perf_file_open(path, descriptor, &file));
    return perf_data_read(file, &self->options.selection, &self->subject->image, self->unwinder, self->notices);
}

static uint64_t offset_base(const struct profgen *self)
{
    const struct image *image = &self->subject->image;
    if (!self->options.uses_offsets)
        return 0;
    return self->options.offsets_from_first_segment ? image->first_loadable : image->base;
}

struct error *profgen_add_unsymbolized(struct profgen *self, const char *path)
{
    return unsymbolized_read(path, self->subject, offset_base(self), &self->counters);
}

struct error *profgen_add_profile(struct profgen *self, const char *path)
{
    self->has_profiles = true;
    SCOPED(memory) char *bytes = NULL;
    size_t size = 0;
    TRY(file_read_whole(path, SIZE_MAX, &bytes, &size));
    struct cursor file = cursor_over(bytes, size);
    return profile_is_binary(file) ? profile_read_binary(path, file, &self->profile)
                                   : profile_read_text(path, &self->profile);
}

// ---- The profile ----

static struct error *finish_counting(struct profgen *self)
{
    if (!self->has_samples)
        return NULL;
    self->sample_count = virtual_unwinder_finish(self->unwinder, self->notices);
    virtual_unwinder_destroy(MOVE(self->unwinder));
    return self->sample_count ? NULL : error_new("%s: no sample is in its code", self->subject->file->path);
}

// The pre-inliner measures the functions that a profile names.
static struct error *note_profiled_functions(struct profgen *self)
{
    struct pgo_subject *subject = self->subject;
    SCOPED(vector) profile_node_vector nodes = {0};
    SCOPED(map) struct map names = {0};
    profile_list(&self->profile, &nodes);
    vector_each (node, &nodes)
        *map_put(&names, (*node)->name) = true;
    source_read_all(&subject->source);
    for (part_id id = 1; id < subject->source.parts.count; id++)
        if (map_get(&names, subject->source.parts.items[id].name))
            *map_put(&subject->sampled, subject->source.parts.items[id].name) = id;
    return subject->has_probes ? subject_read_probes(subject) : NULL;
}

static uint64_t threshold_of(const struct count_threshold *threshold, const struct profile_summary *summary)
{
    return threshold->is_given ? threshold->count : summary_count_at(summary, threshold->cutoff);
}

static void nest(struct profgen *self)
{
    SCOPED(map) struct map units = {0};
    map_each (function, &self->subject->sampled)
        *map_put(&units, function->key) = self->subject->source.parts.items[function->value].unit + 1UL;
    profile_nest(&self->profile, &(struct nest_options){self->options.copies_to_top_level,
                                                        self->options.copies_across_units ? &units : NULL});
}

static void reshape_contexts(struct profgen *self)
{
    struct profile *profile = &self->profile;
    const struct profgen_options *options = &self->options;
    struct profile_summary summary = profile_summarize(profile);
    if (options->preinlines)
        profile_preinline(profile, self->subject, &summary, threshold_of(&options->cold, &summary),
                          &options->preinliner);
    struct cold_options cold_contexts = options->cold_contexts;
    cold_contexts.trims_top_level_only = options->preinlines;
    profile_drop_cold_contexts(profile, threshold_of(&options->hot, &summary), &cold_contexts);
    if (options->nests)
        nest(self);
}

static void reshape(struct profgen *self)
{
    struct profile *profile = &self->profile;
    const struct profgen_options *options = &self->options;
    if (profile->has_contexts) {
        reshape_contexts(self);
    } else if (options->cold_contexts.trims) {
        struct profile_summary summary = profile_summarize(profile);
        profile_drop_cold_functions(profile, threshold_of(&options->cold, &summary));
    }
    profile_drop_ambiguous(profile);
    self->density = profile_density(profile, options->density_cutoff);
}

static void write_extensible(struct profgen *self, struct output *out)
{
    struct extensible_options options = {.hashes_names = self->options.hashes_names};
    struct source *source = &self->subject->source;
    if (self->options.lists_symbols) {
        source_read_all(source);
        for (part_id id = 1; id < source->parts.count; id++)
            vector_push(&options.symbols, profile_name(&self->profile, source->parts.items[id].name));
    }
    profile_write_extensible(&self->profile, &options, out);
    vector_fini(&options.symbols);
}

// A library that is linked in may come from another compiler, so the function with the most counts decides.
static const char *main_compiler(struct profgen *self)
{
    struct source *source = &self->subject->source;
    if (self->has_profiles)
        source_read_all(source);
    const struct profile_node *largest = self->profile.root;
    vector_each (link, &self->profile.root->children)
        if (largest == self->profile.root || link->node->body.total > largest->body.total)
            largest = link->node;
    return source_compiler(source, largest->name);
}

static struct error *write_profile(struct profgen *self, struct output *out)
{
    struct profile *profile = &self->profile;
    enum profile_format format = self->options.format;
    if ((format == PROFILE_BINARY || format == PROFILE_GCC) && (profile->has_contexts || profile->has_probes))
        return error_new("this format cannot hold a profile with %s; choose extbinary or text",
                         profile->has_probes ? "probes" : "contexts");
    if (format == PROFILE_EXTENSIBLE)
        write_extensible(self, out);
    else if (format == PROFILE_TEXT)
        profile_write_text(profile, out);
    else if (format == PROFILE_BINARY)
        profile_write_binary(profile, out);
    else
        profile_write_gcc(profile, main_compiler(self), out);
    return NULL;
}

struct error *profgen_write(struct profgen *self, struct output *out)
{
    TRY(finish_counting(self));
    if (!self->has_profiles)
        TRY(profile_generate(self->subject, &self->counters, &self->options.generator, self->notices, &self->profile));
    else if (self->profile.has_contexts && self->options.preinlines)
        TRY(note_profiled_functions(self));
    reshape(self);
    TRY(MOVE(self->subject->source.error));
    return write_profile(self, out);
}

struct error *profgen_write_unsymbolized(struct profgen *self, struct output *out)
{
    TRY(finish_counting(self));
    unsymbolized_write(self->subject, offset_base(self), &self->counters, out);
    return NULL;
}
