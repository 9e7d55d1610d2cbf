// One pass over the samples of a perf.data file.
#include "base/growth.h"
#include "formats/perf/drafts.h"
#include "formats/perf/reader.h"
#include "formats/perf/samples.h"

#include <inttypes.h>

// In an off-CPU recording, a sample waits for the next of its thread, which tells its weight.
struct waiting_sample {
    struct sample sample;
    VECTOR(place_id) frames;
};

struct pass {
    struct perf_samples *self;
    struct sample_stream *stream;
    struct perf_processes processes;
    struct map waiting;  // by tid
    struct map counters; // by id and thread, the last value plus one
    VECTOR(place_id) frames;
    uint64_t count, lost_records, lost_samples;
    size_t waiting_frames; // that the waiting samples have room for
    uint64_t stack_ends[UNWIND_END_COUNT];
};

struct worker {
    struct pass *pass;
    struct chain_reader chains;
    struct drafts drafts;
};

static void add_with_frames(struct pass *pass, struct sample sample, const place_id *frames, size_t depth)
{
    sample.first_frame = (uint32_t)pass->stream->frames.count;
    vector_append(&pass->stream->frames, frames, depth);
    sample_stream_add(pass->stream, sample);
}

// Takes the sample's frames back out of the stream.
static void lift_frames(struct pass *pass, const struct sample *sample)
{
    __auto_type frames = &pass->stream->frames;
    pass->frames.count = 0;
    vector_append(&pass->frames, frames->items + sample->first_frame, frames->count - sample->first_frame);
    frames->count = sample->first_frame;
}

static void add_off_cpu(struct pass *pass, struct sample sample, int32_t tid)
{
    const struct sample_event *events = pass->self->samples->events.items;
    lift_frames(pass, &sample);
    uint64_t *slot = map_put(&pass->waiting, (uint32_t)tid);
    struct waiting_sample *last = *slot ? (struct waiting_sample *)*slot : NEW(struct waiting_sample);
    *slot = (uintptr_t)last;
    struct sample done = last->sample;
    done.weight = sample.time > done.time ? sample.time - done.time : 1;
    vector_each (event, &pass->self->events) {
        bool is_its_own = *event == last->sample.event || events[last->sample.event].role == EVENT_AUXILIARY;
        done.event = *event;
        if (last->frames.count && is_its_own && events[*event].role == EVENT_SAMPLED)
            add_with_frames(pass, done, last->frames.items, last->frames.count);
    }
    last->sample = sample;
    last->frames.count = 0;
    pass->waiting_frames -= last->frames.capacity;
    vector_append(&last->frames, pass->frames.items, pass->frames.count);
    pass->waiting_frames += last->frames.capacity;
}

// Each event of a group weighs what its counter has grown by. simpleperf has the leader weigh its period.
static void add_counted(struct pass *pass, struct sample sample, const struct perf_event_attr *attr,
                        const struct perf_sample *recorded)
{
    struct perf_samples *self = pass->self;
    struct cursor in = recorded->counters;
    uint64_t format = attr->read_format, leader = sample.event;
    size_t times = sizeof(uint64_t) *
                   __builtin_popcountll(format & (PERF_FORMAT_TOTAL_TIME_ENABLED | PERF_FORMAT_TOTAL_TIME_RUNNING));
    bool is_group = format & PERF_FORMAT_GROUP;
    uint64_t count = is_group ? cursor_u64(&in) : 1;
    cursor_take(&in, is_group ? times : 0);
    lift_frames(pass, &sample);
    while (count--) {
        uint64_t value = cursor_u64(&in);
        cursor_take(&in, is_group ? 0 : times);
        uint64_t id = cursor_u64(&in), event = map_get(&self->file->events.by_id, id);
        cursor_take(&in, format & PERF_FORMAT_LOST ? sizeof(uint64_t) : 0);
        // An inherited counter is each thread's own.
        uint64_t *last = map_put(&pass->counters, id ^ (attr->inherit ? (uint64_t)recorded->tid << 32 : 0));
        sample.weight = value - MIN(value, *last ? *last - 1 : 0);
        *last = MAX(value + 1, 1);
        sample.event = event ? self->events.items[event - 1] : (uint32_t)leader;
        if (self->is_simpleperf && sample.event == leader)
            sample.weight = recorded->period;
        if (event && sample.weight)
            add_with_frames(pass, sample, pass->frames.items, pass->frames.count);
    }
}

static void add_branches(struct worker *worker, struct sample sample, const struct address_space *space,
                         const struct perf_sample *recorded)
{
    struct sample_stream *stream = worker->pass->stream;
    for (size_t i = 0; i < recorded->branch_count; i++) {
        struct perf_branch branch = perf_sample_branch(recorded, i);
        if (!branch.from || !branch.to)
            continue;
        sample.first_frame = (uint32_t)stream->frames.count;
        chain_read_branch_end(&worker->chains, space, branch.to, &stream->frames);
        chain_read_branch_end(&worker->chains, space, branch.from, &stream->frames);
        sample_stream_add(stream, sample);
    }
}

static inline const struct perf_thread *thread_of(struct pass *pass, int32_t pid, int32_t tid)
{
    struct perf_thread *thread = perf_processes_thread(&pass->processes, pid, tid);
    if (UNLIKELY(!thread->tag))
        thread->tag = 1 + samples_thread(pass->self->samples,
                                         (struct sample_thread){pid, tid, thread->name, thread->process_name});
    return thread;
}

static bool add_sample(struct worker *worker, const struct perf_record *record)
{
    struct pass *pass = worker->pass;
    const struct perf_event *event = &pass->self->file->events.list.items[record->event];
    struct perf_sample recorded;
    if (!perf_sample_parse(event, record, &recorded))
        return false;
    const struct perf_thread *thread = thread_of(pass, recorded.pid, recorded.tid);
    const struct address_space *space = &thread->process->space;
    struct sample sample = {.time = recorded.time,
                            .weight = recorded.period,
                            .count = 1,
                            .event = pass->self->events.items[record->event],
                            .thread = thread->tag - 1,
                            .cpu = recorded.cpu,
                            .first_frame = (uint32_t)pass->stream->frames.count};
    pass->count++;
    if (UNLIKELY(pass->stream->detail == SAMPLE_BRANCHES)) {
        add_branches(worker, sample, space, &recorded);
        return true;
    }
    drafts_note_maps(&worker->drafts, recorded.pid, space, &pass->processes.kernel);
    if (sample_detail_has_callers(pass->stream->detail))
        sample.is_broken = !chain_read(&worker->chains, space, &event->attr, &recorded, &pass->stream->frames);
    else if (UNLIKELY(pass->stream->detail == SAMPLE_TASK))
        vector_push(&pass->stream->frames, places_unmapped(pass->self->places, 0));
    else
        chain_read_place(&worker->chains, space, &recorded, &pass->stream->frames);
    pass->stack_ends[worker->chains.walk_end]++;
    if (UNLIKELY(pass->self->is_off_cpu))
        add_off_cpu(pass, sample, recorded.tid);
    else if (UNLIKELY(recorded.counters.at && (event->attr.read_format & PERF_FORMAT_ID)))
        add_counted(pass, sample, &event->attr, &recorded);
    else
        sample_stream_add(pass->stream, sample);
    return true;
}

// Adds drafts of one thread for as long as they hold, and returns how many.
static size_t add_drafts(struct worker *worker, const struct perf_record *records, const struct draft *drafts,
                         size_t count)
{
    enum { STEP = 256 }; // so that the stream stays in the processor's cache
    struct pass *pass = worker->pass;
    struct sample_stream *stream = pass->stream;
    if (!drafts->depth)
        return 0;
    const struct perf_thread *thread = thread_of(pass, drafts->pid, drafts->tid);
    if (!drafts_hold(&worker->drafts, drafts, &thread->process->space, &pass->processes.kernel))
        return 0;
    struct sample *out = vector_reserve(&stream->samples, STEP);
    uint32_t frames = 0;
    size_t done = 0;
    for (const struct draft *draft = drafts;
         done < MIN(count, STEP) && draft->depth && draft->tid == drafts->tid && draft->pid == drafts->pid;
         draft++, done++) {
        out[done] = (struct sample){.time = records[done].time,
                                    .weight = draft->weight,
                                    .count = 1,
                                    .event = pass->self->events.items[records[done].event],
                                    .thread = thread->tag - 1,
                                    .cpu = draft->cpu,
                                    .first_frame = (uint32_t)stream->frames.count + frames,
                                    .depth = draft->depth,
                                    .is_broken = draft->is_broken};
        frames += draft->depth;
        if (UNLIKELY(draft->walk_end != UNWIND_WHOLE))
            pass->stack_ends[draft->walk_end]++;
    }
    pass->count += done;
    stream->samples.count += done;
    vector_append(&stream->frames, worker->drafts.frames.items + drafts->first_frame, frames);
    sample_stream_flush_if_full(stream);
    return done;
}

static size_t table_size(const struct pass *pass)
{
    return samples_size(pass->self->samples) + perf_processes_size(&pass->processes) +
           perf_file_table_size(pass->self->file) + pass->counters.capacity * sizeof(struct map_entry) +
           pass->waiting.count * 2 * sizeof(struct waiting_sample) + pass->waiting_frames * sizeof(place_id);
}

static struct error *check_size(void *part)
{
    const struct pass *pass = ((const struct worker *)part)->pass;
    const struct perf_samples *self = pass->self;
    TRY(growth_check(self->file->path, table_size(pass), self->samples->input_size));
    if (places_overflow(self->places))
        return error_new("%s: its samples lie at more addresses than calltrie can tell apart", self->file->path);
    return NULL;
}

static bool add_other(struct pass *pass, const struct perf_record *record)
{
    *(record->type == PERF_RECORD_LOST ? &pass->lost_records : &pass->lost_samples) += perf_record_losses(record);
    // One fork copies all maps.
    return perf_processes_apply(&pass->processes, record) &&
           (record->type != PERF_RECORD_FORK ||
            !growth_is_excessive(table_size(pass), pass->self->samples->input_size));
}

static void draft_batch(void *part, const struct perf_record *records, size_t count)
{
    struct worker *worker = part;
    drafts_make(&worker->drafts, &worker->chains, &worker->pass->self->file->events, records, count);
}

static size_t apply_batch(void *part, const struct perf_record *records, size_t count)
{
    enum { AHEAD = 8 };
    struct worker *worker = part;
    struct perf_samples *self = worker->pass->self;
    if (self->events.count != self->file->events.list.count)
        perf_samples_update_events(self);
    bool uses_cache = worker->pass->stream->detail != SAMPLE_TASK; // to prefetch from untouched pages is slow
    for (size_t i = 0, done = 0; i < count; i += MAX(done, 1)) {
        const struct perf_record *record = &records[i], *later = &records[MIN(i + AHEAD, count - 1)];
        if (uses_cache)
            drafts_prefetch(&worker->drafts, &worker->chains, &self->file->events.list.items[later->event], later);
        done = worker->drafts.list.count ? add_drafts(worker, record, &worker->drafts.list.items[i], count - i) : 0;
        if (!done &&
            !(record->type == PERF_RECORD_SAMPLE ? add_sample(worker, record) : add_other(worker->pass, record)))
            return i;
    }
    return count;
}

static void worker_init(struct worker *worker, struct pass *pass)
{
    const struct perf_samples *self = pass->self;
    worker->pass = pass;
    worker->chains.places = self->places;
    worker->chains.kernel = &pass->processes.kernel;
    worker->chains.machine = self->machine;
    worker->chains.unwinder = self->can_unwind ? unwinder_create(self->dsos, self->machine) : NULL;
    worker->chains.has_call_sites = self->is_simpleperf;
    worker->drafts.has_callers = sample_detail_has_callers(pass->stream->detail);
}

static struct error *read_records(struct pass *pass)
{
    struct perf_samples *self = pass->self;
    size_t count = perf_file_workers(self->file, self->jobs);
    bool drafts = count > 1 && !self->is_off_cpu && pass->stream->detail != SAMPLE_BRANCHES &&
                  pass->stream->detail != SAMPLE_TASK;
    SCOPED(memory) struct worker *workers = NEW_ARRAY(struct worker, count);
    for (size_t i = 0; i < count; i++)
        worker_init(&workers[i], pass);
    struct error *error =
        perf_file_read(self->file, &(struct perf_visitor){workers, sizeof(*workers), count, drafts ? draft_batch : NULL,
                                                          apply_batch, check_size});
    for (size_t i = 0; i < count; i++) {
        chain_reader_fini(&workers[i].chains);
        drafts_fini(&workers[i].drafts);
    }
    return error;
}

#define warn(self, ...) samples_warn((self)->samples, (self)->file->path, memory_format(__VA_ARGS__))

static double share(uint64_t part, uint64_t whole)
{
    return 100.0 * (double)part / (double)MAX(whole, 1);
}

static void warn_of_stacks(const struct pass *pass)
{
    const struct perf_samples *self = pass->self;
    const uint64_t *ends = pass->stack_ends;
    uint64_t cut = strtoull(perf_file_meta(self->file, "cut_stacks"), NULL, 10);
    if (cut * 200 > pass->count && sample_detail_has_callers(pass->stream->detail))
        warn(self, "%" PRIu64 " stacks (%.1f%%) lack their outer callers, as the sampler said at the time", cut,
             share(cut, pass->count));
    if (ends[UNWIND_CUT])
        warn(self,
             "%" PRIu64 " stacks (%.1f%%) lack their outer callers, which lay beyond the recorded copy; record "
             "with --call-graph dwarf,65528, or with 'calltrie sample'",
             ends[UNWIND_CUT], share(ends[UNWIND_CUT], pass->count));
    if (ends[UNWIND_LOST] + ends[UNWIND_DEEP])
        warn(self, "%" PRIu64 " stacks (%.1f%%) could not be walked to their end: %s",
             ends[UNWIND_LOST] + ends[UNWIND_DEEP], share(ends[UNWIND_LOST] + ends[UNWIND_DEEP], pass->count),
             self->can_unwind ? "a binary is missing (see --symfs), or code has no call-frame information"
                              : "calltrie walks those of x86-64 and arm64 only");
}

static void warn_of_pass(const struct pass *pass)
{
    const struct perf_samples *self = pass->self;
    // A perf that reads each event's count of losses writes both kinds of record for the same loss.
    bool is_twice = self->file->events.list.items->attr.read_format & PERF_FORMAT_LOST;
    uint64_t lost = is_twice ? MAX(pass->lost_records, pass->lost_samples) : pass->lost_records + pass->lost_samples;
    perf_samples_warn_of_cut(self);
    if (lost)
        warn(self, "%" PRIu64 " samples (%.1f%%) were lost while recording", lost, share(lost, lost + pass->count));
    if (self->file->has_processor_trace)
        warn(self, "its processor trace is not decoded; 'perf inject --itrace' turns that into samples");
    warn_of_stacks(pass);
    vector_each (remark, &self->dsos->remarks)
        warn(self, "%s", *remark);
}

struct error *perf_samples_read(struct sample_reader *reader, struct sample_stream *stream)
{
    struct perf_samples *self = (struct perf_samples *)reader;
    struct pass pass = {.self = self, .stream = stream};
    perf_processes_init(&pass.processes, self->dsos);
    pass.processes.is_simpleperf = self->is_simpleperf;
    struct error *error = read_records(&pass);
    if (!self->has_been_read)
        warn_of_pass(&pass);
    self->has_been_read = true;
    perf_processes_fini(&pass.processes);
    map_each (entry, &pass.waiting) {
        vector_fini(&((struct waiting_sample *)entry->value)->frames);
        free((void *)entry->value);
    }
    map_fini(&pass.waiting);
    map_fini(&pass.counters);
    vector_fini(&pass.frames);
    return error;
}
