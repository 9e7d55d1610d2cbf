// The parts of `account` that are about records, not calls: --verbose, --threads and --cpus.
#include "model/merge.h"
#include "model/slices.h"
#include "views/account_parts.h"

enum { INDENT_LIMIT = 256, NO_CPU = -1 };

static int cpu_of(const struct call_event *event, const uint8_t *notes)
{
    struct cursor cpu = notes_find(notes_of(notes, event->note), NOTE_CPU);
    return cpu.failed ? NO_CPU : (int)cursor_unsigned(&cpu, 2);
}

// ---- Each record ----

typedef VECTOR(function_id) function_stack;

static void print_record(struct recording *recording, struct call_batch batch, const struct call_event *event,
                         function_stack *stack, struct output *out)
{
    static const char *const words[1 << CALL_KIND_BITS] = {[CALL_EXIT] = "exit ",
                                                           [CALL_ENTER] = "entry",
                                                           [CALL_INFERRED] = "exit?",
                                                           [CALL_SUSPENDED] = "yield",
                                                           [CALL_RESUMED] = "again"};
    size_t depth = call_is_entry(event->code) ? stack->count : --stack->count;
    if (call_is_entry(event->code))
        vector_push(stack, call_function(event->code));
    if (!words[call_kind(event->code)])
        return;
    int cpu = cpu_of(event, batch.notes);
    char *at = put_number(output_reserve(out, 4UL * AMOUNT_ROOM), (uint32_t)recording->tasks.items[batch.task].tid, 9);
    at = cpu == NO_CPU ? stpcpy(at, "     -") : put_number(at, (uint64_t)cpu, 6);
    at = put_number(stpcpy(at, " "), event->time, 20);
    output_commit(out, stpcpy(stpcpy(stpcpy(at, "  "), words[call_kind(event->code)]), " "));
    output_repeat(out, ' ', 2 * MIN(depth, INDENT_LIMIT));
    if (depth > INDENT_LIMIT)
        output_format(out, "[%zu] ", depth);
    output_text(out, catalog_name(&recording->catalog, stack->items[depth]));
    output_text(out, "\n");
}

struct listing {
    struct recording *recording;
    function_stack *stacks; // by task
    struct output *out;
};

static void print_batch(void *context, struct call_batch batch)
{
    const struct listing *listing = context;
    for (size_t i = 0; i < batch.count; i++)
        print_record(listing->recording, batch, &batch.events[i], &listing->stacks[batch.task], listing->out);
}

struct error *account_print_records(const struct account *account, struct output *out)
{
    struct recording *recording = account->query->recording;
    SCOPED(memory) function_stack *stacks = NEW_ARRAY(function_stack, recording->tasks.count);
    output_format(out, "%9s %5s %20s  %-5s %s\n", "thread", "cpu", "time", "kind", "function");
    struct error *error =
        merge_by_time_until(account->query, print_batch, &(struct listing){recording, stacks, out}, &out->failure);
    output_text(out, "\n");
    for (size_t i = 0; i < recording->tasks.count; i++)
        vector_fini(&stacks[i]);
    return error;
}

// ---- The first and last of each thread or CPU ----

struct span {
    uint32_t id;
    uint64_t first, last;
};

struct spans {
    const struct recording *recording;
    bool by_cpu;
    VECTOR(struct span) list;
    struct map places; // by id, plus one
};

static void widen(struct spans *spans, uint32_t id, uint64_t time)
{
    uint64_t *place = map_put(&spans->places, id);
    if (!*place) {
        vector_push(&spans->list, (struct span){id, time, time});
        *place = spans->list.count;
    }
    struct span *span = &spans->list.items[*place - 1];
    span->first = MIN(span->first, time);
    span->last = MAX(span->last, time);
}

static void see_batch(void *context, struct call_batch batch)
{
    struct spans *spans = context;
    if (!spans->by_cpu) {
        uint32_t tid = (uint32_t)spans->recording->tasks.items[batch.task].tid;
        widen(spans, tid, batch.events[0].time);
        widen(spans, tid, batch.events[batch.count - 1].time);
        return;
    }
    for (const struct call_event *event = batch.events; event < batch.events + batch.count; event++) {
        int cpu = cpu_of(event, batch.notes);
        if (cpu != NO_CPU)
            widen(spans, (uint32_t)cpu, event->time);
    }
}

static int compare_spans(const void *left, const void *right)
{
    return COMPARE(((const struct span *)left)->id, ((const struct span *)right)->id);
}

static void print_spans(const struct account *account, const struct spans *spans)
{
    const struct table_column columns[] = {
        {spans->by_cpu ? "cpu" : "thread", 9}, {"first", 20}, {"last", 20}, {"duration", TIME_WIDTH}};
    SCOPED(table) struct table table = account_table(account, columns, COUNT_OF(columns));
    if (account->format == TABLE_TEXT)
        output_format(account->out, "%s: %zu\n", spans->by_cpu ? "CPUs" : "Threads", spans->list.count);
    table_begin(&table, NULL);
    vector_each (span, &spans->list) {
        table_number(&table, span->id);
        table_number(&table, span->first);
        table_number(&table, span->last);
        account_print_time(account, (double)(span->last - span->first), &table);
    }
}

struct error *account_print_spans(const struct account *account, bool by_cpu)
{
    struct spans spans = {account->query->recording, by_cpu};
    struct error *error = query_by_task(account->query, see_batch, &spans);
    vector_sort(&spans.list, compare_spans);
    if (!error)
        print_spans(account, &spans);
    vector_fini(&spans.list);
    map_fini(&spans.places);
    return error;
}
