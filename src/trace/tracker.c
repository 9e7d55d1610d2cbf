#include "trace/tracker.h"

// A stack pointer this far above the outermost call is on a stack that nothing told us of.
enum { OTHER_STACK_DISTANCE = 64 << 10 };

static const struct frame floor_frame = {.stack = 1UL << 60, .kind = FRAME_FLOOR};

void tracker_init(struct tracker *tracker, struct image *image, const struct trace_clock *clock,
                  const struct tracker *parent)
{
    *tracker = parent ? *parent : (struct tracker){0};
    tracker->image = image;
    tracker->clock = clock;
    tracker->frames = (frame_vector){0};
    tracker->is_inheriting = parent;
    vector_append(&tracker->frames, parent ? parent->frames.items : &floor_frame, parent ? parent->frames.count : 1);
}

void tracker_fini(struct tracker *tracker)
{
    vector_fini(&tracker->frames);
}

static struct frame *top_of(const struct tracker *tracker)
{
    return vector_last(&tracker->frames);
}

static inline __attribute__((always_inline)) void emit(const struct tracker *tracker, uint32_t code, uint32_t note,
                                                       struct call_buffer *out)
{
    vector_push(&out->events, (struct call_event){tracker->time, code, note});
}

// Ends `last` and all that it called.
static inline void close_through(struct tracker *tracker, const struct frame *last, enum call_kind kind,
                                 struct call_buffer *out)
{
    for (; top_of(tracker) >= last; tracker->frames.count--)
        if (top_of(tracker)->kind != FRAME_FLOOR)
            emit(tracker, kind, 0, out);
}

// Whether a frame must have ended, for the stack pointer to be here.
static bool is_passed(const struct tracker *tracker, const struct frame *frame, uint64_t stack)
{
    bool is_in_handler = range_holds(tracker->signal_stack, frame->stack);
    if (frame->kind == FRAME_FLOOR)
        return false;
    if (is_in_handler != range_holds(tracker->signal_stack, stack))
        return is_in_handler;
    return frame->kind == FRAME_HOOKED ? frame->stack < stack : frame->stack <= stack;
}

// The outermost of the frames on top that are passed; past the top if there is none.
static struct frame *first_passed(const struct tracker *tracker, uint64_t stack)
{
    struct frame *frame = top_of(tracker);
    while (is_passed(tracker, frame, stack))
        frame--;
    return frame + 1;
}

static void close_before_entry(struct tracker *tracker, uint64_t stack, struct call_buffer *out)
{
    struct frame *first = first_passed(tracker, stack), *top = top_of(tracker);
    if (first <= top && first[-1].kind == FRAME_FLOOR && stack > first->stack + OTHER_STACK_DISTANCE &&
        !range_holds(tracker->signal_stack, first->stack))
        return;
    // An inlined function's hook may run with arguments still on the stack.
    while (first <= top && first->kind == FRAME_HOOKED && !tracker->was_unwound)
        first++;
    close_through(tracker, first, tracker->was_unwound ? CALL_EXIT : CALL_INFERRED, out);
}

// A function that comes round again in a chain of tail calls ends its earlier call, so that the chain stays short.
// Returns false if the jump was only a loop.
static bool close_before_tail_call(struct tracker *tracker, uint64_t stack, function_id function,
                                   struct call_buffer *out)
{
    if (top_of(tracker)->stack != stack)
        close_before_entry(tracker, stack - 1, out);
    struct frame *top = top_of(tracker);
    if (top->stack == stack && top->function == function &&
        (tracker->image->planner->traits.items[function].flags & TRAIT_LOOPS_TO_ENTRY))
        return false;
    for (struct frame *frame = top; frame->stack == stack; frame--)
        if (frame->function == function) {
            close_through(tracker, frame, CALL_EXIT, out);
            break;
        }
    return true;
}

static void enter(struct tracker *tracker, const struct record *record, struct cursor *data, struct call_buffer *out)
{
    static const enum frame_kind kinds[] = {[RECORD_ENTER] = FRAME_WRAPPED,
                                            [RECORD_TAIL] = FRAME_TAIL,
                                            [RECORD_OPEN] = FRAME_OPEN,
                                            [RECORD_HOOK_ENTER] = FRAME_HOOKED};
    struct frame frame = {record->stack, 0, call_function(record->code), kinds[record->code & RECORD_KIND_MASK]};
    bool is_tail_call = frame.kind == FRAME_TAIL;
    if (frame.function >= tracker->image->planner->traits.count)
        return;
    if (!is_tail_call && (frame.stack >= top_of(tracker)->stack || tracker->signal_stack.size))
        close_before_entry(tracker, frame.stack, out);
    if (is_tail_call && !close_before_tail_call(tracker, frame.stack, frame.function, out))
        return;
    if (is_tail_call && top_of(tracker)->stack != frame.stack)
        frame.kind = FRAME_WRAPPED;
    frame.time = tracker->time;
    vector_push(&tracker->frames, frame);
    uint32_t note =
        cursor_left(data) ? image_entry_note(tracker->image, frame.function, data, is_tail_call, &out->notes) : 0;
    emit(tracker, call_code(CALL_ENTER, frame.function), note, out);
}

// NULL if the exit is of no known call, which means a return from setjmp.
static struct frame *find_wrapped(const struct tracker *tracker, uint64_t stack)
{
    for (struct frame *frame = top_of(tracker); frame->kind != FRAME_FLOOR; frame--) {
        if (frame->stack == stack && frame->kind <= FRAME_TAIL)
            return frame;
        if (frame->kind != FRAME_HOOKED && frame->stack - stack < OTHER_STACK_DISTANCE &&
            !is_passed(tracker, frame, stack))
            break;
    }
    return NULL;
}

static void leave(struct tracker *tracker, uint64_t stack, struct cursor *data, struct call_buffer *out)
{
    struct frame *frame = find_wrapped(tracker, stack);
    if (!frame) {
        tracker->was_unwound = true;
        close_before_entry(tracker, stack, out);
        return;
    }
    close_through(tracker, frame + 1, CALL_INFERRED, out);
    do {
        emit(tracker, CALL_EXIT,
             cursor_left(data) ? image_exit_note(tracker->image, frame->function, *data, &out->notes) : 0, out);
        tracker->frames.count--;
    } while ((frame--)->kind == FRAME_TAIL);
}

static void leave_hooked(struct tracker *tracker, function_id function, struct call_buffer *out)
{
    struct frame *frame = top_of(tracker);
    while (frame->kind != FRAME_FLOOR && (frame->kind != FRAME_HOOKED || frame->function != function))
        frame--;
    if (frame->kind == FRAME_FLOOR)
        return;
    close_through(tracker, frame + 1, tracker->was_unwound ? CALL_EXIT : CALL_INFERRED, out);
    close_through(tracker, frame, CALL_EXIT, out);
}

// The unwinder may itself be traced. Its own frame is then on top, and has to end first.
static void pass_thunk(struct tracker *tracker, uint64_t unwinder, struct call_buffer *out)
{
    struct frame *frame = top_of(tracker);
    while (frame->kind != FRAME_FLOOR &&
           (frame->kind != FRAME_WRAPPED || image_function_holds(tracker->image, frame->function, unwinder)))
        frame--;
    if (frame->kind != FRAME_FLOOR)
        close_through(tracker, frame, CALL_EXIT, out);
}

static void unwrap(struct tracker *tracker, uint64_t stack)
{
    for (struct frame *frame = top_of(tracker); frame->stack == stack; frame--)
        if (frame->kind <= FRAME_TAIL)
            frame->kind = FRAME_OPEN;
}

static void suspend(struct tracker *tracker, struct call_buffer *out)
{
    if (!tracker->coroutine.size)
        return;
    struct coroutine *coroutine = coroutines_find(&tracker->image->coroutines, tracker->coroutine.start);
    struct frame *base = top_of(tracker);
    for (; base->kind != FRAME_FLOOR; base--)
        base->time = tracker->time - base->time;
    if (coroutine) {
        coroutine->frames.count = 0;
        vector_append(&coroutine->frames, base + 1, (size_t)(top_of(tracker) - base));
    }
    close_through(tracker, base, CALL_SUSPENDED, out);
    tracker->coroutine.size = 0;
}

static void resume(struct tracker *tracker, uint64_t stack, struct call_buffer *out)
{
    struct coroutine *coroutine = coroutines_find(&tracker->image->coroutines, stack);
    tracker->is_between_stacks = false;
    if (!coroutine)
        return;
    tracker->coroutine = coroutine->range;
    vector_push(&tracker->frames, floor_frame);
    vector_each (frame, &coroutine->frames) {
        emit(tracker, call_code(CALL_RESUMED, frame->function),
             notes_add(&out->notes, 0, NOTE_EARLIER, &frame->time, sizeof(frame->time)), out);
        vector_push(&tracker->frames, *frame)->time = tracker->time - frame->time;
    }
    coroutine->frames.count = 0;
}

// A coroutine's stack may have been a local array. Once the thread's own calls reach into it, the coroutine is gone.
static void leave_stack(struct tracker *tracker, uint64_t stack, struct call_buffer *out)
{
    struct coroutines *coroutines = &tracker->image->coroutines;
    struct coroutine *stale =
        tracker->coroutine.size || tracker->is_between_stacks ? NULL : coroutines_find(coroutines, stack);
    if (stale)
        coroutines_remove(coroutines, stale);
    suspend(tracker, out);
    tracker->is_between_stacks = true;
}

static void jump(struct tracker *tracker, uint64_t target, struct call_buffer *out)
{
    if (tracker->is_between_stacks || !range_holds(tracker->coroutine, target)) {
        leave_stack(tracker, top_of(tracker)->stack, out);
        resume(tracker, target, out);
    }
    close_through(tracker, first_passed(tracker, target), CALL_EXIT, out);
}

static void add_mark(struct tracker *tracker, const struct record *record, struct cursor *data, struct call_buffer *out)
{
    struct address_range range = {0};
    switch ((enum mark)(record->code >> RECORD_KIND_BITS)) {
    case MARK_UNWIND:
        pass_thunk(tracker, record->stack, out);
        tracker->was_unwound = true;
        break;
    case MARK_JUMP:
        jump(tracker, record->stack, out);
        break;
    case MARK_UNWRAP:
        unwrap(tracker, record->stack);
        break;
    case MARK_SWITCH:
        leave_stack(tracker, record->stack, out);
        break;
    case MARK_STACK:
        cursor_read(data, &range, sizeof(range));
        coroutines_add(&tracker->image->coroutines, range);
        break;
    case MARK_SIGNAL_STACK:
        cursor_read(data, &tracker->signal_stack, sizeof(range));
        break;
    default:
        break;
    }
}

static bool is_among_frames(const struct tracker *tracker, uint64_t stack)
{
    return tracker->frames.count > 1 && stack >= top_of(tracker)->stack && stack <= tracker->frames.items[1].stack;
}

bool tracker_may_resume(const struct tracker *tracker, const struct record *record)
{
    // The thread that made the first coroutine may not have been read yet.
    if (record->code == record_code(RECORD_MARK, MARK_JUMP))
        return tracker->image->coroutines.tree || !is_among_frames(tracker, record->stack);
    return tracker->is_between_stacks && (record->code & RECORD_KIND_MASK) != RECORD_MARK;
}

static void inherit(struct tracker *tracker, struct call_buffer *out)
{
    tracker->is_inheriting = false;
    vector_each (frame, &tracker->frames)
        if (frame->kind != FRAME_FLOOR) {
            frame->time = tracker->time;
            emit(tracker, call_code(CALL_INHERITED, frame->function), 0, out);
        }
}

void tracker_add(struct tracker *tracker, const struct logged *logged, struct call_buffer *out)
{
    const struct record *record = &logged->record;
    struct cursor bytes = logged->data, *data = &bytes;
    uint32_t kind = record->code & RECORD_KIND_MASK;
    bool is_entry = kind == RECORD_ENTER || (kind >= RECORD_TAIL && kind <= RECORD_HOOK_ENTER);
    uint64_t time = kind == RECORD_EXIT_UNTIMED ? 0 : trace_clock_time(tracker->clock, record->clock);
    tracker->time = MAX(time, tracker->time + is_entry);
    if (UNLIKELY(tracker->is_inheriting))
        inherit(tracker, out);
    if (kind == RECORD_MARK) {
        add_mark(tracker, record, data, out);
        return;
    }
    if (UNLIKELY(tracker->is_between_stacks))
        resume(tracker, record->stack, out);
    if (cursor_left(data))
        cursor_take(data, RECORD_VALUES_OFFSET - RECORD_DATA_OFFSET);
    if (is_entry)
        enter(tracker, record, data, out);
    else if (kind == RECORD_HOOK_EXIT)
        leave_hooked(tracker, call_function(record->code), out);
    else
        leave(tracker, record->stack, data, out);
    tracker->was_unwound = false;
}

void tracker_adopt(struct tracker *tracker, const frame_vector *frames, uint64_t time, struct call_buffer *out)
{
    tracker->time = MAX(tracker->time, time);
    if (tracker->is_between_stacks && frames->count)
        resume(tracker, vector_last(frames)->stack, out);
    struct frame *known = top_of(tracker);
    while (known->kind != FRAME_FLOOR)
        known--;
    size_t same = 0;
    for (known++; same < frames->count && known <= top_of(tracker); known++, same++)
        if (known->stack != frames->items[same].stack || known->function != frames->items[same].function)
            break;
    close_through(tracker, known, CALL_INFERRED, out);
    for (; same < frames->count; same++) {
        vector_push(&tracker->frames, frames->items[same])->time = ++tracker->time;
        emit(tracker, call_code(CALL_ENTER, frames->items[same].function), 0, out);
    }
}

void tracker_end(struct tracker *tracker, uint64_t time, enum call_kind kind, struct call_buffer *out)
{
    tracker->time = MAX(tracker->time, time);
    if (!tracker->is_inheriting)
        close_through(tracker, tracker->frames.items + 1, kind, out);
}
