#include "model/samples.h"

#include "base/progress.h"
#include "model/sample_calls.h"

#include <limits.h>

void sample_stream_flush(struct sample_stream *stream)
{
    progress_add(stream->samples.count);
    if (stream->samples.count)
        stream->consume(stream->context,
                        (struct sample_batch){stream->samples.items, stream->samples.count, stream->frames.items});
    stream->samples.count = stream->frames.count = 0;
}

void sample_stream_fini(struct sample_stream *stream)
{
    vector_fini(&stream->samples);
    vector_fini(&stream->frames);
}

struct samples *samples_add_reader(struct recording *recording, struct sample_reader *reader)
{
    if (!recording->samples)
        recording->samples = NEW(struct samples);
    recording->samples->recording = recording;
    vector_push(&recording->samples->readers, reader);
    return recording->samples;
}

void samples_destroy(struct samples *samples)
{
    if (!samples)
        return;
    vector_each (reader, &samples->readers)
        (*reader)->destroy(*reader);
    sample_paths_destroy(samples->paths);
    vector_fini(&samples->readers);
    vector_fini(&samples->events);
    vector_fini(&samples->threads);
    vector_fini(&samples->places);
    vector_fini(&samples->modules);
    interner_fini(&samples->thread_keys);
    interner_fini(&samples->module_paths);
    interner_fini(&samples->event_keys);
    free(samples);
}

struct error *samples_read(struct samples *samples, struct sample_stream *stream)
{
    vector_each (reader, &samples->readers)
        TRY((*reader)->read(*reader, stream));
    sample_stream_flush(stream);
    if (samples->recording->catalog.functions.count >= FUNCTION_LIMIT)
        return error_new("%s: its samples lie in more than %d functions and unnamed addresses",
                         samples->recording->path, FUNCTION_LIMIT);
    return NULL;
}

uint32_t samples_event(struct samples *samples, struct sample_event event, uint32_t ordinal)
{
    SCOPED(memory) char *key = memory_format("%u %d %d %s", ordinal, event.role, event.is_off_cpu, event.name);
    uint32_t id = interner_add(&samples->event_keys, key);
    if (id == samples->events.count)
        vector_push(&samples->events, event)->name = string_pool_add(&samples->recording->pool, event.name);
    return id;
}

uint32_t samples_thread(struct samples *samples, struct sample_thread thread)
{
    SCOPED(memory) char *key = memory_format("%d %d %s\n%s", thread.pid, thread.tid, thread.name, thread.process_name);
    uint32_t id = interner_add(&samples->thread_keys, key);
    if (id == samples->threads.count) {
        thread.name = string_pool_add(&samples->recording->pool, thread.name);
        thread.process_name = string_pool_add(&samples->recording->pool, thread.process_name);
        vector_push(&samples->threads, thread);
    }
    return id;
}

uint32_t samples_module(struct samples *samples, const char *path, const char *build_id)
{
    uint32_t id = interner_add(&samples->module_paths, path);
    if (id == samples->modules.count)
        vector_push(&samples->modules,
                    catalog_add_module(&samples->recording->catalog,
                                       (struct module){path, build_id, .has_sources = samples->wants_lines}));
    return samples->modules.items[id];
}

function_id samples_add_unnamed(struct samples *samples, uint32_t module, const char *path, uint64_t address)
{
    // Without printf(), since a stripped program has a name for each address.
    char name[NAME_MAX + sizeof("[+0123456789abcdef]")];
    const char *file = basename(path);
    char *at = stpcpy(mempcpy(name, file, strnlen(file, NAME_MAX)), "[+");
    for (int shift = (63 - __builtin_clzll(address | 1)) & ~3; shift >= 0; shift -= 4)
        *at++ = "0123456789abcdef"[address >> shift & 15];
    stpcpy(at, "]");
    return catalog_add_function(&samples->recording->catalog,
                                (struct function){.symbol = name, .module = module, .address = address});
}

size_t samples_size(const struct samples *samples)
{
    enum { PLACE_SIZE = 128, ENTRY_SIZE = 256 };
    const struct catalog *catalog = &samples->recording->catalog;
    size_t entries = catalog->functions.count + catalog->modules.count + samples->threads.count;
    size_t texts = catalog->pool.size + catalog->shared.pool.size + samples->recording->pool.size +
                   samples->thread_keys.pool.size + samples->module_paths.pool.size;
    return samples->places.count * PLACE_SIZE + entries * ENTRY_SIZE + texts;
}

void samples_warn(struct samples *samples, const char *path, char *text)
{
    if (samples->readers.count > 1)
        recording_warn(samples->recording, "%s: %s", path, text);
    else
        recording_warn(samples->recording, "%s", text);
    free(text);
}

// `cycles` stands for `cycles:u` too.
bool samples_has_chosen(const struct samples *samples, uint32_t event)
{
    const char *name = samples->events.items[event].name, *chosen = samples->chosen_event;
    size_t length = chosen ? strlen(chosen) : 0;
    return !chosen || (strncmp(name, chosen, length) == 0 && (!name[length] || name[length] == ':'));
}

struct error *samples_check_choice(const struct samples *samples)
{
    SCOPED(vector) VECTOR(char) names = {0};
    for (uint32_t event = 0; event < samples->events.count; event++) {
        const char *name = samples->events.items[event].name;
        if (samples_has_chosen(samples, event))
            return NULL;
        vector_append(&names, ", ", names.count ? 2 : 0);
        vector_append(&names, name, strlen(name));
    }
    vector_push(&names, '\0');
    return samples->chosen_event ? error_new("--event: %s has no event '%s'; it has %s", samples->recording->path,
                                             samples->chosen_event, names.items)
                                 : NULL;
}
