#include "sample/sink.h"

#include "base/bytes.h"
#include "base/clock.h"
#include "base/running.h"
#include "formats/perf/chains.h"
#include "formats/perf/order.h"
#include "sample/hits.h"
#include "sample/joiner.h"
#include "symbols/this_machine.h"

#include <fcntl.h>
#include <inttypes.h>
#include <sys/mman.h>

// Frequent small writes would compress badly.
enum { FLUSH_SIZE = 256 << 10, FLUSH_INTERVAL = 250000000 };

struct sample_sink {
    const struct perf_events *opened;
    struct perf_events written;
    int descriptor;
    struct perf_writer *writer;
    uint64_t flushed_at;
    struct perf_order order;
    struct dsos *dsos;
    struct perf_processes processes;
    struct unwinder *unwinder;
    struct joiner joiner;
    struct hits *hits;
    struct unwind_result unwound;
    address_vector chain;
    byte_vector trimmed;
    struct sample_summary summary;
    void (*see)(void *context, const struct perf_record *record);
    void *observer;
    struct sample_tap *tap;
};

// One whole record, which is copied. One with a time of zero takes effect at once.
static void add_record(void *context, const uint8_t *bytes);

static void derive_events(struct sample_sink *sink)
{
    vector_each (event, &sink->opened->list) {
        struct perf_event_attr attr = event->attr;
        if (attr.sample_type & PERF_SAMPLE_STACK_USER) {
            attr.sample_type &= ~(uint64_t)(PERF_SAMPLE_STACK_USER | PERF_SAMPLE_REGS_USER);
            attr.sample_type |= PERF_SAMPLE_CALLCHAIN;
            attr.sample_regs_user = attr.sample_stack_user = attr.exclude_callchain_user = 0;
        }
        uint32_t place = perf_events_add(&sink->written, &attr, event->name);
        vector_each (id, &event->ids)
            perf_events_add_id(&sink->written, place, *id);
    }
}

static void add_mapping(struct sample_sink *sink, struct perf_mapping mapping, const char *build_id)
{
    SCOPED(vector) byte_vector bytes = {0};
    memcpy(mapping.build_id.text, build_id, strnlen(build_id, sizeof(mapping.build_id.text) - 1));
    perf_mapping_encode(sink->opened->list.items, &mapping, 0, &bytes);
    add_record(sink, bytes.items);
}

// One map for the kernel and all its modules.
static void add_kernel(struct sample_sink *sink)
{
    const char *anchor = NULL;
    uint64_t start = this_kernel_anchor(&anchor);
    SCOPED(memory) char *path = memory_format("%s%s", KERNEL_DSO_PATH, start ? anchor : "_text");
    SCOPED(memory) char *build_id = this_kernel_build_id();
    struct perf_mapping mapping = {
        .pid = -1, .start = start ? start : 1UL << 63, .offset = start, .is_kernel = true, .path = path};
    mapping.size = UINT64_MAX - mapping.start;
    mapping.protection = PROT_READ | PROT_EXEC;
    add_mapping(sink, mapping, build_id);
}

struct error *sample_sink_create(const struct sample_sink_options *options, struct sample_sink **out)
{
    SCOPED(sample_sink) struct sample_sink *sink = NEW(struct sample_sink);
    *sink = (struct sample_sink){.opened = options->events, .descriptor = -1, .order.events = options->events};
    sink->tap = options->tap;
    derive_events(sink);
    TRY(dsos_create(&(struct symbol_options){0}, &sink->dsos));
    sink->dsos->is_local = true;
    perf_processes_init(&sink->processes, sink->dsos);
    sink->unwinder = unwinder_create(sink->dsos, UNWIND_THIS_MACHINE);
    sink->hits = hits_create(sink->dsos);
    if (options->descriptor)
        sink->descriptor = fcntl(options->descriptor, F_DUPFD_CLOEXEC, 0);
    else
        TRY(file_create_recording(options->path, &sink->descriptor));
    TRY(perf_writer_create(options->path, sink->descriptor, &sink->written, !options->is_plain, &sink->writer));
    bool has_kernel = false;
    vector_each (event, &sink->opened->list)
        has_kernel |= !event->attr.exclude_kernel;
    if (has_kernel)
        add_kernel(sink);
    *out = MOVE(sink);
    return NULL;
}

void sample_sink_destroy(struct sample_sink *sink)
{
    if (!sink)
        return;
    perf_writer_destroy(sink->writer);
    descriptor_leave_scope(&sink->descriptor);
    perf_order_fini(&sink->order);
    hits_destroy(sink->hits);
    joiner_fini(&sink->joiner);
    unwinder_destroy(sink->unwinder);
    perf_processes_fini(&sink->processes);
    dsos_destroy(sink->dsos);
    perf_events_fini(&sink->written);
    vector_fini(&sink->unwound.callers);
    vector_fini(&sink->unwound.slots);
    vector_fini(&sink->chain);
    vector_fini(&sink->trimmed);
    free(sink);
}

// The file as the process sees it, which in a container is not ours of that path.
static void add_running_mapping(struct sample_sink *sink, int32_t pid, const struct running_mapping *mapping)
{
    SCOPED(memory) char *path = memory_format("/proc/%d/root%s", pid, mapping->path);
    SCOPED(elf_file) struct elf_file *file = NULL;
    if (*mapping->path == '/')
        error_destroy(elf_file_open(path, &file));
    struct perf_mapping record = {
        pid, pid, mapping->start, mapping->size, mapping->offset, mapping->protection, .path = mapping->path};
    add_mapping(sink, record, file ? file->build_id : "");
}

void sample_sink_add_process(struct sample_sink *sink, int32_t pid)
{
    SCOPED(vector) pid_vector threads = {0};
    running_threads(pid, &threads);
    vector_each (tid, &threads) {
        SCOPED(memory) char *name = running_thread_name(pid, *tid);
        SCOPED(vector) byte_vector bytes = {0};
        perf_task_encode(sink->opened->list.items, PERF_RECORD_COMM, &(struct perf_task){pid, *tid, .name = name}, 0,
                         &bytes);
        add_record(sink, bytes.items);
    }
    if (!sink->dsos->root)
        sink->dsos->root = string_pool_take(&sink->dsos->pool, memory_format("/proc/%d/root", pid));
    SCOPED(running_maps) struct running_maps maps = running_maps_of(pid);
    for (struct running_mapping mapping; running_maps_next(&maps, &mapping);)
        if (mapping.protection & PROT_EXEC)
            add_running_mapping(sink, pid, &mapping);
}

// Gives the sample a chain that goes on from the kernel's part with the walked stack.
static void walk_stack(struct sample_sink *sink, const struct perf_event_attr *attr, const struct address_space *space,
                       struct perf_sample *sample)
{
    struct cut_stack cut = {sample->pid, sample->tid, sample->time, space};
    enum unwind_end end = UNWIND_LOST;
    if (!perf_sample_unwind(sink->unwinder, UNWIND_THIS_MACHINE, space, attr, sample, &cut.state, &sink->unwound, &end))
        return;
    bool is_joined = end == UNWIND_CUT && joiner_complete(&sink->joiner, sink->unwinder, &cut, &sink->unwound);
    sink->summary.joined += is_joined;
    sink->summary.stack_ends[is_joined ? UNWIND_WHOLE : end]++;
    // With a precise event, the registers are from a little after the sampled instruction.
    if (sample->mode == PERF_RECORD_MISC_USER)
        sink->unwound.callers.items[0] = sample->ip;
    sink->chain.count = 0;
    vector_append(&sink->chain, sample->chain, sample->chain_count);
    vector_push(&sink->chain, (uint64_t)PERF_CONTEXT_USER);
    vector_append(&sink->chain, sink->unwound.callers.items, sink->unwound.callers.count);
    sample->chain = (const uint8_t *)sink->chain.items;
    sample->chain_count = (uint32_t)sink->chain.count;
}

// The addresses that a reader will look up: see chains.c.
static void note_hits(struct sample_sink *sink, const struct address_space *user, const struct perf_sample *sample)
{
    const struct address_space *kernel = &sink->processes.kernel;
    const struct address_space *space = sample->mode == PERF_RECORD_MISC_KERNEL ? kernel : user;
    hits_add(sink->hits, space, sample->ip);
    for (size_t i = 0, level = 0; i < sample->chain_count; i++, level++) {
        uint64_t address = perf_word(sample->chain, i);
        if (address < (uint64_t)PERF_CONTEXT_MAX) {
            hits_add(sink->hits, space, address - (space == user && level > 1));
        } else {
            space = address == (uint64_t)PERF_CONTEXT_USER ? user : kernel;
            level = 0;
        }
    }
    for (size_t i = 0; i < sample->branch_count; i++) {
        struct perf_branch branch = perf_sample_branch(sample, i);
        hits_add(sink->hits, branch.from >> 63 ? kernel : user, branch.from);
        hits_add(sink->hits, branch.to >> 63 ? kernel : user, branch.to);
    }
}

static void write_sample(struct sample_sink *sink, const struct perf_record *record)
{
    const struct perf_event *event = &sink->opened->list.items[record->event];
    struct perf_sample sample;
    if (!perf_sample_parse(event, record, &sample)) {
        sink->summary.lost++;
        return;
    }
    const struct address_space *space =
        &perf_processes_thread(&sink->processes, sample.pid, sample.tid)->process->space;
    if (event->attr.sample_type & PERF_SAMPLE_STACK_USER)
        walk_stack(sink, &event->attr, space, &sample);
    else if (event->attr.sample_max_stack && sample.chain_count > event->attr.sample_max_stack)
        sink->summary.stack_ends[UNWIND_DEEP]++; // the chain's mark is one entry more than its frames
    const struct perf_event *written = &sink->written.list.items[record->event];
    if (sink->tap) {
        sample_tap_add(sink->tap, &sink->processes, sink->dsos, &written->attr, &sample);
    } else {
        note_hits(sink, space, &sample);
        perf_sample_encode(written, &sample, perf_writer_records(sink->writer));
    }
    sink->summary.samples++;
}

static void write_record(struct sample_sink *sink, const struct perf_record *record)
{
    if (record->type == PERF_RECORD_SAMPLE) {
        write_sample(sink, record);
        return;
    }
    if (sink->see)
        sink->see(sink->observer, record);
    sink->summary.lost += perf_record_losses(record);
    if (perf_processes_apply(&sink->processes, record))
        vector_append(perf_writer_records(sink->writer), record->bytes, record->size);
}

// The kernel sets aside the full size for each copy of a stack, which is a sample's last field, and fills a part.
static void trim_stack(struct sample_sink *sink, struct perf_record *record)
{
    struct perf_sample sample;
    if (!perf_sample_parse(&sink->opened->list.items[record->event], record, &sample) || !sample.stack)
        return;
    uint64_t room = MAX(sample.stack_size & ~7U, sizeof(uint64_t));
    byte_vector *out = &sink->trimmed;
    out->count = 0;
    vector_append(out, record->bytes, (size_t)(sample.stack - record->bytes) - sizeof(room));
    bytes_put_u64(out, room);
    vector_append(out, sample.stack, room);
    bytes_put_u64(out, sample.stack_size);
    memcpy(out->items, &(struct perf_event_header){record->type, record->misc, (uint16_t)out->count},
           RECORD_HEADER_SIZE);
    record->bytes = out->items;
    record->size = (uint32_t)out->count;
}

static void add_record(void *context, const uint8_t *bytes)
{
    struct sample_sink *sink = context;
    struct perf_record record = perf_record_at(bytes);
    perf_record_identify(&record, sink->opened);
    if (record.type == PERF_RECORD_SAMPLE)
        trim_stack(sink, &record);
    if (record.time)
        perf_order_add(&sink->order, &record, true);
    else
        write_record(sink, &record);
}

void sample_sink_drain(struct sample_sink *sink, struct rings *rings)
{
    rings_give(rings, add_record, sink);
}

bool sample_sink_begin_round(struct sample_sink *sink)
{
    return joiner_look(&sink->joiner);
}

static void write_ordered(struct sample_sink *sink)
{
    for (struct perf_record record; perf_order_next(&sink->order, &record, 1, SIZE_MAX);)
        write_record(sink, &record);
    if (sink->tap)
        sample_tap_end_round(sink->tap);
}

struct error *sample_sink_end_round(struct sample_sink *sink)
{
    perf_order_end_round(&sink->order);
    write_ordered(sink);
    uint64_t now = monotonic_now();
    if (perf_writer_records(sink->writer)->count < FLUSH_SIZE && now < sink->flushed_at + FLUSH_INTERVAL)
        return NULL;
    sink->flushed_at = now;
    return perf_writer_flush(sink->writer);
}

struct error *sample_sink_finish(struct sample_sink *sink, const struct notices *notices, struct sample_summary *out)
{
    perf_order_end(&sink->order);
    write_ordered(sink);
    TRY(perf_writer_flush(sink->writer));
    hits_store(sink->hits, sink->writer);
    const uint64_t *ends = sink->summary.stack_ends;
    SCOPED(memory) char *cut = memory_format("%" PRIu64, ends[UNWIND_CUT] + ends[UNWIND_LOST] + ends[UNWIND_DEEP]);
    bytes_put_string(perf_writer_feature(sink->writer, FEATURE_META), "cut_stacks");
    bytes_put_string(perf_writer_feature(sink->writer, FEATURE_META), cut);
    TRY(perf_writer_finish(sink->writer, &sink->summary.size));
    vector_each (remark, &sink->dsos->remarks)
        notices->say(*remark);
    *out = sink->summary;
    return NULL;
}

void sample_sink_observe(struct sample_sink *sink, void (*see)(void *context, const struct perf_record *record),
                         void *context)
{
    sink->see = see;
    sink->observer = context;
}

void sample_sink_catch_up(struct sample_sink *sink)
{
    // A record comes out at the end of the round after its own.
    perf_order_end_round(&sink->order);
    perf_order_end_round(&sink->order);
    write_ordered(sink);
}

enum unwind_end sample_sink_unwind(struct sample_sink *sink, int32_t pid, int32_t tid, const struct stack_copy *stack,
                                   struct unwind_state *state, struct unwind_result *out)
{
    out->callers.count = out->slots.count = 0;
    return unwind(sink->unwinder, &perf_processes_thread(&sink->processes, pid, tid)->process->space, stack, state,
                  out);
}

void sample_sink_write(struct sample_sink *sink, const struct perf_sample *sample)
{
    note_hits(sink, &perf_processes_thread(&sink->processes, sample->pid, sample->tid)->process->space, sample);
    perf_sample_encode(sink->written.list.items, sample, perf_writer_records(sink->writer));
    sink->summary.samples++;
}
