#include "views/replay.h"

#include "base/text.h"
#include "model/merge.h"
#include "views/replay_fields.h"
#include "views/value_text.h"

#include <inttypes.h>

// Past this depth a line states its depth, or the output would grow with the square of it.
enum { INDENT_LIMIT = 1024 };
// The quick path copies in blocks, so what it copies from and to has a block to spare.
enum { BLOCK = 32, QUICK_NAME_LIMIT = 1024, QUICK_ROOM = 2 * INDENT_LIMIT + QUICK_NAME_LIMIT + 8 * BLOCK };

// What a line shows of a function.
struct label {
    char *text;
    uint32_t length;
    bool has_parentheses; // of its own
    bool is_quick;
};

struct frame {
    uint64_t start;
    function_id function;
    uint8_t color; // plus one; zero for none
};

struct lane {
    VECTOR(struct frame) stack;
    VECTOR(function_id) unfinished; // innermost first
    uint64_t previous_time;
    size_t indent; // in levels; for --column-view
    bool has_started;
    uint8_t tid_length;
    char tid_text[16]; // " [tid] | "
};

enum shape { SHAPE_OPEN, SHAPE_LEAF, SHAPE_CLOSE };

struct replay {
    const struct replay_options *options;
    struct query *query;
    struct catalog *catalog;
    struct output *out;
    struct replay_fields fields;
    bool may_be_quick, has_header;
    size_t column_offset, columns_used;
    VECTOR(struct label) labels; // by function
    VECTOR(struct lane) lanes;   // by task
    uint32_t task;               // of the last batch
    // An entry waits for the next event, which may be its exit. It is the top of its task's stack.
    struct call_buffer waiting;
    byte_vector text;
};

static const struct label *make_label(struct replay *replay, function_id function)
{
    const char *name = catalog_name(replay->catalog, function);
    SCOPED(memory)
    char *library =
        text_printable(replay->options->libname ? catalog_function(replay->catalog, function)->library : "");
    struct label *label = &replay->labels.items[function];
    label->text = memory_format("%s%s%s%*s", name, *library ? "@" : "", library, BLOCK, "");
    label->length = (uint32_t)strlen(label->text) - BLOCK;
    const char *last = strrchr(name, ')');
    label->has_parentheses = !*library && last && !strpbrk(last, ":>") && !strstr(name, "operator(cast)");
    label->is_quick = replay->may_be_quick && label->length <= QUICK_NAME_LIMIT &&
                      !catalog_function(replay->catalog, function)->off_cpu;
    return label;
}

static inline const struct label *label_of(struct replay *replay, function_id function)
{
    return LIKELY(replay->labels.items[function].text) ? &replay->labels.items[function] : make_label(replay, function);
}

// ---- Lines ----

static void begin_comment(struct replay *replay)
{
    output_text(replay->out, replay->out->color ? color_code(COLOR_GRAY) : "");
    output_text(replay->out, " /* ");
}

static void end_comment(struct replay *replay)
{
    output_text(replay->out, replay->out->color ? " */" COLOR_RESET : " */");
}

static void print_label(struct replay *replay, function_id function)
{
    const struct label *label = label_of(replay, function);
    output_bytes(replay->out, label->text, label->length);
}

static void print_backtrace(struct replay *replay, struct cursor notes)
{
    struct cursor callers = notes_find(notes, NOTE_BACKTRACE);
    for (unsigned level = 0; cursor_left(&callers); level++) {
        function_id caller = cursor_u32(&callers);
        if (caller < replay->catalog->functions.count)
            output_format(replay->out, "  backtrace%s/* [%2u] %s */\n", replay->lanes.items[replay->task].tid_text,
                          level, catalog_name(replay->catalog, caller));
    }
}

static void print_call(struct replay *replay, const struct frame *frame, struct cursor notes)
{
    struct output *out = replay->out;
    bool is_colored = frame->color && out->color;
    output_text(out, is_colored ? color_code(frame->color - 1) : "");
    print_label(replay, frame->function);
    output_text(out, is_colored ? COLOR_RESET : "");
    replay->text.count = 0;
    if (!replay->options->no_args)
        value_text_arguments(&replay->text, replay->catalog, frame->function, notes);
    if (replay->text.count || !label_of(replay, frame->function)->has_parentheses) {
        output_text(out, "(");
        output_bytes(out, replay->text.items, replay->text.count);
        output_text(out, ")");
    }
}

// Whether there was one.
static bool print_result(struct replay *replay, function_id function, struct cursor notes)
{
    replay->text.count = 0;
    if (!replay->options->no_args)
        value_text_result(&replay->text, replay->catalog, function, notes);
    output_text(replay->out, replay->text.count ? " = " : "");
    output_bytes(replay->out, replay->text.items, replay->text.count);
    return replay->text.count;
}

static void print_origin(struct replay *replay, function_id id, struct cursor notes)
{
    const struct function *function = catalog_function(replay->catalog, id);
    if (replay->options->srcline && *function->file) {
        begin_comment(replay);
        output_printable(replay->out, function->file);
        output_format(replay->out, ":%u", function->line);
        end_comment(replay);
    }
    struct cursor callsite = notes_find(notes, NOTE_CALLSITE);
    if (!callsite.failed) {
        SCOPED(memory) char *place = text_printable_sized((const char *)callsite.at, cursor_left(&callsite));
        begin_comment(replay);
        output_format(replay->out, "from %s", place);
        end_comment(replay);
    }
}

static void print_comment(struct replay *replay, struct cursor notes)
{
    struct cursor comment = notes_find(notes, NOTE_COMMENT);
    if (comment.failed)
        return;
    SCOPED(memory) char *text = text_printable_sized((const char *)comment.at, cursor_left(&comment));
    begin_comment(replay);
    output_text(replay->out, text);
    end_comment(replay);
}

static void print_remark(struct replay *replay, const struct call_event *event)
{
    static const char *const remarks[1 << CALL_KIND_BITS] = {
        [CALL_INFERRED] = "exit inferred", [CALL_SUSPENDED] = "suspended", [CALL_RESUMED] = "resumed"};
    if (!event || !remarks[call_kind(event->code)] || replay->options->no_comment)
        return;
    begin_comment(replay);
    output_text(replay->out, remarks[call_kind(event->code)]);
    end_comment(replay);
}

static void print_repeats(struct replay *replay, struct cursor notes)
{
    struct cursor repeats = notes_find(notes, NOTE_REPEATS);
    if (repeats.failed)
        return;
    begin_comment(replay);
    output_commit(replay->out,
                  stpcpy(put_number(output_reserve(replay->out, AMOUNT_ROOM), cursor_u64(&repeats), 0), " times"));
    end_comment(replay);
}

static void print_flat(struct replay *replay, const struct frame *frame, size_t depth, const struct call_event *event)
{
    bool is_entry = call_is_entry(event->code);
    output_format(replay->out, "[%zu] %s %d/%zu: ip (%s), time (%" PRIu64, replay->columns_used++,
                  is_entry ? "==>" : "<==", replay->query->recording->tasks.items[replay->task].tid, depth,
                  catalog_name(replay->catalog, frame->function), event->time);
    if (!is_entry)
        output_format(replay->out, ":%" PRIu64, event->time - frame->start);
    output_text(replay->out, ")\n");
}

// One event of a line, which has an entry, an exit or both.
struct part {
    const struct call_event *event;
    struct cursor notes;
};

// As uftrace words it.
static void print_switch(struct replay *replay, function_id function, bool has_entry, bool has_exit)
{
    bool is_preempted = has_entry && catalog_function(replay->catalog, function)->off_cpu == OFF_CPU_PREEMPTED;
    const char *word = !has_entry ? "sched-in" : has_exit ? "schedule" : "sched-out";
    struct output *out = replay->out;
    output_format(out, "%s/* linux:%s%s */%s\n", out->color ? color_code(COLOR_GREEN) : "", word,
                  is_preempted ? " (pre-empted)" : "", out->color ? COLOR_RESET : "");
}

static void print_line(struct replay *replay, const struct frame *frame, struct part entry, struct part exit)
{
    struct lane *lane = &replay->lanes.items[replay->task];
    struct output *out = replay->out;
    struct replay_line line = {.task = replay->task, .function = frame->function, .has_duration = exit.event};
    line.time = (entry.event ? entry.event : exit.event)->time;
    line.duration = exit.event ? exit.event->time - frame->start : 0;
    struct cursor run_time = notes_find(exit.notes, NOTE_RUN_TIME);
    line.duration = run_time.failed ? line.duration : cursor_u64(&run_time);
    line.previous_time = lane->previous_time ? lane->previous_time : line.time;
    lane->previous_time = line.time;
    size_t depth = (size_t)(frame - lane->stack.items);
    output_reserve(out, QUICK_ROOM); // so that a running program's own output falls between lines
    if (replay->options->flat) {
        print_flat(replay, frame, depth, entry.event ? entry.event : exit.event);
        return;
    }
    print_backtrace(replay, entry.notes);
    replay_fields_print(&replay->fields, &line, out);
    output_repeat(out, ' ', 2 * (MIN(lane->indent, INDENT_LIMIT) + MIN(depth, INDENT_LIMIT)));
    if (depth > INDENT_LIMIT)
        output_format(out, "[%zu] ", depth);
    if (catalog_function(replay->catalog, frame->function)->off_cpu) {
        print_switch(replay, frame->function, entry.event, exit.event);
        return;
    }
    if (entry.event)
        print_call(replay, frame, entry.notes);
    output_text(out, !entry.event ? "}" : exit.event ? "" : " {");
    if (exit.event && (print_result(replay, frame->function, exit.notes) || entry.event))
        output_text(out, ";");
    if (entry.event) {
        print_origin(replay, frame->function, entry.notes);
    } else if (!replay->options->no_comment) {
        begin_comment(replay);
        print_label(replay, frame->function);
        end_comment(replay);
    }
    print_comment(replay, entry.notes);
    print_comment(replay, exit.notes);
    print_repeats(replay, entry.notes);
    print_remark(replay, entry.event);
    print_remark(replay, exit.event);
    output_text(out, "\n");
}

#define PUT_LITERAL(at, text) ((char *)memcpy(at, text, sizeof(text)) + sizeof(text) - 1)

// What print_line() makes of the usual options and an event with nothing special to it.
static inline __attribute__((always_inline)) void print_quickly(struct replay *replay, const struct lane *lane,
                                                                size_t depth, const struct label *label,
                                                                enum shape shape, uint64_t duration)
{
    char *at = output_reserve(replay->out, QUICK_ROOM);
    memset(at, ' ', 16);
    at = shape == SHAPE_OPEN ? at + 1 + AMOUNT_WIDTH : put_amount(at + 1, duration, replay->query->unit, false);
    memcpy(at, lane->tid_text, sizeof(lane->tid_text));
    at += lane->tid_length;
    size_t done = 0;
    do
        memset(at + done, ' ', 2UL * BLOCK);
    while ((done += 2UL * BLOCK) < 2 * depth);
    at += 2 * depth;
    if (shape == SHAPE_CLOSE)
        at = PUT_LITERAL(at, "} /* ");
    done = 0;
    do
        memcpy(at + done, label->text + done, BLOCK);
    while ((done += BLOCK) < label->length);
    at += label->length;
    if (shape != SHAPE_CLOSE)
        at = PUT_LITERAL(at, "()") - (label->has_parentheses ? 2 : 0);
    at = shape == SHAPE_OPEN   ? PUT_LITERAL(at, " {\n")
         : shape == SHAPE_LEAF ? PUT_LITERAL(at, ";\n")
                               : PUT_LITERAL(at, " */\n");
    output_commit(replay->out, at);
}

// ---- Events ----

static struct part take_waiting(struct replay *replay)
{
    struct call_batch batch = call_buffer_batch(&replay->waiting, 0);
    call_buffer_clear(&replay->waiting);
    return batch.count ? (struct part){batch.events, notes_of(batch.notes, batch.events->note)} : (struct part){0};
}

static void print_waiting(struct replay *replay)
{
    struct part entry = take_waiting(replay);
    if (entry.event)
        print_line(replay, vector_last(&replay->lanes.items[replay->task].stack), entry, (struct part){0});
}

static void enter(struct replay *replay, struct lane *lane, const struct call_event *event, const uint8_t *notes)
{
    print_waiting(replay);
    struct cursor own = notes_of(notes, event->note), color = notes_find(own, NOTE_COLOR);
    bool is_inherited = call_kind(event->code) == CALL_INHERITED;
    vector_push(&lane->stack,
                (struct frame){event->time - (is_inherited ? notes_earlier_time(own) : 0), call_function(event->code),
                               color.failed ? 0 : (uint8_t)(cursor_u8(&color) % COLOR_COUNT + 1)});
    if (!is_inherited)
        call_buffer_add(&replay->waiting, *event, notes);
}

static void leave(struct replay *replay, struct lane *lane, const struct call_event *event, const uint8_t *notes)
{
    bool is_shown = event->code != CALL_CUT && event->code != CALL_UNFINISHED;
    if (!is_shown || replay->options->no_merge || replay->options->flat)
        print_waiting(replay);
    const struct frame *frame = vector_last(&lane->stack);
    if (is_shown)
        print_line(replay, frame, take_waiting(replay), (struct part){event, notes_of(notes, event->note)});
    if (event->code == CALL_UNFINISHED && !catalog_function(replay->catalog, frame->function)->off_cpu)
        vector_push(&lane->unfinished, frame->function);
    lane->stack.count--;
}

static inline bool is_plain(const struct call_event *event)
{
    return !(event->note | (call_kind(event->code) & ~(uint32_t)CALL_ENTER));
}

// Returns the first event that it leaves to the general path.
static const struct call_event *run_quickly(struct replay *replay, struct lane *lane, const struct call_event *event,
                                            const struct call_event *end)
{
    size_t depth = lane->stack.count;
    struct frame *frames = vector_reserve(&lane->stack, (size_t)(end - event)) - depth;
    for (; event < end && is_plain(event) && depth < INDENT_LIMIT; event++) {
        if (!call_is_entry(event->code)) {
            const struct label *label = label_of(replay, frames[depth - 1].function);
            if (!label->is_quick)
                break;
            depth--;
            print_quickly(replay, lane, depth, label, SHAPE_CLOSE, event->time - frames[depth].start);
            continue;
        }
        const struct label *label = label_of(replay, call_function(event->code));
        if (!label->is_quick || event + 1 == end || !is_plain(event + 1))
            break;
        if (call_is_entry(event[1].code)) {
            print_quickly(replay, lane, depth, label, SHAPE_OPEN, 0);
            frames[depth++] = (struct frame){event->time, call_function(event->code), 0};
        } else {
            print_quickly(replay, lane, depth, label, SHAPE_LEAF, event[1].time - event->time);
            event++;
        }
    }
    lane->stack.count = depth;
    return event;
}

static void change_task(struct replay *replay, uint32_t task)
{
    print_waiting(replay);
    if (replay->options->flat) {
        // no header, and no lines between tasks
    } else if (!replay->has_header) {
        replay_fields_print_header(&replay->fields, replay->out);
    } else if (replay->options->task_newline) {
        replay_fields_print(&replay->fields, NULL, replay->out);
        output_text(replay->out, "\n");
    }
    replay->has_header = true;
    replay->task = task;
    struct lane *lane = &replay->lanes.items[task];
    if (lane->has_started)
        return;
    lane->has_started = true;
    if (replay->options->column_view && !replay->options->flat)
        lane->indent = replay->columns_used++ * replay->column_offset;
    uint32_t tid = (uint32_t)replay->query->recording->tasks.items[task].tid % 10000000;
    stpcpy(put_number(stpcpy(lane->tid_text, " ["), tid, (size_t)replay->fields.tid_width), "] | ");
    lane->tid_length = (uint8_t)strlen(lane->tid_text);
}

static void print_batch(struct replay *replay, struct call_batch batch)
{
    if (batch.task != replay->task || !replay->has_header)
        change_task(replay, batch.task);
    struct lane *lane = &replay->lanes.items[batch.task];
    for (const struct call_event *event = batch.events, *end = event + batch.count; event < end; event++) {
        if (call_is_entry(event->code))
            print_waiting(replay);
        if (replay->may_be_quick && !replay->waiting.events.count &&
            (event = run_quickly(replay, lane, event, end)) == end)
            break;
        (call_is_entry(event->code) ? enter : leave)(replay, lane, event, batch.notes);
    }
    if (!lane->stack.count &&
        batch.events[batch.count - 1].time >= replay->query->recording->tasks.items[batch.task].end)
        vector_fini(&lane->stack);
}

static void print_unfinished(struct replay *replay)
{
    static const char title[] = "calltrie stopped tracing with remaining functions";
    bool has_title = false;
    for (size_t task = 0; task < replay->query->recording->tasks.count; task++) {
        const struct lane *lane = &replay->lanes.items[task];
        if (!lane->unfinished.count)
            continue;
        if (!has_title) {
            output_format(replay->out, "\n%s\n", title);
            output_repeat(replay->out, '=', strlen(title));
            output_text(replay->out, "\n");
        }
        has_title = true;
        output_format(replay->out, "task: %d\n", replay->query->recording->tasks.items[task].tid);
        for (size_t i = 0; i < lane->unfinished.count; i++)
            output_format(replay->out, "[%zu] %s\n", lane->unfinished.count - 1 - i,
                          catalog_name(replay->catalog, lane->unfinished.items[i]));
        output_text(replay->out, "\n");
    }
}

void replay_destroy(struct replay *replay)
{
    if (!replay)
        return;
    vector_each (label, &replay->labels)
        free(label->text);
    vector_each (lane, &replay->lanes) {
        vector_fini(&lane->stack);
        vector_fini(&lane->unfinished);
    }
    vector_fini(&replay->labels);
    vector_fini(&replay->lanes);
    call_buffer_fini(&replay->waiting);
    vector_fini(&replay->text);
    free(replay);
}

static struct error *parse_options(const struct replay_options *options, uint32_t *fields, uint64_t *column_offset)
{
    *column_offset = 8;
    if (options->fold && options->flat)
        return error_new("--fold does not go with --flat");
    if (options->column_offset)
        TRY(text_to_number("--column-offset", options->column_offset, 0, INDENT_LIMIT, column_offset));
    return replay_fields_parse(options->fields, fields);
}

struct error *replay_check(const struct replay_options *options)
{
    return parse_options(options, &(uint32_t){0}, &(uint64_t){0});
}

struct error *replay_create(struct query *query, const struct replay_options *options, struct replay **out)
{
    uint32_t fields = 0;
    uint64_t column_offset = 0;
    TRY(parse_options(options, &fields, &column_offset));
    *out = NEW(struct replay);
    **out = (struct replay){.options = options,
                            .query = query,
                            .catalog = &query->recording->catalog,
                            .fields.chosen = fields,
                            .column_offset = column_offset};
    return NULL;
}

// The recording may have grown since the last time.
static void prepare(struct replay *replay, struct output *out)
{
    const struct replay_options *options = replay->options;
    replay->out = out;
    vector_extend(&replay->labels, replay->catalog->functions.count);
    vector_extend(&replay->lanes, replay->query->recording->tasks.count);
    if (replay->has_header)
        return;
    replay_fields_init(&replay->fields, replay->query, replay->fields.chosen);
    replay->may_be_quick = replay->fields.chosen == USUAL_FIELDS && replay->fields.leading < 0 && !out->color &&
                           !options->flat && !options->column_view && !options->no_comment && !options->no_merge &&
                           !options->srcline;
}

struct call_source *replay_open_calls(const struct replay *replay)
{
    return (replay->options->fold ? merge_create_folded : merge_create)(replay->query);
}

struct error *replay_add(struct replay *replay, struct call_source *source, const bool *stops, struct output *out)
{
    prepare(replay, out);
    for (struct call_batch batch; !out->failure && !(stops && __atomic_load_n(stops, __ATOMIC_RELAXED));) {
        TRY(source->read(source, &batch));
        if (!batch.count)
            break;
        print_batch(replay, batch);
    }
    return NULL;
}

void replay_show_running(struct replay *replay, uint64_t time)
{
    if (replay->waiting.events.count && replay->waiting.events.items->time <= time)
        print_waiting(replay);
}

struct error *replay_finish(struct replay *replay, struct output *out)
{
    SCOPED(call_source) struct call_source *source = replay_open_calls(replay);
    TRY(replay_add(replay, source, NULL, out));
    print_unfinished(replay);
    return NULL;
}

struct error *replay_print(struct query *query, const struct replay_options *options, struct output *out)
{
    SCOPED(replay) struct replay *replay = NULL;
    TRY(replay_create(query, options, &replay));
    return replay_finish(replay, out);
}
