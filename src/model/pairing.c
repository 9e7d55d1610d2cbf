#include "model/pairing.h"

void pairing_init(struct pairing *pairing)
{
    *pairing = (struct pairing){0};
    vector_push(&pairing->stack, FUNCTION_LIMIT);
}

void pairing_fini(struct pairing *pairing)
{
    vector_fini(&pairing->stack);
    call_buffer_fini(&pairing->out);
}

struct call_event *pairing_enter(struct pairing *pairing, enum call_kind kind, function_id function)
{
    vector_push(&pairing->stack, function);
    return vector_push(&pairing->out.events, (struct call_event){pairing->time, call_code(kind, function), 0});
}

struct call_event *pairing_leave(struct pairing *pairing, enum call_kind kind)
{
    pairing->stack.count--;
    return vector_push(&pairing->out.events, (struct call_event){pairing->time, kind, 0});
}

void pairing_unwind(struct pairing *pairing, size_t depth, enum call_kind kind)
{
    while (pairing_depth(pairing) > depth)
        pairing_leave(pairing, kind);
}

size_t pairing_find(const struct pairing *pairing, function_id function)
{
    size_t depth = pairing_depth(pairing);
    while (depth && pairing->stack.items[depth] != function)
        depth--;
    return depth;
}
