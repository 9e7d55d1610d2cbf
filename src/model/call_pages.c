#include "model/call_pages.h"

#include "base/bytes.h"
#include "base/file.h"
#include "base/output.h"

enum { PAGE_EVENTS = 1 << 16 };

static const char spool_name[] = "a temporary file";

struct error *call_pages_create(struct query *query, uint32_t task, struct call_pages **out)
{
    struct recording *recording = query->recording;
    SCOPED(call_pages) struct call_pages *pages = NEW(struct call_pages);
    pages->spool = -1;
    if (!rules_prune(query->rules) && !query->schedule && !query->rules->actions)
        TRY(recording->reader->open_calls(recording, task, &pages->indexer));
    if (pages->indexer && pages->indexer->seek) {
        TRY(recording->reader->open_calls(recording, task, &pages->seeker));
    } else {
        call_source_destroy(MOVE(pages->indexer));
        TRY(query_open_task(query, task, &pages->indexer));
        TRY(file_create_temporary(&pages->spool));
    }
    *out = MOVE(pages);
    return NULL;
}

void call_pages_destroy(struct call_pages *pages)
{
    if (!pages)
        return;
    call_source_destroy(pages->indexer);
    call_source_destroy(pages->seeker);
    descriptor_leave_scope(&pages->spool);
    vector_fini(&pages->list);
    vector_fini(&pages->bytes);
    call_buffer_fini(&pages->loaded);
    free(pages);
}

// `time` is that of the event before.
static void encode(byte_vector *out, struct call_batch batch, uint64_t time)
{
    for (const struct call_event *event = batch.events; event < batch.events + batch.count; event++) {
        bytes_put_varint(out, event->time - time);
        bytes_put_varint(out, (uint64_t)event->code << 1 | (event->note != 0));
        time = event->time;
        struct cursor notes = notes_of(batch.notes, event->note);
        if (event->note)
            bytes_put_sized(out, notes.at, cursor_left(&notes));
    }
}

static void decode(struct cursor in, struct call_buffer *out)
{
    for (uint64_t time = 0; cursor_left(&in);) {
        time += cursor_varint(&in);
        uint64_t word = cursor_varint(&in);
        uint32_t note = word & 1 ? notes_copy(&out->notes, cursor_sized(&in)) : 0;
        vector_push(&out->events, (struct call_event){time, (uint32_t)(word >> 1), note});
    }
}

static void follow_depth(struct call_pages *pages, struct call_page *page, struct call_batch batch)
{
    uint32_t depth = pages->depth, least = page->least_depth;
    for (size_t i = 0; i < batch.count; i++) {
        depth += call_is_entry(batch.events[i].code) * 2 - 1;
        least = MIN(least, depth);
    }
    pages->depth = depth;
    page->least_depth = least;
}

struct error *call_pages_extend(struct call_pages *pages)
{
    struct call_source *source = pages->indexer;
    struct call_page page = {pages->seeker ? source->tell(source) : pages->spool_size, .depth = pages->depth,
                             .least_depth = pages->depth};
    pages->bytes.count = 0;
    for (struct call_batch batch; page.count < PAGE_EVENTS; page.count += (uint32_t)batch.count) {
        TRY(source->read(source, &batch));
        if ((pages->is_complete = !batch.count))
            break;
        follow_depth(pages, &page, batch);
        if (!pages->seeker)
            encode(&pages->bytes, batch, page.last_time);
        page.last_time = batch.events[batch.count - 1].time;
    }
    page.size = (uint32_t)pages->bytes.count;
    if (!write_whole(pages->spool, pages->bytes.items, page.size))
        return error_system("cannot write to %s", spool_name);
    pages->spool_size += page.size;
    if (page.count)
        vector_push(&pages->list, page);
    return NULL;
}

static struct error *read_again(struct call_pages *pages, const struct call_page *page)
{
    struct call_source *source = pages->seeker;
    TRY(source->seek(source, page->place, page->depth));
    for (struct call_batch batch; pages->loaded.events.count < page->count;) {
        TRY(source->read(source, &batch));
        if (!batch.count)
            return error_new("the recording has changed since it was opened");
        for (size_t i = 0; i < batch.count; i++)
            if (UNLIKELY(batch.events[i].note))
                call_buffer_add(&pages->loaded, batch.events[i], batch.notes);
            else
                vector_push(&pages->loaded.events, batch.events[i]);
    }
    return NULL;
}

static struct error *read_spooled(struct call_pages *pages, const struct call_page *page)
{
    pages->bytes.count = 0;
    TRY(file_read_at(pages->spool, spool_name, page->place, vector_reserve(&pages->bytes, page->size), page->size));
    decode(cursor_over(pages->bytes.items, page->size), &pages->loaded);
    return NULL;
}

struct error *call_pages_load(struct call_pages *pages, size_t page, struct call_batch *out)
{
    if (pages->loaded_page != page + 1) {
        pages->loaded_page = 0;
        call_buffer_clear(&pages->loaded);
        TRY((pages->seeker ? read_again : read_spooled)(pages, &pages->list.items[page]));
        pages->loaded_page = page + 1;
    }
    *out = call_buffer_batch(&pages->loaded, 0);
    return NULL;
}
