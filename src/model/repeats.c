#include "model/repeats.h"

struct held {
    struct call_event event;
    uint64_t figure; // of an entry, the length of its run; of an exit, the duration of all that it stands for
    bool is_summed;
};

// Positions count all the events that have been kept, from one, so that they outlast a release.
struct level {
    uint64_t start_time;
    uint64_t start;      // of the call that is open here
    uint64_t last_child; // of its last complete callee; zero for none
};

struct repeats {
    struct call_source source;
    struct call_source *inner;
    struct call_batch rest; // read, but not yet looked at
    uint32_t task;
    VECTOR(struct held) held;
    byte_vector notes;
    uint64_t first; // the position of the first that is held
    VECTOR(struct level) levels;
    struct call_buffer out;
};

static bool is_same(const struct repeats *self, const struct call_event *a, const struct call_event *b)
{
    if (a->code != b->code || LIKELY(!(a->note | b->note)))
        return a->code == b->code;
    struct cursor of_a = notes_of(self->notes.items, a->note), of_b = notes_of(self->notes.items, b->note);
    return cursor_left(&of_a) == cursor_left(&of_b) && memcmp(of_a.at, of_b.at, cursor_left(&of_a)) == 0;
}

static bool is_repeat(const struct repeats *self, const struct held *run, const struct held *call, size_t length)
{
    for (size_t i = 0; i < length; i++)
        if (!is_same(self, &run[i].event, &call[i].event) ||
            (i && call_is_entry(call[i].event.code) && run[i].figure != call[i].figure))
            return false;
    return call_kind(call->event.code) == CALL_ENTER;
}

// The call is the last that is held.
static void fold_into(struct repeats *self, struct held *run, size_t length)
{
    const struct held *call = run + length;
    run->figure++;
    for (size_t i = length; i--;) {
        notes_drop(&self->notes, call[i].event.note);
        if (!call_is_entry(call[i].event.code))
            run[i] = (struct held){run[i].event, run[i].figure + call[i].figure, true};
    }
    self->held.count -= length;
}

static void add_event(struct repeats *self, const struct call_event *event, const uint8_t *notes)
{
    uint64_t position = self->first + self->held.count;
    struct held *held = vector_push(&self->held, (struct held){*event, 1});
    if (event->note)
        held->event.note = notes_copy(&self->notes, notes_of(notes, event->note));
    if (call_is_entry(event->code)) {
        vector_push(&self->levels, (struct level){event->time, position});
        return;
    }
    // A recording that is still growing is read in parts, so a call may have begun before this one.
    if (self->levels.count == 1) {
        self->levels.items->last_child = 0;
        return;
    }
    struct level call = self->levels.items[--self->levels.count], *caller = vector_last(&self->levels);
    size_t length = position + 1 - call.start;
    held->figure = event->time - call.start_time;
    if (caller->last_child >= self->first && call.start - caller->last_child == length &&
        is_repeat(self, held + 1 - 2 * length, held + 1 - length, length))
        fold_into(self, held + 1 - 2 * length, length);
    else
        caller->last_child = call.start;
}

static void release(struct repeats *self, size_t count)
{
    for (const struct held *held = self->held.items; held < self->held.items + count; held++) {
        bool is_entry = call_is_entry(held->event.code);
        call_buffer_add(&self->out, held->event, self->notes.items);
        struct call_event *event = vector_last(&self->out.events);
        if (is_entry ? held->figure > 1 : held->is_summed)
            event->note = notes_add(&self->out.notes, event->note, is_entry ? NOTE_REPEATS : NOTE_RUN_TIME,
                                    &held->figure, sizeof(held->figure));
    }
    self->first += count;
    self->held.count -= count;
    memmove(self->held.items, self->held.items + count, self->held.count * sizeof(struct held));
    byte_vector notes = {0};
    vector_each (held, &self->held)
        if (held->event.note)
            held->event.note = notes_copy(&notes, notes_of(self->notes.items, held->event.note));
    vector_fini(&self->notes);
    self->notes.items = notes.items;
    self->notes.count = notes.count;
    self->notes.capacity = notes.capacity;
}

static struct error *read_folded(struct call_source *source, struct call_batch *out)
{
    struct repeats *self = (struct repeats *)source;
    call_buffer_clear(&self->out);
    while (!self->out.events.count) {
        if (!self->rest.count)
            TRY(self->inner->read(self->inner, &self->rest));
        if (self->held.count && (!self->rest.count || self->rest.task != self->task)) {
            release(self, self->held.count);
            break;
        }
        if (!self->rest.count)
            break;
        self->task = self->rest.task;
        for (; self->rest.count; self->rest.count--)
            add_event(self, self->rest.events++, self->rest.notes);
        // What stays has room for a call and the one before it.
        if (self->held.count >= 4UL * REPEATS_REACH)
            release(self, self->held.count - 2UL * REPEATS_REACH);
    }
    *out = call_buffer_batch(&self->out, self->task);
    return NULL;
}

static void destroy(struct call_source *source)
{
    struct repeats *self = (struct repeats *)source;
    call_source_destroy(self->inner);
    vector_fini(&self->held);
    vector_fini(&self->notes);
    vector_fini(&self->levels);
    call_buffer_fini(&self->out);
    free(self);
}

struct call_source *repeats_create(struct call_source *inner)
{
    struct repeats *self = NEW(struct repeats);
    *self = (struct repeats){.source = {read_folded, destroy}, .inner = inner, .first = 1};
    vector_extend(&self->levels, 1);
    return &self->source;
}
