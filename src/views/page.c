#include "views/page.h"

#include "model/latency.h"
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

static struct error *count_durations(struct page *page, const struct call_tree *threads)
{
    SCOPED(memory) uint8_t *view_of = NEW_ARRAY(uint8_t, page->query->recording->tasks.count);
    for (size_t view = 1; view < page->views.count; view++)
        view_of[trie_node(&threads->trie, page->views.items[view].outline.top)->key] = (uint8_t)view;
    SCOPED(map) struct map counts = {0};
    TRY(latency_count_buckets(page->query, false, view_of, &counts));
    map_each (entry, &counts) {
        struct histogram_place place = histogram_place_of(entry->key);
        function_id function = call_tree_key(threads, place.function);
        *map_put(&page->histograms, histogram_key(0, function, place.bucket)) += entry->value;
        if (place.group)
            *map_put(&page->histograms, histogram_key(place.group, function, place.bucket)) += entry->value;
    }
    return NULL;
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
