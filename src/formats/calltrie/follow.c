#include "formats/calltrie/follow.h"

#include "formats/calltrie/reader.h"

#include <fcntl.h>

// A task's source, which outlasts the rounds.
struct lane {
    struct call_source source;
    const struct following *following;
    struct call_source *events;
    struct call_batch rest; // read, but later than the round
};

struct following {
    struct reader reader;
    struct trace_reader *file;
    VECTOR(struct lane *) lanes; // by task
    uint64_t until;
    bool discards;
};

static struct error *read_lane(struct call_source *source, struct call_batch *out)
{
    struct lane *lane = (struct lane *)source;
    if (!lane->rest.count)
        TRY(lane->events->read(lane->events, &lane->rest));
    *out = lane->rest;
    while (out->count && out->events[out->count - 1].time > lane->following->until)
        out->count--;
    if (out->count) {
        lane->rest.events += out->count;
        lane->rest.count -= out->count;
    }
    return NULL;
}

static void keep_lane(struct call_source *source)
{
    (void)source;
}

static struct error *open_lane(struct recording *recording, uint32_t task, struct call_source **out)
{
    struct following *self = (struct following *)recording->reader;
    vector_extend(&self->lanes, task + 1UL);
    if (!self->lanes.items[task]) {
        self->lanes.items[task] = NEW(struct lane);
        *self->lanes.items[task] =
            (struct lane){{read_lane, keep_lane}, self, trace_reader_events(self->file, recording, task)};
    }
    *out = &self->lanes.items[task]->source;
    return NULL;
}

static void destroy(struct reader *reader)
{
    struct following *self = (struct following *)reader;
    vector_each (lane, &self->lanes) {
        call_source_destroy(*lane ? (*lane)->events : NULL);
        free(*lane);
    }
    vector_fini(&self->lanes);
    self->file->reader.destroy(&self->file->reader);
    free(self);
}

struct error *trace_follow(const struct follower_options *options, struct recording **out)
{
    SCOPED(recording) struct recording *recording = recording_create(options->path);
    recording->catalog.demangling = options->demangling;
    recording->jobs = 1;
    TRY(trace_reader_create(recording, options->descriptor));
    struct following *self = NEW(struct following);
    *self = (struct following){.reader = {open_lane, destroy},
                               .file = (struct trace_reader *)recording->reader,
                               .discards = options->discards};
    recording->reader = &self->reader;
    *out = MOVE(recording);
    return NULL;
}

static void discard(const struct trace_reader *file)
{
    uint64_t needed = file->offset;
    vector_each (chunks, &file->chunks)
        needed = chunks->count ? MIN(needed, chunks->items->offset) : needed;
    fallocate(file->descriptor, FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE, 0, (off_t)(needed & -(1UL << 20)));
}

struct error *trace_follow_until(struct recording *recording, uint64_t time)
{
    struct following *self = (struct following *)recording->reader;
    self->until = time;
    self->file->is_growing = time != UINT64_MAX;
    if (self->discards)
        discard(self->file);
    return trace_reader_index(self->file, recording);
}
