#include "model/pairing.h"

enum { WARNING_LIMIT = 10, SHOWN_DEPTH = 32 };

void pairing_init(struct pairing *pairing)
{
    *pairing = (struct pairing){0};
    vector_push(&pairing->stack, PAIRING_UNSEEN);
}

void pairing_fini(struct pairing *pairing)
{
    vector_fini(&pairing->stack);
    vector_fini(&pairing->trusted);
    call_buffer_fini(&pairing->out);
}

void pairing_unwind(struct pairing *pairing, size_t depth, enum call_kind kind)
{
    while (pairing_depth(pairing) > depth)
        if (*vector_last(&pairing->stack) == PAIRING_UNSEEN)
            pairing->stack.count--;
        else
            pairing_leave(pairing, kind);
}

void pairing_skip_to(struct pairing *pairing, size_t depth)
{
    while (pairing_depth(pairing) < depth)
        vector_push(&pairing->stack, PAIRING_UNSEEN);
}

size_t pairing_find(const struct pairing *pairing, function_id function)
{
    size_t depth = pairing_depth(pairing);
    while (depth && pairing->stack.items[depth] != function)
        depth--;
    return depth;
}

void pairing_begin_slice(struct pairing *part, uint64_t time)
{
    part->is_of_slice = true;
    part->time = time;
    part->stack.count = 1;
    part->trusted.count = 0;
    call_buffer_clear(&part->out);
}

struct call_event *pairing_leave_on_trust(struct pairing *part, function_id function)
{
    pairing_unwind(part, 0, CALL_INFERRED);
    vector_push(&part->trusted, function);
    return vector_push(&part->out.events, (struct call_event){part->time, CALL_EXIT, 0});
}

struct call_piece pairing_piece(const struct pairing *part, uint32_t task)
{
    struct call_piece piece = {call_buffer_batch(&part->out, task), part->trusted.count};
    vector_each (function, &part->stack)
        piece.opened += *function != PAIRING_UNSEEN;
    return piece;
}

bool pairing_join(struct pairing *pairing, const struct pairing *part)
{
    size_t depth = pairing_depth(pairing);
    vector_each (function, &part->trusted)
        if (pairing->stack.items[depth--] != *function) // which the first on the stack never is
            return false;
    pairing->stack.count = depth + 1;
    vector_append(&pairing->stack, part->stack.items + 1, pairing_depth(part));
    pairing->time = MAX(pairing->time, part->time);
    return true;
}

static void swap_events(struct pairing *a, struct pairing *b)
{
    struct call_buffer out = a->out;
    a->out = b->out;
    b->out = out;
}

struct error *pairing_finish_slice(struct pairing *pairing, struct pairing *part, bool is_joined, bool is_last,
                                   struct error *(*redo)(void *context), void *context)
{
    if (!is_joined)
        call_buffer_clear(&part->out);
    swap_events(pairing, part);
    struct error *error = is_joined ? NULL : redo(context);
    if (is_last && !error)
        pairing_unwind(pairing, 0, CALL_UNFINISHED);
    swap_events(pairing, part);
    return error;
}

struct error *pairing_needs_past(void)
{
    return error_new("the slice must be read in turn");
}

void pairing_faults_fini(struct pairing_faults *faults)
{
    vector_fini(&faults->reported);
}

static void put_name(byte_vector *text, struct catalog *catalog, function_id function)
{
    const char *name = function == PAIRING_UNSEEN ? "?" : catalog_name(catalog, function);
    vector_append(text, name, strlen(name));
}

static char *describe(const struct pairing *pairing, struct recording *recording, const struct pairing_fault *fault)
{
    SCOPED(vector) byte_vector name = {0}, stack = {0};
    put_name(&name, &recording->catalog, fault->function);
    size_t depth = pairing_depth(pairing);
    for (size_t level = depth; level && depth - level < SHOWN_DEPTH; level--) {
        vector_append(&stack, " < ", level < depth ? 3 : 0);
        put_name(&stack, &recording->catalog, pairing->stack.items[level]);
    }
    vector_push(&name, 0);
    vector_push(&stack, 0);
    return memory_format("%s: the %s of %s (thread %u, %s) %s; open calls: %s%s", fault->place,
                         fault->is_entry ? "entry" : "exit", (const char *)name.items,
                         (uint32_t)recording->tasks.items[fault->task].tid, fault->details,
                         fault->is_early ? "is earlier than the record before it" : "has no entry",
                         depth ? (const char *)stack.items : "none", depth > SHOWN_DEPTH ? " < ..." : "");
}

struct error *pairing_report(struct pairing *pairing, struct pairing_faults *faults, const struct pairing_fault *fault)
{
    struct recording *recording = faults->recording;
    if (pairing->is_of_slice)
        return pairing_needs_past();
    if (!faults->keeps_going) {
        SCOPED(memory) char *text = describe(pairing, recording, fault);
        return error_new("%s: %s; -k goes on past such records", recording->path, text);
    }
    vector_extend(&faults->reported, fault->task + 1UL);
    if (++pairing->fault_count <= faults->reported.items[fault->task])
        return NULL;
    faults->reported.items[fault->task]++;
    if (++faults->count <= WARNING_LIMIT) {
        SCOPED(memory) char *text = describe(pairing, recording, fault);
        recording_warn(recording, "%s", text);
    } else if (faults->count == WARNING_LIMIT + 1) {
        recording_warn(recording, "more records like these were passed over");
    }
    return NULL;
}
