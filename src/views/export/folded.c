#include "model/outline.h"
#include "views/export/export.h"
#include "views/folded_path.h"
#include "views/style.h"

struct error *export_folded(const struct export_job *job)
{
    if (job->sample_time && job->query->unit != UNIT_NANOSECONDS)
        return error_new("--sample-time: the weights of %s are not times", job->query->recording->path);
    SCOPED(call_tree) struct call_tree tree = {0};
    SCOPED(folded_path) struct folded_path path = {0};
    struct outline outline;
    TRY(outline_of_query(job->query, &tree, &outline));
    // What a line loses to rounding goes to the next, so that each caller is right to within one count.
    uint64_t unit = MAX(job->sample_time, 1), rest = unit / 2;
    outline_each (id, &outline) {
        const struct trie_node *node = trie_node(&tree.trie, id);
        folded_path_set(&path, node->depth - 1, catalog_name(outline_catalog(&outline), node->key));
        rest += call_tree_self_time(&tree, id);
        if (rest < unit || job->out->failure)
            continue;
        output_bytes(job->out, path.text.items, path.text.count - 1);
        char *at = stpcpy(output_reserve(job->out, AMOUNT_ROOM), " ");
        output_commit(job->out, stpcpy(put_number(at, rest / unit, 0), "\n"));
        rest %= unit;
    }
    return NULL;
}
