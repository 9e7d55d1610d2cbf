#include "model/calls.h"

#include "base/bytes.h"

void call_buffer_add(struct call_buffer *buffer, struct call_event event, const uint8_t *notes)
{
    if (event.note)
        event.note = notes_copy(&buffer->notes, notes_of(notes, event.note));
    vector_push(&buffer->events, event);
}

void call_buffer_append(struct call_buffer *buffer, struct call_batch batch)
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

void call_buffer_fini(struct call_buffer *buffer)
{
    vector_fini(&buffer->events);
    vector_fini(&buffer->notes);
}

uint64_t notes_earlier_time(struct cursor notes)
{
    struct cursor earlier = notes_find(notes, NOTE_EARLIER);
    return cursor_u64(&earlier);
}

uint32_t notes_copy(byte_vector *store, struct cursor notes)
{
    uint32_t size = (uint32_t)cursor_left(&notes);
    uint8_t *at = mempcpy(vector_reserve(store, sizeof(size) + size), &size, sizeof(size));
    size_t note = store->count + sizeof(size);
    put_short(at, notes.at, size);
    store->count = note + size;
    return (uint32_t)note;
}

uint32_t notes_add(byte_vector *store, uint32_t note, enum note_tag tag, const void *bytes, size_t size)
{
    uint8_t *at = vector_reserve(store, sizeof(note) + 1 + VARINT_MAX_SIZE + size), *start = store->items;
    if (!note) {
        at += sizeof(note);
        note = (uint32_t)(at - start);
    }
    *at = (uint8_t)tag;
    size_t end = store->count = (size_t)(put_short(put_varint(at + 1, size), bytes, size) - start);
    memcpy(start + note - sizeof(note), &(uint32_t){(uint32_t)end - note}, sizeof(note));
    return note;
}
