#include "views/page.h"

#include "model/histogram.h"
#include "model/summed.h"
#include "views/assets.h"
#include "views/page_data.h"
#include "views/words.h"

enum { DATA_LIMIT = 9000000, FIRST_BUDGET = 40000, THREAD_LIMIT = 64 };

static void page_fini(struct page *page)
{
    vector_fini(&page->views);
    map_fini(&page->histograms);
}
SCOPE_FINISHES(page)

static void print_document(const struct page *page, struct output *out)
{
    SCOPED(vector) byte_vector data = {0};
    for (size_t budget = FIRST_BUDGET; !data.count || data.count > DATA_LIMIT; budget /= 2) {
        data.count = 0;
        page_data_write(page, budget, &data);
    }
    output_format(out, "%s<style>\n%s</style>\n<script type=\"application/json\" id=\"data\">", asset_page_html,
                  asset_page_css);
    output_bytes(out, data.items, data.count);
    output_format(out, "</script>\n<script>\n%s%s%s</script>\n", asset_page_data_js, asset_page_flame_js,
                  asset_page_js);
}

void page_print_comparison(const struct comparison *comparison, struct output *out)
{
    SCOPED(page) struct page page = {.query = comparison->sides[SIDE_B].outline.query, .comparison = comparison};
    for (enum side side = 0; side < SIDE_COUNT; side++) {
        struct recording *recording = comparison->sides[side].outline.query->recording;
        char *label = memory_format("%c: %s", "AB"[side],
                                    *basename(recording->path) ? basename(recording->path) : recording->path);
        vector_push(&page.views,
                    (struct page_view){string_pool_take(&recording->labels, label), comparison->sides[side].outline});
    }
    print_document(&page, out);
}

// ---- One recording ----

static int compare_threads(const void *left, const void *right, void *totals)
{
    node_id a = *(const node_id *)left, b = *(const node_id *)right;
    int order = COMPARE(map_get(totals, b), map_get(totals, a));
    return order ? order : COMPARE(a, b);
}

static void add_threads(struct page *page, const struct call_tree *tree)
{
    struct recording *recording = page->query->recording;
    SCOPED(vector) node_vector tops = {0};
    SCOPED(map) struct map totals = {0};
    for (node_id top = TRIE_ROOT; (top = trie_next(&tree->trie, TRIE_ROOT, top, !top));) {
        vector_push(&tops, top);
        *map_put(&totals, top) = MAX(call_tree_callee_time(tree, top), 1);
    }
    page->thread_count = tops.count;
    if (tops.count < 2)
        return;
    vector_sort_with(&tops, compare_threads, &totals);
    for (size_t i = 0; i < MIN(tops.count, THREAD_LIMIT); i++) {
        const struct task *task = &recording->tasks.items[trie_node(&tree->trie, tops.items[i])->key];
        vector_push(&page->views, (struct page_view){task_label(recording, task), {tree, tops.items[i], page->query}});
    }
}

static void merge_threads(const struct call_tree *threads, struct call_tree *merged)
{
    SCOPED(memory) node_id *places = NEW_ARRAY(node_id, threads->trie.nodes.count);
    for (node_id node = 1; node < threads->trie.nodes.count; node++)
        if (trie_node(&threads->trie, node)->parent)
            places[node] = call_tree_add(merged, places[trie_node(&threads->trie, node)->parent], threads, node);
}

struct counting {
    struct map *histograms;
    const struct call_tree *tree;
    const uint8_t *view_of; // by node; zero if its thread has no view
    node_id position;       // in a summary
};

static void count_many(const struct counting *self, node_id node, uint64_t duration, uint64_t count)
{
    function_id function = trie_node(&self->tree->trie, node)->key;
    *map_put(self->histograms, page_histogram_key(0, function, bucket_of(duration))) += count;
    if (self->view_of[node])
        *map_put(self->histograms, page_histogram_key(self->view_of[node], function, bucket_of(duration))) += count;
}

static void count_call(void *counting, const struct tree_call *call)
{
    count_many(counting, call->node, call->duration, 1);
}

static void count_summed(void *context, struct call_batch batch)
{
    struct counting *self = context;
    for (const struct call_event *event = batch.events; event < batch.events + batch.count; event++) {
        if (trie_node(&self->tree->trie, self->position)->depth < 2)
            self->position = trie_find(&self->tree->trie, TRIE_ROOT, batch.task);
        if (call_is_entry(event->code)) {
            self->position =
                trie_find(&self->tree->trie, self->position, call_tree_key(self->tree, call_function(event->code)));
            continue;
        }
        struct cursor buckets = {0};
        struct summed summed = summed_read(event, batch.notes, &buckets);
        for (struct summed_run run = {0}; summed_next(&summed, &buckets, &run) && run.at.series == SERIES_ENDED;)
            if (run.at.count)
                count_many(self, self->position, run.duration, run.at.count);
        self->position = trie_node(&self->tree->trie, self->position)->parent;
    }
}

static struct error *count_durations(struct page *page, struct call_tree *threads)
{
    SCOPED(memory) uint8_t *view_of = NEW_ARRAY(uint8_t, threads->trie.nodes.count);
    for (size_t view = 1; view < page->views.count; view++)
        outline_each (node, &page->views.items[view].outline)
            view_of[node] = (uint8_t)view;
    struct counting counting = {&page->histograms, threads, view_of};
    return page->query->recording->is_summary ? query_by_task(page->query, count_summed, &counting)
                                              : call_tree_visit(threads, page->query, count_call, &counting);
}

struct error *page_print(struct query *query, struct output *out)
{
    SCOPED(page) struct page page = {.query = query};
    SCOPED(call_tree) struct call_tree threads = {0};
    SCOPED(call_tree) struct call_tree merged = {0};
    TRY(call_tree_init(&threads, query, &(struct call_tree_options){.by_task = true, .merges_names = true}));
    vector_push(&page.views,
                (struct page_view){"All threads", {&threads, trie_node(&threads.trie, TRIE_ROOT)->first_child, query}});
    add_threads(&page, &threads);
    if (page.thread_count > 1) {
        call_tree_init_empty(&merged);
        merge_threads(&threads, &merged);
        page.views.items->outline = (struct outline){&merged, TRIE_ROOT, query};
    }
    if (!query->recording->samples)
        TRY(count_durations(&page, &threads));
    print_document(&page, out);
    return NULL;
}
