#include "model/window.h"

bool schedule_is_needed(const struct rules *rules)
{
    return (rules->actions & ACTIONS_THAT_SWITCH) || rules->starts_off || rules->from.is_given || rules->until.is_given;
}

static uint64_t time_of(const struct moment *moment, uint64_t origin)
{
    return moment->is_elapsed ? MIN(moment->time, UINT64_MAX - 1 - origin) + origin : moment->time;
}

void schedule_init(struct schedule *schedule, struct rules *rules, uint64_t origin)
{
    *schedule = (struct schedule){.rules = rules, .is_switched_on = !rules->starts_off};
    uint64_t start = time_of(&rules->from, origin), end = time_of(&rules->until, origin);
    if (!rules->until.is_given || start <= end)
        vector_push(&schedule->unsettled, (struct change){start, CHANGE_RANGE_START});
    if (rules->until.is_given && end < UINT64_MAX)
        vector_push(&schedule->unsettled, (struct change){end + 1, CHANGE_RANGE_END});
}

void schedule_fini(struct schedule *schedule)
{
    vector_fini(&schedule->changes);
    vector_fini(&schedule->unsettled);
}

void schedule_switch(struct schedule *schedule, uint64_t time, uint32_t actions)
{
    if (actions & (ACTION_TRACE_ON | ACTION_TRACE_OFF))
        vector_push(&schedule->unsettled, (struct change){time, actions & ACTION_TRACE_OFF ? CHANGE_OFF : CHANGE_ON});
    if (actions & ACTION_FINISH) // its own entry is still shown
        vector_push(&schedule->unsettled, (struct change){time + 1, CHANGE_FINISH});
}

void schedule_observe(struct schedule *schedule, struct call_batch batch)
{
    for (const struct call_event *event = batch.events; event < batch.events + batch.count; event++)
        if (call_kind(event->code) == CALL_ENTER)
            schedule_switch(schedule, event->time, rules_of_call(schedule->rules, event, batch.notes).actions);
}

static int compare_changes(const void *left, const void *right)
{
    const struct change *a = left, *b = right;
    return a->time != b->time ? COMPARE(a->time, b->time) : COMPARE(a->kind, b->kind);
}

static enum change_kind last_change(const struct schedule *schedule)
{
    return schedule->changes.count ? vector_last(&schedule->changes)->kind : CHANGE_OFF;
}

bool schedule_has_finished(const struct schedule *schedule)
{
    return last_change(schedule) == CHANGE_FINISH;
}

void schedule_settle(struct schedule *schedule, uint64_t until)
{
    vector_sort(&schedule->unsettled, compare_changes);
    size_t left = 0;
    vector_each (change, &schedule->unsettled) {
        if (change->time > until) {
            schedule->unsettled.items[left++] = *change;
            continue;
        }
        if (change->kind == CHANGE_ON || change->kind == CHANGE_OFF)
            schedule->is_switched_on = change->kind == CHANGE_ON;
        else if (change->kind != CHANGE_FINISH)
            schedule->is_in_range = change->kind == CHANGE_RANGE_START;
        enum change_kind now = schedule->is_switched_on && schedule->is_in_range ? CHANGE_ON : CHANGE_OFF;
        now = change->kind == CHANGE_FINISH ? CHANGE_FINISH : now;
        if (now != last_change(schedule) && !schedule_has_finished(schedule))
            vector_push(&schedule->changes, (struct change){change->time, now});
    }
    schedule->unsettled.count = left;
}

void window_fini(struct window *window)
{
    call_buffer_fini(&window->stack);
    call_buffer_fini(&window->out);
}

static void pass_change(struct window *window, const struct change *change)
{
    bool opens = change->kind == CHANGE_ON;
    for (size_t i = 0; opens != window->is_open && i < window->stack.events.count; i++) {
        const struct call_event *entry = &window->stack.events.items[i];
        struct call_event event = {change->time, change->kind == CHANGE_FINISH ? CALL_UNFINISHED : CALL_CUT, 0};
        if (opens) {
            uint64_t earlier = notes_earlier_time(notes_of(window->stack.notes.items, entry->note));
            earlier += change->time - MIN(entry->time, change->time);
            event.code = call_code(CALL_INHERITED, call_function(entry->code));
            event.note = notes_add(&window->out.notes, 0, NOTE_EARLIER, &earlier, sizeof(earlier));
        }
        vector_push(&window->out.events, event);
    }
    window->is_open = opens;
}

struct call_batch window_batch(struct window *window, struct call_batch batch)
{
    const __typeof__(window->schedule->changes) *changes = &window->schedule->changes;
    call_buffer_clear(&window->out);
    for (const struct call_event *event = batch.events; event < batch.events + batch.count; event++) {
        while (window->next < changes->count && changes->items[window->next].time <= event->time) {
            if (!window->stack.events.count)
                window->next = vector_count_up_to(changes, time, event->time) - 1;
            pass_change(window, &changes->items[window->next++]);
        }
        bool is_from_before = !call_is_entry(event->code) && !window->stack.events.count;
        if (call_is_entry(event->code))
            call_buffer_add(&window->stack, *event, batch.notes);
        else if (!is_from_before)
            notes_drop(&window->stack.notes, window->stack.events.items[--window->stack.events.count].note);
        if (window->is_open || is_from_before)
            call_buffer_add(&window->out, *event, batch.notes);
    }
    return call_buffer_batch(&window->out, batch.task);
}
