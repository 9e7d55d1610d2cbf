// The call tree as a Mermaid flowchart.
#include "model/excerpt.h"
#include "views/export/export.h"
#include "views/words.h"

#include <ctype.h>
#include <inttypes.h>

// Mermaid refuses more than 500 edges or 50,000 characters, unless its host has raised the limits.
enum { NODE_LIMIT = 200, LABEL_ROOM = 150 };

// All punctuation is written by its number, since a label may hold Markdown, HTML and formulas.
static void print_label(struct output *out, const char *name)
{
    size_t used = 0;
    for (; *name && (used < LABEL_ROOM || (*name & 0xc0) == 0x80); name++) {
        bool is_plain = !ispunct((uint8_t)*name) || (*name == '_' && used && isalnum((uint8_t)name[-1]));
        if (is_plain)
            output_bytes(out, name, 1);
        else
            output_format(out, "#%d;", *name);
        used += is_plain ? 1 : strlen("#000;");
    }
    output_text(out, *name ? "..." : "");
}

struct error *export_mermaid(const struct export_job *job)
{
    SCOPED(call_tree) struct call_tree tree = {0};
    SCOPED(explorer) struct explorer explorer = {0};
    SCOPED(excerpt) struct excerpt excerpt = {0};
    struct outline outline;
    TRY(outline_of_query(job->query, &tree, &outline));
    explorer_init_top_down(&explorer, &outline);
    excerpt_init(&excerpt, &explorer, (struct excerpt_limits){NODE_LIMIT, NODE_LIMIT});
    size_t callers[NODE_LIMIT + 1] = {0}; // by depth
    output_text(job->out, "flowchart LR\n");
    vector_each (item, &excerpt.items) {
        const struct branch *branch = &explorer.branches.items[item->branch];
        callers[item->depth] = (size_t)(item - excerpt.items.items);
        output_text(job->out, "  ");
        if (item->depth)
            output_format(job->out, "n%zu -->|%" PRIu64 "| ", callers[item->depth - 1], branch->weights.count);
        output_format(job->out, "n%zu[\"", callers[item->depth]);
        print_label(job->out, item->depth ? catalog_name(outline_catalog(&outline), branch->function)
                                          : recording_title(job->query->recording));
        output_format(job->out, "<br>%s\"]\n", amount_text(branch->weights.total, job->query->unit).text);
    }
    if (excerpt.is_partial)
        notices_say(job->notices, "Mermaid draws only small charts, so this has the heaviest %d of %zu paths",
                    NODE_LIMIT, tree.trie.nodes.count - 1);
    return NULL;
}
