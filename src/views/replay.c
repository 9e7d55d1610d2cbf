// Follows the calls and decides what each line holds. replay_text.c makes the text.
#include "base/text.h"
#include "base/workers.h"
#include "model/merge.h"
#include "views/replay_text.h"

// A block ends at whichever comes first. Lines may be long, so there are not many more than make waking a thread pay.
enum { BLOCK_LINES = WORK_SIZE(8 << 10), BLOCK_NOTES = 256 << 10 };
// One thread at a time makes lines, and cannot keep more than so many busy.
enum { WORKER_LIMIT = 4 };

struct frame {
    uint64_t start;
    function_id function;
};

struct lane {
    VECTOR(struct frame) stack;
    VECTOR(function_id) unfinished; // innermost first
    uint64_t previous_time;
};

struct worker {
    struct replay *replay;
    struct replay_block block;
    struct replay_printer printer;
    char spacing[64]; // the next worker's members change with each line, and would share a cache line with these
};

struct replay {
    struct replay_layout layout;
    struct query *query;
    size_t column_offset, columns_used;
    bool merges; // an entry and the exit that follows it
    struct output *out;
    struct worker workers[WORKER_LIMIT];

    // Of the stage that makes lines.
    struct call_source *source;
    const bool *stops;
    bool has_ended;
    struct error *error;
    VECTOR(struct lane) lanes; // by task
    uint32_t task;             // of the last batch
    uint64_t line_count;
    bool has_begun;
    bool is_waiting;          // the last line is an entry, which the next event may turn out to be the exit of
    struct replay_block held; // that line, between blocks
};

// ---- From events to lines ----

static void start_column(struct replay *replay, struct replay_column *column, uint32_t tid)
{
    if (replay->layout.options->column_view)
        column->indent = replay->columns_used++ * replay->column_offset;
    char *at = put_number(stpcpy(column->tid_text, " ["), tid % 10000000, (size_t)replay->layout.fields.tid_width);
    column->tid_length = (uint8_t)(stpcpy(at, "] | ") - column->tid_text);
}

static void change_task(struct replay *replay, struct replay_block *block, uint32_t task)
{
    const struct replay_options *options = replay->layout.options;
    if (UNLIKELY(!replay->has_begun))
        block->has_header = !options->flat;
    else if (UNLIKELY(options->task_newline) && !options->flat)
        vector_push(&block->lines, (struct replay_line){0});
    replay->has_begun = true;
    replay->is_waiting = false;
    replay->task = task;
    if (UNLIKELY(!replay->layout.columns.items[task].tid_length))
        start_column(replay, &replay->layout.columns.items[task],
                     (uint32_t)replay->query->recording->tasks.items[task].tid);
}

// What making lines needs, in a local variable.
struct run {
    struct replay_line *next;
    struct frame *frames;
    uint32_t task, depth;
    uint64_t previous_time;
    bool is_waiting, merges;
};

static inline void begin_line(struct run *run, uint64_t time, function_id function, uint8_t flags)
{
    *run->next++ = (struct replay_line){time, run->previous_time, 0, run->task, run->depth, function, .flags = flags};
    run->previous_time = time;
}

static inline void enter(struct run *run, const struct call_event *event)
{
    struct frame frame = {event->time, call_function(event->code)};
    begin_line(run, frame.start, frame.function, LINE_ENTRY);
    run->frames[run->depth++] = frame;
    run->is_waiting = run->merges;
}

static inline void leave(struct run *run, uint64_t time)
{
    struct frame frame = run->frames[--run->depth];
    if (run->is_waiting)
        run->next[-1].flags |= LINE_EXIT;
    else
        begin_line(run, time, frame.function, LINE_EXIT);
    run->next[-1].duration = time - frame.start;
    run->is_waiting = false;
}

static void add_details(struct replay_block *block, struct replay_line *line, const struct call_event *event,
                        const uint8_t *notes)
{
    bool is_entry = call_is_entry(event->code);
    *(is_entry ? &line->entry_kind : &line->exit_kind) = (uint8_t)call_kind(event->code);
    line->flags |= (call_kind(event->code) > CALL_ENTER ? LINE_KINDS : 0) | (event->note ? LINE_NOTES : 0);
    if (event->note)
        *(is_entry ? &line->entry_note : &line->exit_note) = notes_copy(&block->notes, notes_of(notes, event->note));
}

// For an event that has no line.
static __attribute__((noinline)) void pass_over(const struct replay *replay, struct frame *frame,
                                                const struct call_event *event, const uint8_t *notes)
{
    if (call_is_entry(event->code))
        *frame =
            (struct frame){event->time - notes_earlier_time(notes_of(notes, event->note)), call_function(event->code)};
    else if (event->code == CALL_UNFINISHED &&
             !catalog_function(&replay->query->recording->catalog, frame->function)->off_cpu)
        vector_push(&replay->lanes.items[replay->task].unfinished, frame->function);
}

static void add_lines(struct replay *replay, struct replay_block *block, struct call_batch batch)
{
    enum { UNSHOWN = 1 << CALL_INHERITED | 1 << CALL_CUT | 1 << CALL_UNFINISHED };
    struct lane *lane = &replay->lanes.items[batch.task];
    struct run run = {vector_reserve(&block->lines, batch.count),
                      vector_reserve(&lane->stack, batch.count) - lane->stack.count,
                      batch.task,
                      (uint32_t)lane->stack.count,
                      lane->previous_time,
                      replay->is_waiting,
                      replay->merges};
    for (const struct call_event *event = batch.events, *end = event + batch.count; event < end; event++) {
        uint32_t code = event->code;
        bool is_plain = !((code & CALL_UNUSUAL) | event->note);
        if (UNLIKELY(!is_plain) && UNLIKELY(UNSHOWN >> call_kind(code) & 1)) {
            pass_over(replay, &run.frames[call_is_entry(code) ? run.depth++ : --run.depth], event, batch.notes);
            run.is_waiting = false;
            continue;
        }
        if (call_is_entry(code))
            enter(&run, event);
        else
            leave(&run, event->time);
        if (UNLIKELY(!is_plain))
            add_details(block, run.next - 1, event, batch.notes);
    }
    block->lines.count = (size_t)(run.next - block->lines.items);
    lane->stack.count = run.depth;
    lane->previous_time = run.previous_time;
    replay->is_waiting = run.is_waiting;
    if (!run.depth && batch.events[batch.count - 1].time >= replay->query->recording->tasks.items[batch.task].end)
        vector_fini(&lane->stack);
}

// Makes the last line of one block the only one of another.
static void move_last_line(struct replay_block *from, struct replay_block *to, bool is_there)
{
    to->lines.count = to->notes.count = 0;
    to->has_header = false;
    if (!is_there)
        return;
    struct replay_line *line = vector_push(&to->lines, from->lines.items[--from->lines.count]);
    if (line->entry_note)
        line->entry_note = notes_copy(&to->notes, notes_of(from->notes.items, line->entry_note));
}

// ---- The stages ----

static bool make_lines(void *context)
{
    struct worker *worker = context;
    struct replay *replay = worker->replay;
    struct replay_block *block = &worker->block;
    if (replay->has_ended || (replay->stops && __atomic_load_n(replay->stops, __ATOMIC_RELAXED)))
        return false;
    move_last_line(&replay->held, block, replay->is_waiting);
    do {
        struct call_batch batch;
        replay->error = replay->source->read(replay->source, &batch);
        if ((replay->has_ended = replay->error || !batch.count))
            break;
        if (batch.task != replay->task || !replay->has_begun)
            change_task(replay, block, batch.task);
        add_lines(replay, block, batch);
    } while (block->lines.count < BLOCK_LINES && block->notes.count < BLOCK_NOTES);
    move_last_line(block, &replay->held, replay->is_waiting);
    block->first_number = replay->line_count;
    replay->line_count += block->lines.count;
    return true;
}

static bool make_text(void *context)
{
    struct worker *worker = context;
    replay_printer_print(&worker->printer, &worker->block);
    return true;
}

static bool write_text(void *context)
{
    struct worker *worker = context;
    struct output *out = worker->replay->out;
    output_bytes(out, worker->printer.text.items, worker->printer.text.count);
    return !out->failure;
}

// ---- The whole ----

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
                          catalog_name(&replay->query->recording->catalog, lane->unfinished.items[i]));
        output_text(replay->out, "\n");
    }
}

static void block_fini(struct replay_block *block)
{
    vector_fini(&block->lines);
    vector_fini(&block->notes);
}

void replay_destroy(struct replay *replay)
{
    if (!replay)
        return;
    for (struct worker *worker = replay->workers; worker < replay->workers + WORKER_LIMIT; worker++) {
        block_fini(&worker->block);
        replay_printer_fini(&worker->printer);
    }
    vector_each (lane, &replay->lanes) {
        vector_fini(&lane->stack);
        vector_fini(&lane->unfinished);
    }
    vector_fini(&replay->lanes);
    vector_fini(&replay->layout.columns);
    block_fini(&replay->held);
    free(replay);
}

static struct error *parse_options(const struct replay_options *options, uint32_t *fields, uint64_t *column_offset)
{
    *column_offset = 8;
    if (options->fold && options->flat)
        return error_new("--fold does not go with --flat");
    if (options->column_offset)
        TRY(text_to_number("--column-offset", options->column_offset, 0, REPLAY_INDENT_LIMIT, column_offset));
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
    struct replay *replay = *out = NEW(struct replay);
    *replay = (struct replay){.layout = {options, .fields.chosen = fields},
                              .query = query,
                              .column_offset = column_offset,
                              .merges = !options->no_merge && !options->flat};
    for (size_t i = 0; i < WORKER_LIMIT; i++)
        replay->workers[i] = (struct worker){replay, .printer.layout = &replay->layout};
    return NULL;
}

struct call_source *replay_open_calls(const struct replay *replay)
{
    return (replay->layout.options->fold ? merge_create_folded : merge_create)(replay->query);
}

struct error *replay_add(struct replay *replay, struct call_source *source, const bool *stops, struct output *out)
{
    static const struct relay_stage stages[] = {{make_lines, true}, {make_text, false}, {write_text, true}};
    // The recording may have grown since the last time.
    vector_extend(&replay->lanes, replay->query->recording->tasks.count);
    vector_extend(&replay->layout.columns, replay->query->recording->tasks.count);
    if (!replay->has_begun)
        replay_fields_init(&replay->layout.fields, replay->query, replay->layout.fields.chosen, out->color);
    replay->out = out;
    replay->source = source;
    replay->stops = stops;
    replay->has_ended = out->failure;
    workers_relay(replay->workers, sizeof(struct worker), MIN(query_worker_count(replay->query), WORKER_LIMIT), stages,
                  COUNT_OF(stages));
    // How far the lines were ahead of an output that failed is chance, so an error that they met does not count.
    if (out->failure)
        error_destroy(MOVE(replay->error));
    return MOVE(replay->error);
}

void replay_show_running(struct replay *replay, uint64_t time)
{
    if (!replay->is_waiting || replay->held.lines.items->time > time)
        return;
    move_last_line(&replay->held, &replay->workers->block, true);
    replay->is_waiting = false;
    make_text(replay->workers);
    write_text(replay->workers);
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
