#include "model/path_statistics.h"

#include <math.h>
#include <xxhash.h>

uint32_t path_statistics_add(struct path_statistics *statistics, const node_vector *nodes, bool of_leaves)
{
    uint64_t *known = map_put(&statistics->known, XXH64(nodes->items, nodes->count * sizeof(node_id), of_leaves));
    if (*known)
        return (uint32_t)*known - 1;
    uint32_t series = (uint32_t)statistics->series.count;
    vector_push(&statistics->series, (struct path_series){0});
    *known = series + 1;
    vector_each (node, nodes) {
        size_t slot = 2UL * *node + of_leaves;
        vector_extend(&statistics->first_feeds, slot + 1);
        vector_push(&statistics->feeds, (struct path_feed){series, statistics->first_feeds.items[slot]});
        statistics->first_feeds.items[slot] = (uint32_t)statistics->feeds.count;
    }
    return series;
}

static void add_call(void *context, const struct tree_call *call)
{
    struct path_statistics *statistics = context;
    size_t slot = 2UL * call->node + call->is_leaf;
    for (uint32_t next = slot < statistics->first_feeds.count ? statistics->first_feeds.items[slot] : 0; next;) {
        const struct path_feed *feed = &statistics->feeds.items[next - 1];
        struct path_series *series = &statistics->series.items[feed->series];
        // Welford's way, which does not lose a small spread around a large mean.
        double distance = (double)call->duration - series->mean;
        series->mean += distance / (double)++series->count;
        series->squares += distance * ((double)call->duration - series->mean);
        series->self += call->self;
        quantiles_add(statistics->quantiles, feed->series, call->duration);
        next = feed->next;
    }
}

struct error *path_statistics_measure(struct path_statistics *statistics, struct call_tree *tree, struct query *query)
{
    statistics->quantiles = quantiles_create(0);
    do {
        vector_each (series, &statistics->series)
            *series = (struct path_series){0};
        TRY(call_tree_visit(tree, query, add_call, statistics));
    } while (quantiles_need_pass(statistics->quantiles));
    return NULL;
}

double path_series_deviation(const struct path_series *series)
{
    return series->count ? sqrt(series->squares / (double)series->count) : 0;
}

void path_statistics_fini(struct path_statistics *statistics)
{
    vector_fini(&statistics->series);
    vector_fini(&statistics->feeds);
    vector_fini(&statistics->first_feeds);
    map_fini(&statistics->known);
    quantiles_destroy(statistics->quantiles);
}
