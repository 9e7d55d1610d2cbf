#include "model/read_ahead.h"

#include <pthread.h>

// Waking a thread takes as long as many thousand events, so each side sleeps until half of the ring is there for it.
enum { SLOT_COUNT = 16, SLOT_EVENTS = 8 << 10, SLOT_NOTES = 1 << 20 };

struct slot {
    struct call_buffer buffer;
    uint32_t task;
} __attribute__((aligned(64)));

struct read_ahead {
    struct call_source source;
    struct call_source *inner;
    struct call_batch waiting; // read, but of another task than the slot that was being filled
    pthread_t thread;
    pthread_mutex_t lock;
    pthread_cond_t change;
    size_t filled, released; // counts of slots
    bool is_holding;         // the consumer has the slot after the released ones
    bool has_ended, is_unwanted;
    struct error *error;
    struct slot slots[SLOT_COUNT];
};

static void append(struct call_buffer *buffer, struct call_batch batch)
{
    struct call_event *copies = vector_reserve(&buffer->events, batch.count);
    vector_append(&buffer->events, batch.events, batch.count);
    uint32_t last = 0, shift = (uint32_t)buffer->notes.count;
    for (size_t i = 0; batch.notes && i < batch.count; i++) {
        last = MAX(last, copies[i].note);
        copies[i].note += copies[i].note ? shift : 0;
    }
    if (last)
        vector_append(&buffer->notes, batch.notes, (size_t)(notes_of(batch.notes, last).end - batch.notes));
}

// Whether there is more.
static bool fill(struct read_ahead *self, struct slot *slot)
{
    call_buffer_clear(&slot->buffer);
    while (slot->buffer.events.count < SLOT_EVENTS && slot->buffer.notes.count < SLOT_NOTES) {
        if (!self->waiting.count &&
            ((self->error = self->inner->read(self->inner, &self->waiting)) || !self->waiting.count))
            return false;
        if (slot->buffer.events.count && slot->task != self->waiting.task)
            break;
        slot->task = self->waiting.task;
        append(&slot->buffer, self->waiting);
        self->waiting.count = 0;
    }
    return true;
}

static void *produce(void *context)
{
    struct read_ahead *self = context;
    for (bool goes_on = true; goes_on;) {
        struct slot *slot = &self->slots[self->filled % SLOT_COUNT];
        goes_on = fill(self, slot);
        pthread_mutex_lock(&self->lock);
        self->filled += slot->buffer.events.count > 0;
        self->has_ended = !goes_on;
        if (self->has_ended || self->filled - self->released >= SLOT_COUNT / 2)
            pthread_cond_signal(&self->change);
        while (goes_on && self->filled - self->released == SLOT_COUNT && !self->is_unwanted)
            pthread_cond_wait(&self->change, &self->lock);
        goes_on &= !self->is_unwanted;
        pthread_mutex_unlock(&self->lock);
    }
    return NULL;
}

static struct error *read_slot(struct call_source *source, struct call_batch *out)
{
    struct read_ahead *self = (struct read_ahead *)source;
    pthread_mutex_lock(&self->lock);
    self->released += self->is_holding;
    if (self->filled - self->released <= SLOT_COUNT / 2)
        pthread_cond_signal(&self->change);
    while (self->filled == self->released && !self->has_ended)
        pthread_cond_wait(&self->change, &self->lock);
    self->is_holding = self->filled > self->released;
    pthread_mutex_unlock(&self->lock);
    const struct slot *slot = &self->slots[self->released % SLOT_COUNT];
    *out = self->is_holding ? call_buffer_batch(&slot->buffer, slot->task) : (struct call_batch){0};
    return self->is_holding ? NULL : MOVE(self->error);
}

static void destroy(struct call_source *source)
{
    struct read_ahead *self = (struct read_ahead *)source;
    pthread_mutex_lock(&self->lock);
    self->is_unwanted = true;
    pthread_cond_signal(&self->change);
    pthread_mutex_unlock(&self->lock);
    pthread_join(self->thread, NULL);
    call_source_destroy(self->inner);
    error_destroy(self->error);
    for (size_t i = 0; i < SLOT_COUNT; i++)
        call_buffer_fini(&self->slots[i].buffer);
    free(self);
}

struct call_source *read_ahead_create(struct call_source *inner)
{
    struct read_ahead *self = memory_require(aligned_alloc(_Alignof(struct read_ahead), sizeof(*self)));
    *self = (struct read_ahead){.source = {read_slot, destroy},
                                .inner = inner,
                                .lock = PTHREAD_MUTEX_INITIALIZER,
                                .change = PTHREAD_COND_INITIALIZER};
    if (pthread_create(&self->thread, NULL, produce, self) == 0)
        return &self->source;
    free(self);
    return inner;
}
