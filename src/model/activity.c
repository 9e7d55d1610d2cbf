#include "model/activity.h"

struct frame {
    uint64_t since; // it has been charged up to here
    uint32_t row;
    bool is_outermost; // of its row's calls
};

struct activity_stack {
    VECTOR(struct frame) frames;
    uint64_t time;
};

void activity_fini(struct activity *activity)
{
    vector_each (stack, &activity->stacks)
        vector_fini(&stack->frames);
    vector_fini(&activity->stacks);
    vector_fini(&activity->rows);
    naming_fini(&activity->naming);
}

static inline uint32_t row_of(struct activity *self, struct catalog *catalog, function_id function)
{
    uint32_t row = naming_number(&self->naming, catalog, function);
    if (UNLIKELY(row == self->rows.count))
        vector_push(&self->rows, (struct activity_row){.name = catalog_name(catalog, function)});
    return row;
}

static void mark_stack(struct activity *self, uint32_t task)
{
    if (self->marked_task == task + 1)
        return;
    if (self->marked_task)
        vector_each (frame, &self->stacks.items[self->marked_task - 1].frames)
            self->rows.items[frame->row].mark = 0;
    vector_each (frame, &self->stacks.items[task].frames)
        self->rows.items[frame->row].mark++;
    self->marked_task = task + 1;
}

void activity_add_calls(struct activity *activity, struct catalog *catalog, struct call_batch batch)
{
    vector_extend(&activity->stacks, batch.task + 1UL);
    mark_stack(activity, batch.task);
    struct activity_stack *stack = &activity->stacks.items[batch.task];
    size_t depth = stack->frames.count;
    struct frame *frames = vector_reserve(&stack->frames, batch.count) - depth;
    uint64_t last = stack->time;
    for (const struct call_event *event = batch.events, *end = event + batch.count; event < end; event++) {
        uint64_t time = event->time;
        if (depth)
            activity->rows.items[frames[depth - 1].row].recent.self += time - last;
        last = time;
        if (call_is_entry(event->code)) {
            uint32_t index = row_of(activity, catalog, call_function(event->code));
            struct activity_row *row = &activity->rows.items[index];
            row->recent.count += call_kind(event->code) == CALL_ENTER;
            frames[depth++] = (struct frame){time, index, !row->mark++};
        } else {
            const struct frame *frame = &frames[--depth];
            struct activity_row *row = &activity->rows.items[frame->row];
            row->recent.total += frame->is_outermost ? time - frame->since : 0;
            row->mark--;
        }
    }
    stack->time = last;
    stack->frames.count = depth;
    if (!depth)
        vector_fini(&stack->frames);
}

void activity_add_samples(struct activity *activity, const struct samples *samples, struct sample_batch batch)
{
    struct catalog *catalog = &samples->recording->catalog;
    for (const struct sample *sample = batch.samples; sample < batch.samples + batch.count; sample++) {
        uint64_t mark = ++activity->sample_count;
        for (uint32_t i = 0; i < sample->depth; i++) {
            uint32_t index =
                row_of(activity, catalog, samples->places.items[batch.frames[sample->first_frame + i]].function);
            struct activity_row *row = &activity->rows.items[index];
            row->recent.count += i ? 0 : sample->count;
            row->recent.self += i ? 0 : sample->weight;
            row->recent.total += row->mark == mark ? 0 : sample->weight;
            row->mark = mark;
        }
    }
}

void activity_settle(struct activity *activity, uint64_t time)
{
    vector_each (stack, &activity->stacks) {
        if (!stack->frames.count)
            continue;
        uint64_t until = MAX(time, stack->time);
        activity->rows.items[vector_last(&stack->frames)->row].recent.self += until - stack->time;
        stack->time = until;
        vector_each (frame, &stack->frames) {
            activity->rows.items[frame->row].recent.total += frame->is_outermost ? until - frame->since : 0;
            frame->since = until;
        }
    }
}

void activity_age(struct activity *activity)
{
    vector_each (row, &activity->rows) {
        row->earlier.count += row->recent.count;
        row->earlier.self += row->recent.self;
        row->earlier.total += row->recent.total;
        row->recent = (struct activity_figures){0};
    }
}
