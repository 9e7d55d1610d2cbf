#include "pgo/perf_data.h"

#include "base/growth.h"
#include "base/text.h"
#include "formats/perf/reader.h"

#include <inttypes.h>
#include <sys/mman.h>

// A load bias is a multiple of the page size, which leaves its low bits for these.
enum { IS_LOADED = 1, IS_NOT_LOADED = 2, LOAD_BITS = 3 };

struct reader {
    const struct perf_file *file;
    const struct sample_selection *selection;
    const struct image *image;
    struct virtual_unwinder *unwinder;
    struct map loads; // where each process has the binary, by pid
    struct interner paths;
    VECTOR(struct perf_build_id) build_ids; // by the ids of the paths
    VECTOR(uint64_t) stack, branches;
    bool has_mapping, has_branches, has_other_build;
};

static void reader_fini(struct reader *reader)
{
    map_fini(&reader->loads);
    interner_fini(&reader->paths);
    vector_fini(&reader->build_ids);
    vector_fini(&reader->stack);
    vector_fini(&reader->branches);
}
SCOPE_FINISHES(reader)

static void add_build_id(struct reader *reader, const struct perf_mapping *entry)
{
    uint32_t id = interner_add(&reader->paths, entry->path);
    vector_extend(&reader->build_ids, id + 1U);
    reader->build_ids.items[id] = entry->build_id;
}

static uint64_t load_key(const struct reader *reader, int32_t pid)
{
    return reader->selection->is_kernel ? 0 : (uint32_t)pid;
}

static void read_mapping(struct reader *reader, const struct perf_mapping *mapping)
{
    const struct image *image = reader->image;
    const struct sample_selection *selection = reader->selection;
    selection_show_mapping(selection, mapping->path, mapping->start);
    if (!(mapping->protection & PROT_EXEC) || mapping->is_kernel != selection->is_kernel)
        return;
    uint32_t id = 0;
    const char *build_id = !*mapping->build_id.text && interner_find(&reader->paths, mapping->path, &id)
                               ? reader->build_ids.items[id].text
                               : mapping->build_id.text;
    uint64_t key = load_key(reader, mapping->pid), bias = mapping->start - image->base;
    if (selection_has_mapping(selection, image, mapping->path, build_id)) {
        if (selection->is_kernel || image_load_bias(image, mapping->start, mapping->offset, &bias)) {
            *map_put(&reader->loads, key) = (bias & ~(uint64_t)LOAD_BITS) | IS_LOADED;
            reader->has_mapping = true;
        }
        return;
    }
    reader->has_other_build |= selection_has_mapping(selection, image, mapping->path, "");
    uint64_t load = map_get(&reader->loads, key);
    if ((load & IS_LOADED) && image->base + load - IS_LOADED - mapping->start < mapping->size)
        *map_put(&reader->loads, key) = IS_NOT_LOADED;
}

static void read_task(struct reader *reader, uint32_t type, const struct perf_task *task)
{
    if (reader->selection->is_kernel)
        return;
    if (type == PERF_RECORD_FORK && task->pid != task->parent_pid && !task->is_exec) {
        uint64_t load = map_get(&reader->loads, load_key(reader, task->parent_pid));
        *map_put(&reader->loads, load_key(reader, task->pid)) = load ? load : IS_NOT_LOADED;
    } else if (type == PERF_RECORD_COMM && task->is_exec) {
        *map_put(&reader->loads, load_key(reader, task->pid)) = IS_NOT_LOADED;
    }
}

static bool is_selected(const struct reader *reader, const struct perf_event *event, const struct perf_sample *sample)
{
    const struct sample_selection *selection = reader->selection;
    const string_vector *events = &selection->events;
    return (!selection->has_pid || sample->pid == selection->pid) &&
           (!events->count || (event->name && text_in(event->name, events->items, events->count)));
}

static void read_sample(struct reader *reader, const struct perf_event *event, const struct perf_sample *sample)
{
    // In this mode the entries are a stack, not branches.
    if (!sample->branch_count || (event->attr.branch_sample_type & PERF_SAMPLE_BRANCH_CALL_STACK))
        return;
    reader->has_branches = true;
    uint64_t load = map_get(&reader->loads, load_key(reader, sample->pid)), bias = load - IS_LOADED;
    if (!(load & IS_LOADED) || !is_selected(reader, event, sample))
        return;
    uint64_t *stack = vector_reserve(&reader->stack, sample->chain_count);
    size_t depth = 0;
    for (uint32_t i = 0; i < sample->chain_count; i++)
        if (perf_word(sample->chain, i) < (uint64_t)PERF_CONTEXT_MAX)
            stack[depth++] = perf_word(sample->chain, i) - bias;
    uint64_t *branches = vector_reserve(&reader->branches, 2UL * sample->branch_count);
    for (size_t i = 0; i < sample->branch_count; i++) {
        branches[2 * i] = perf_sample_branch(sample, i).from - bias;
        branches[2 * i + 1] = perf_sample_branch(sample, i).to - bias;
    }
    // The kernel gives a software event no branches, so these are from a burst, whose stack was followed throughout.
    bool is_exact = event->attr.type == PERF_TYPE_SOFTWARE;
    virtual_unwinder_add(reader->unwinder, &(struct branch_sample){1, sample->ip - bias, stack, depth, branches,
                                                                   sample->branch_count, is_exact});
}

// False if the record is damaged.
static bool read_record(struct reader *reader, const struct perf_record *record)
{
    struct perf_sample sample;
    struct perf_mapping mapping;
    struct perf_task task;
    switch (record->type) {
    case PERF_RECORD_SAMPLE:
        if (!perf_sample_parse(&reader->file->events.list.items[record->event], record, &sample))
            return false;
        read_sample(reader, &reader->file->events.list.items[record->event], &sample);
        return true;
    case PERF_RECORD_MMAP:
    case PERF_RECORD_MMAP2:
        if (!perf_mapping_parse(record, &mapping))
            return false;
        read_mapping(reader, &mapping);
        return true;
    case PERF_RECORD_COMM:
    case PERF_RECORD_FORK:
        if (!perf_task_parse(record, &task))
            return false;
        read_task(reader, record->type, &task);
        return true;
    case RECORD_BUILD_ID:
        if (perf_build_id_parse(record, &mapping))
            add_build_id(reader, &mapping);
        return true;
    default:
        return true;
    }
}

static size_t read_batch(void *reader, const struct perf_record *records, size_t count)
{
    size_t done = 0;
    while (done < count && read_record(reader, &records[done]))
        done++;
    return done;
}

static struct error *check_size(void *context)
{
    const struct reader *reader = context;
    size_t size = reader->loads.capacity * sizeof(struct map_entry) + interner_size(&reader->paths) +
                  reader->build_ids.capacity * sizeof(struct perf_build_id) + perf_file_table_size(reader->file);
    return growth_check(reader->file->path, size, reader->file->map.size);
}

struct error *perf_data_read(struct perf_file *file, const struct sample_selection *selection,
                             const struct image *image, struct virtual_unwinder *unwinder,
                             const struct notices *notices)
{
    SCOPED(reader) struct reader reader = {file, selection, image, unwinder};
    struct cursor entries = file->features[FEATURE_BUILD_IDS];
    for (struct perf_mapping entry; perf_file_next_build_id(&entries, &entry);)
        add_build_id(&reader, &entry);
    // One unpacks and orders records while the other unwinds them.
    size_t workers = MIN(perf_file_workers(file, selection->jobs), 2);
    TRY(perf_file_read(file, &(struct perf_visitor){&reader, 0, workers, .apply = read_batch, check_size}));
    if (!reader.has_branches)
        return error_new("%s: holds no branch samples; record them with 'calltrie sample -b'", file->path);
    if (!reader.has_mapping && reader.has_other_build)
        return error_new("%s: was recorded with another build of %s: the build ids differ", file->path,
                         image->file->path);
    if (!reader.has_mapping)
        return error_new("%s: no process in it has loaded %s", file->path, image->file->path);
    if (file->is_cut)
        notices_say(notices, "warning: %s: is cut off; the samples up to there are used", file->path);
    return NULL;
}
