// The parts of `account` that look at the calls behind a function's figures: --histogram and --slowest.
#include "model/call_tree.h"
#include "model/latency.h"
#include "model/ticks.h"
#include "views/account_parts.h"

#include <inttypes.h>

// ---- Histograms ----

enum { BAR_WIDTH = 50 };

// The row ends with a bar in text, and in CSV with the function.
static void print_bucket(const struct account *account, const char *name, const uint64_t *counts, size_t bucket,
                         uint64_t highest, struct table *table)
{
    bool is_text = account->format == TABLE_TEXT;
    char bar[BAR_WIDTH + 1] = {0};
    memset(bar, '#', (size_t)(((__uint128_t)counts[bucket] * BAR_WIDTH + highest - 1) / highest));
    for (size_t edge = bucket; edge <= bucket + 1; edge++)
        table_format_figure(table, is_text ? "%.3e" : "%e", bucket_start(edge) / (double)MAX(account->frequency, 1));
    table_number(table, counts[bucket]);
    table_text(table, is_text ? bar : name);
}

static void print_histogram(const struct account *account, const char *name, const uint64_t *counts,
                            struct table *table)
{
    uint64_t total = 0, highest = 1;
    size_t first = BUCKET_COUNT, last = 0;
    for (size_t bucket = 0; bucket < BUCKET_COUNT; bucket++) {
        total += counts[bucket];
        highest = MAX(highest, counts[bucket]);
        first = counts[bucket] ? MIN(first, bucket) : first;
        last = counts[bucket] ? bucket : last;
    }
    if (account->format == TABLE_TEXT) {
        output_format(account->out, "%sCalls of %s: %" PRIu64 "\n", table->row_count ? "\n" : "", name, total);
        table_begin(table, NULL);
    }
    for (size_t bucket = first; bucket <= last; bucket++)
        if (counts[bucket])
            print_bucket(account, name, counts, bucket, highest, table);
        else if (counts[bucket - 1] && account->format == TABLE_TEXT)
            output_format(account->out, "%22s %10d |\n", "...", 0);
}

struct error *account_print_histograms(const struct account *account)
{
    struct catalog *catalog = &account->query->recording->catalog;
    SCOPED(map) struct map counts = {0};
    TRY(latency_count_buckets(account->query, account->options->only_recursive, NULL, &counts));
    SCOPED(memory) bool *has_calls = NEW_ARRAY(bool, catalog->functions.count);
    map_each (entry, &counts)
        has_calls[histogram_place_of(entry->key).function] = true;
    static const struct table_column columns[] = {{"from", TIME_WIDTH, .gap = "["},
                                                  {"below", TIME_WIDTH, .gap = ", "},
                                                  {"count", 10, .gap = ") "},
                                                  {.name = "function", .gap = " |"}};
    SCOPED(table) struct table table = account_table(account, columns, COUNT_OF(columns));
    if (account->format == TABLE_CSV)
        table_begin(&table, NULL);
    for (function_id id = 0; id < catalog->functions.count; id++) {
        if (!has_calls[id] || !account->is_chosen[id])
            continue;
        uint64_t own[BUCKET_COUNT];
        histogram_read(&counts, 0, id, own);
        print_histogram(account, catalog_name(catalog, id), own, &table);
    }
    if (!table.row_count)
        return error_new("--histogram: no whole call of '%s' is in %s", account->options->histogram,
                         account->query->recording->path);
    return NULL;
}

// ---- The slowest calls ----

struct slowest {
    const struct call_tree *tree;
    const bool *is_chosen;
    size_t wanted;
    uint64_t least; // that may still be among them
    VECTOR(struct tree_call) calls;
};

static int compare_calls(const void *left, const void *right)
{
    const struct tree_call *a = left, *b = right;
    if (a->duration != b->duration)
        return COMPARE(b->duration, a->duration);
    return a->end != b->end ? COMPARE(a->end, b->end) : COMPARE(a->node, b->node);
}

static void keep_slowest(struct slowest *slowest)
{
    vector_sort(&slowest->calls, compare_calls);
    slowest->calls.count = MIN(slowest->calls.count, slowest->wanted);
}

static void consider(void *context, const struct tree_call *call)
{
    enum { SLACK = 1024 };
    struct slowest *slowest = context;
    if (call->duration < slowest->least ||
        (slowest->is_chosen && !slowest->is_chosen[trie_node(&slowest->tree->trie, call->node)->key]))
        return;
    vector_push(&slowest->calls, *call);
    if (slowest->calls.count >= 2 * slowest->wanted + SLACK) {
        keep_slowest(slowest);
        slowest->least = vector_last(&slowest->calls)->duration;
    }
}

// As `replay -r` takes it.
static char *range_of(const struct query *query, const struct tree_call *call)
{
    uint64_t times[] = {call->end - call->duration, call->end};
    char texts[2][AMOUNT_ROOM];
    for (size_t i = 0; i < 2; i++) {
        if (query_frequency(query))
            times[i] = ticks_to_nanoseconds(times[i], tick_length_at(query_frequency(query)));
        *put_timestamp(texts[i], times[i]) = '\0';
    }
    return memory_format("%s~%s", texts[0] + strspn(texts[0], " "), texts[1] + strspn(texts[1], " "));
}

static void print_call(const struct account *account, const struct trie *trie, const struct tree_call *call,
                       struct table *table)
{
    SCOPED(vector) node_vector path = {0};
    SCOPED(vector) VECTOR(char) names = {0};
    trie_path(trie, call->node, &path);
    for (size_t level = 1; level < path.count; level++) {
        const char *name = catalog_name(&account->query->recording->catalog, trie_node(trie, path.items[level])->key);
        vector_append(&names, " > ", level > 1 ? 3 : 0);
        vector_append(&names, name, strlen(name));
    }
    vector_push(&names, '\0');
    SCOPED(memory) char *range = range_of(account->query, call);
    account_print_time(account, (double)call->duration, table);
    table_number(table, trie_node(trie, path.items[0])->key);
    table_figure(table, range);
    table_text(table, names.items);
}

static void print_calls(const struct account *account, const struct slowest *slowest)
{
    static const struct table_column columns[] = {{"duration", TIME_WIDTH},
                                                  {"thread", 9},
                                                  {"range for replay -r, and path", 0, "range", "  "},
                                                  {.name = "path", .gap = "  "}};
    SCOPED(table) struct table table = account_table(account, columns, COUNT_OF(columns));
    if (account->format == TABLE_TEXT)
        output_format(account->out, "Slowest calls: %zu\n", slowest->calls.count);
    table_begin(&table, NULL);
    vector_each (call, &slowest->calls)
        print_call(account, &slowest->tree->trie, call, &table);
}

struct error *account_print_slowest(const struct account *account, size_t count)
{
    SCOPED(call_tree) struct call_tree tree;
    call_tree_init_empty(&tree);
    tree.options.by_tid = true;
    struct slowest slowest = {&tree, account->is_chosen, count};
    struct error *error = call_tree_visit(&tree, account->query, consider, &slowest);
    keep_slowest(&slowest);
    if (!error)
        print_calls(account, &slowest);
    vector_fini(&slowest.calls);
    return error;
}
