#include "model/prune.h"

enum {
    STATE_SELECTED = 1 << 0,   // within -F, or there is none
    STATE_EXCLUDED = 1 << 1,   // within -N
    STATE_ALL_WANTED = 1 << 2, // within --through, or there is no caller filter
    STATES_INHERITED = STATE_SELECTED | STATE_EXCLUDED | STATE_ALL_WANTED,
    STATE_WANTED = 1 << 3,
    STATE_VISIBLE = 1 << 4,
};

void prune_init(struct prune *prune, struct rules *rules, uint64_t threshold)
{
    *prune = (struct prune){.rules = rules, .kept = 1};
    uint32_t state = (rules->actions & ACTION_FILTER ? 0 : STATE_SELECTED) |
                     (rules->actions & (ACTION_CALLER | ACTION_THROUGH) ? 0 : STATE_ALL_WANTED);
    vector_push(&prune->stack,
                (struct prune_frame){
                    .threshold = threshold, .least_size = rules->size, .levels = rules->depth, .state = state});
}

void prune_fini(struct prune *prune)
{
    vector_fini(&prune->stack);
    vector_fini(&prune->held_notes);
    call_buffer_fini(&prune->out);
}

static void keep_up_to(struct prune *prune, const struct prune_frame *top)
{
    for (const struct prune_frame *frame = prune->stack.items + prune->kept; frame <= top; frame++, prune->kept++)
        if (frame->state & STATE_VISIBLE)
            call_buffer_add(&prune->out, frame->entry, prune->held_notes.items);
}

static void note_backtrace(struct prune *prune, struct prune_frame *frame)
{
    SCOPED(vector) VECTOR(function_id) callers = {0};
    for (const struct prune_frame *caller = prune->stack.items + 1; caller < frame; caller++)
        vector_push(&callers, call_function(caller->entry.code));
    frame->entry.note = notes_add(&prune->held_notes, frame->entry.note, NOTE_BACKTRACE, callers.items,
                                  callers.count * sizeof(function_id));
}

static void apply_rule(struct prune *prune, struct prune_frame *frame, const struct rule *rule)
{
    if (rule->actions & ACTION_FILTER) {
        frame->state |= STATE_SELECTED;
        frame->levels = prune->rules->depth;
    }
    frame->state |= (rule->actions & ACTION_NOTRACE ? STATE_EXCLUDED : 0) |
                    (rule->actions & ACTION_THROUGH ? STATE_ALL_WANTED : 0) |
                    (rule->actions & ACTION_CALLER ? STATE_WANTED : 0);
    frame->levels = rule->actions & ACTION_DEPTH ? rule->depth : frame->levels;
    frame->threshold = rule->actions & ACTION_TIME ? rule->time : frame->threshold;
    frame->least_size = rule->actions & ACTION_SIZE ? rule->size : frame->least_size;
    if (rule->actions & ACTION_COLOR)
        frame->entry.note = notes_add(&prune->held_notes, frame->entry.note, NOTE_COLOR, &rule->color, 1);
    if (rule->actions & ACTION_BACKTRACE)
        note_backtrace(prune, frame);
}

static inline void enter(struct prune *prune, struct prune_frame *frame, const struct call_event *event,
                         const uint8_t *notes)
{
    *frame = (struct prune_frame){*event, frame[-1].threshold, frame[-1].least_size, frame[-1].levels,
                                  frame[-1].state & STATES_INHERITED};
    if (UNLIKELY(event->note))
        frame->entry.note = notes_copy(&prune->held_notes, notes_of(notes, event->note));
    struct function_rule *known = rules_of_function(prune->rules, call_function(event->code));
    uint32_t actions = 0;
    if (UNLIKELY(known->possible_actions)) {
        struct rule rule = rules_of_call(prune->rules, event, notes);
        apply_rule(prune, frame, &rule);
        actions = rule.actions;
    }
    bool is_hidden = (actions & ACTION_HIDE) ||
                     (frame->least_size &&
                      catalog_function(prune->rules->catalog, call_function(event->code))->size < frame->least_size);
    if ((frame->state & (STATE_SELECTED | STATE_EXCLUDED)) == STATE_SELECTED && frame->levels > 0 && !is_hidden) {
        frame->state |= STATE_VISIBLE;
        frame->levels--;
    }
    if ((actions & ACTION_TRACE) || (!frame->threshold && (frame->state & (STATE_WANTED | STATE_ALL_WANTED))))
        keep_up_to(prune, frame);
}

static inline void leave(struct prune *prune, const struct prune_frame *frame, const struct call_event *event,
                         const uint8_t *notes)
{
    size_t depth = (size_t)(frame - prune->stack.items);
    if (depth >= prune->kept && (frame->state & (STATE_WANTED | STATE_ALL_WANTED))) {
        uint64_t duration = event->time - frame->entry.time;
        uint64_t *longest = &prune->rules->functions.items[call_function(frame->entry.code)].longest;
        if (UNLIKELY(duration >= frame->threshold))
            keep_up_to(prune, frame);
        else if (UNLIKELY(duration > *longest))
            *longest = duration;
    }
    if (depth < prune->kept) {
        prune->kept = depth;
        if (frame->state & STATE_VISIBLE)
            call_buffer_add(&prune->out, *event, notes);
    }
    notes_drop(&prune->held_notes, frame->entry.note);
}

struct call_batch prune_batch(struct prune *prune, struct call_batch batch)
{
    call_buffer_clear(&prune->out);
    struct prune_frame *top = vector_reserve(&prune->stack, 1) - 1,
                       *limit = prune->stack.items + prune->stack.capacity - 1;
    for (const struct call_event *event = batch.events; event < batch.events + batch.count; event++) {
        if (!call_is_entry(event->code)) {
            leave(prune, top--, event, batch.notes);
            continue;
        }
        if (UNLIKELY(top == limit)) {
            prune->stack.count = prune->stack.capacity;
            top = vector_reserve(&prune->stack, 1) - 1;
            limit = prune->stack.items + prune->stack.capacity - 1;
        }
        enter(prune, ++top, event, batch.notes);
    }
    prune->stack.count = (size_t)(top - prune->stack.items) + 1;
    return call_buffer_batch(&prune->out, batch.task);
}
