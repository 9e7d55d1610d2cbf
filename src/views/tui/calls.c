#include "views/tui/calls.h"

#include "views/value_text.h"
#include "views/words.h"

enum { CALLS_A_STEP = 256, LOADS_A_STEP = 3, PAGES_A_STEP = 8 };

void call_list_init(struct call_list *list, struct query *query)
{
    struct recording *recording = query->recording;
    *list = (struct call_list){query, .pages = NEW_ARRAY(struct call_pages *, recording->tasks.count)};
    vector_each (task, &recording->tasks)
        vector_push(&list->calls,
                    (struct listed_call){task->start, task->end - task->start, task_label(recording, task),
                                         .task = (uint32_t)list->calls.count, .has_children = true});
}

void call_list_fini(struct call_list *list)
{
    for (size_t task = 0; list->pages && task < list->query->recording->tasks.count; task++)
        call_pages_destroy(list->pages[task]);
    free((void *)list->pages);
    vector_fini(&list->calls);
    string_pool_fini(&list->pool);
}

void call_list_restart(struct call_list *list, call_id parent)
{
    struct listed_call *call = &list->calls.items[parent];
    call->next = call->inside;
    call->first_child = call->last_child = 0;
    call->is_listed = call->has_skipped = false;
}

static struct error *pages_of(struct call_list *list, call_id id, struct call_pages **out)
{
    uint32_t task = list->calls.items[id].task;
    if (!list->pages[task])
        TRY(call_pages_create(list->query, task, &list->pages[task]));
    *out = list->pages[task];
    return NULL;
}

static struct position after(const struct call_pages *pages, struct position at)
{
    return at.offset + 1 < pages->list.items[at.page].count ? (struct position){at.page, at.offset + 1}
                                                            : (struct position){at.page + 1};
}

// Moves `at`, before which `depth` calls are open, to the exit that leaves only `level` open. If that is not in the
// pages so far, `at` ends up past them.
static struct error *find_exit(struct call_pages *pages, uint32_t depth, uint32_t level, struct position *at)
{
    for (; at->page < pages->list.count; *at = (struct position){at->page + 1}) {
        const struct call_page *page = &pages->list.items[at->page];
        struct call_batch batch;
        if (page->least_depth > level)
            continue;
        TRY(call_pages_load(pages, at->page, &batch));
        for (depth = at->offset ? depth : page->depth; at->offset < batch.count; at->offset++)
            if ((depth += call_is_entry(batch.events[at->offset].code) * 2 - 1) == level)
                return NULL;
    }
    return NULL;
}

static void describe_entry(struct catalog *catalog, function_id function, struct cursor notes, byte_vector *text)
{
    const char *name = catalog_name(catalog, function);
    vector_append(text, name, strlen(name));
    vector_push(text, '(');
    size_t empty = text->count;
    value_text_arguments(text, catalog, function, notes);
    if (text->count == empty && strchr(name, ')'))
        text->count--;
    else
        vector_push(text, ')');
}

static void describe_exit(struct catalog *catalog, function_id function, struct cursor notes, uint32_t kind,
                          byte_vector *text)
{
    static const char *const remarks[1 << CALL_KIND_BITS] = {[CALL_INFERRED] = " /* exit inferred */",
                                                             [CALL_SUSPENDED] = " /* suspended */",
                                                             [CALL_CUT] = " /* goes on */",
                                                             [CALL_UNFINISHED] = " /* never ended */"};
    size_t before = text->count;
    vector_append(text, " = ", 3);
    value_text_result(text, catalog, function, notes);
    text->count = text->count == before + 3 ? before : text->count;
    if (remarks[kind])
        vector_append(text, remarks[kind], strlen(remarks[kind]));
}

static void add_callee(struct call_list *list, call_id parent, struct listed_call call)
{
    call_id id = (call_id)list->calls.count;
    vector_push(&list->calls, call);
    struct listed_call *caller = &list->calls.items[parent];
    *(caller->last_child ? &list->calls.items[caller->last_child].next_sibling : &caller->first_child) = id;
    caller->last_child = id;
}

// Takes the parent's next callee, and lists it unless it ends before `time`. `waits` is set if more pages are needed.
static struct error *take_callee(struct call_list *list, struct call_pages *pages, call_id parent, uint64_t time,
                                 bool *waits)
{
    struct listed_call *caller = &list->calls.items[parent];
    struct catalog *catalog = &list->query->recording->catalog;
    struct call_batch batch;
    if ((*waits = caller->next.page == pages->list.count))
        return NULL;
    TRY(call_pages_load(pages, caller->next.page, &batch));
    struct call_event entry = batch.events[caller->next.offset];
    if ((caller->is_listed = !call_is_entry(entry.code)))
        return NULL;
    SCOPED(vector) byte_vector text = {0};
    struct position inside = after(pages, caller->next), end = inside;
    function_id function = call_function(entry.code);
    describe_entry(catalog, function, notes_of(batch.notes, entry.note), &text);
    TRY(find_exit(pages, caller->level + 1, caller->level, &end));
    if ((*waits = end.page == pages->list.count))
        return NULL;
    TRY(call_pages_load(pages, end.page, &batch));
    const struct call_event *exit = &batch.events[end.offset];
    caller->next = after(pages, end);
    if (exit->time < time) {
        caller->has_skipped = true;
        return NULL;
    }
    describe_exit(catalog, function, notes_of(batch.notes, exit->note), call_kind(exit->code), &text);
    add_callee(list, parent,
               (struct listed_call){entry.time, exit->time - entry.time,
                                    string_pool_add_sized(&list->pool, (const char *)text.items, text.count), function,
                                    caller->task, caller->level + 1, inside, inside,
                                    .has_children = end.page != inside.page || end.offset != inside.offset});
    return NULL;
}

static struct error *read_on(struct call_pages *pages, struct listed_call *waiting)
{
    waiting->is_listed = pages->is_complete;
    for (size_t i = 0; i < PAGES_A_STEP && !pages->is_complete; i++)
        TRY(call_pages_extend(pages));
    return NULL;
}

struct error *call_list_advance(struct call_list *list, call_id parent)
{
    struct call_pages *pages = NULL;
    TRY(pages_of(list, parent, &pages));
    for (size_t count = 0, loads = 0;
         count < CALLS_A_STEP && loads < LOADS_A_STEP && !list->calls.items[parent].is_listed; count++) {
        size_t loaded = pages->loaded_page;
        bool waits = false;
        TRY(take_callee(list, pages, parent, 0, &waits));
        if (waits)
            return read_on(pages, &list->calls.items[parent]);
        loads += pages->loaded_page != loaded;
    }
    return NULL;
}

// Moves a call's next callee to one that begins in the last page before `time` that has any.
static struct error *skip_pages(struct call_pages *pages, struct listed_call *call, uint64_t time)
{
    while (!pages->is_complete && (!pages->list.count || vector_last(&pages->list)->last_time < time))
        TRY(call_pages_extend(pages));
    size_t end = time ? vector_count_up_to(&pages->list, last_time, time - 1) : 0;
    while (end > call->inside.page + 1 && pages->list.items[end - 1].least_depth > call->level)
        end--;
    if (end <= call->inside.page + 1)
        return NULL;
    call->next = (struct position){(uint32_t)end - 1};
    call->has_skipped = true;
    if (pages->list.items[end - 1].depth == call->level)
        return NULL;
    TRY(find_exit(pages, 0, call->level, &call->next));
    call->next = after(pages, call->next);
    return NULL;
}

struct error *call_list_seek(struct call_list *list, call_id parent, uint64_t time, call_id *out)
{
    struct call_pages *pages = NULL;
    TRY(pages_of(list, parent, &pages));
    call_list_restart(list, parent);
    TRY(skip_pages(pages, &list->calls.items[parent], time));
    while (!list->calls.items[parent].is_listed && !list->calls.items[parent].first_child) {
        bool waits = false;
        TRY(take_callee(list, pages, parent, time, &waits));
        if (waits)
            TRY(read_on(pages, &list->calls.items[parent]));
    }
    *out = list->calls.items[parent].first_child;
    return NULL;
}
