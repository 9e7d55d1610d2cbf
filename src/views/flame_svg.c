#include "views/flame_svg.h"

#include "views/assets.h"
#include "views/diff/change.h"
#include "views/export/export.h"
#include "views/words.h"

#include <inttypes.h>
#include <math.h>
#include <xxhash.h>

enum { WIDTH = 1200, ROW_HEIGHT = 18, HEADING_HEIGHT = 44, FOOT_HEIGHT = 28, NARROW = 24 };
// Each frame is four elements, which a browser must lay out at every zoom.
enum { FRAME_LIMIT = 10000, LEVEL_LIMIT = 512, NAME_LIMIT = 1024 };

struct panel {
    struct explorer explorer;
    struct excerpt excerpt;
    uint32_t height;
    const struct comparison *comparison; // NULL for a plain graph
    enum side side;
    uint64_t *others; // by item of the excerpt
};

static void panel_init(struct panel *panel, const struct outline *outline)
{
    *panel = (struct panel){0};
    explorer_init_top_down(&panel->explorer, outline);
    excerpt_init(&panel->excerpt, &panel->explorer, (struct excerpt_limits){FRAME_LIMIT, LEVEL_LIMIT, 1});
    vector_each (item, &panel->excerpt.items)
        panel->height = MAX(panel->height, HEADING_HEIGHT + (item->depth + 1) * ROW_HEIGHT);
}

static void panel_fini(struct panel *panel)
{
    explorer_fini(&panel->explorer);
    excerpt_fini(&panel->excerpt);
    free(panel->others);
}
SCOPE_FINISHES(panel)

static enum unit unit_of(const struct panel *panel)
{
    return (panel->comparison ? &panel->comparison->sides[SIDE_B].outline : &panel->explorer.outline)->query->unit;
}

static uint32_t color_of_name(const char *name)
{
    uint64_t hash = XXH3_64bits(name, strlen(name));
    return (uint32_t)((238 + hash % 18) << 16 | (130 + (hash >> 16) % 85) << 8 | (70 + (hash >> 32) % 40));
}

// Red for more, and blue for less.
static uint32_t color_of_change(uint64_t before, uint64_t after)
{
    double part = before == after ? 0 : sqrt((double)change_size(before, after) / (double)MAX(before, after));
    uint32_t weak = (uint32_t)(232 - 130 * part), strong = (uint32_t)(232 + 18 * part);
    return after > before ? strong << 16 | weak << 8 | weak : weak << 16 | (weak + (232 - weak) / 3) << 8 | strong;
}

// Returns the frame's colour.
static uint32_t print_tooltip(const struct panel *panel, size_t index, const char *name, struct output *out)
{
    const struct excerpt_item *item = &panel->excerpt.items.items[index];
    struct weights weights = panel->explorer.branches.items[item->branch].weights;
    output_markup(out, name);
    if (!panel->comparison) {
        output_format(out, " (%s, %s", amount_text(weights.total, unit_of(panel)).text,
                      percent_text(weights.total, panel->explorer.branches.items->weights.total).text);
        if (item->depth)
            output_format(out, "; %s: %" PRIu64, query_counts(panel->explorer.outline.query), weights.count);
        output_text(out, ")");
        return color_of_name(name);
    }
    uint64_t totals[SIDE_COUNT];
    totals[panel->side] = comparison_scale(panel->comparison, panel->side, weights).total;
    totals[!panel->side] = panel->others[index];
    output_format(out, " (%s to %s, %s)", amount_text(totals[SIDE_A], unit_of(panel)).text,
                  amount_text(totals[SIDE_B], unit_of(panel)).text,
                  change_percent(totals[SIDE_A], totals[SIDE_B]).text);
    return color_of_change(totals[SIDE_A], totals[SIDE_B]);
}

static void print_frame(const struct panel *panel, size_t index, uint64_t start, struct output *out)
{
    const struct excerpt_item *item = &panel->excerpt.items.items[index];
    const struct branch *branch = &panel->explorer.branches.items[item->branch];
    const char *whole = item->depth ? catalog_name(outline_catalog(&panel->explorer.outline), branch->function) : "all";
    SCOPED(memory) char *name = memory_require(strndup(whole, (size_t)text_clip(whole, NAME_LIMIT)));
    double scale = 100 / (double)MAX(panel->explorer.branches.items->weights.total, 1);
    double width = (double)branch->weights.total * scale;
    output_format(out,
                  "<svg class=\"frame%s\" x=\"%.4f%%\" y=\"%u\" width=\"%.4f%%\" height=\"%d\" data-start=\"%" PRIu64
                  "\" data-weight=\"%" PRIu64 "\"><title>",
                  width * (double)WIDTH < (double)NARROW * 100 ? " narrow" : "", (double)start * scale,
                  panel->height - (item->depth + 1) * ROW_HEIGHT, width, ROW_HEIGHT - 1, start, branch->weights.total);
    uint32_t color = print_tooltip(panel, index, name, out);
    output_format(out, "</title><rect width=\"100%%\" height=\"100%%\" fill=\"#%06x\"/><text x=\"4\" y=\"13\">", color);
    output_markup(out, name);
    output_text(out, "</text></svg>\n");
}

static void print_heading(const struct panel *panel, struct output *out)
{
    const struct query *query = panel->explorer.outline.query;
    uint64_t total = panel->explorer.branches.items->weights.total;
    output_format(out, "<text class=\"heading\" y=\"22\">%s", !panel->comparison ? "" : panel->side ? "B: " : "A: ");
    output_markup(out, recording_title(query->recording));
    output_text(out, "</text>\n<text class=\"remark\" y=\"38\">");
    output_markup(out, query_measure(query));
    output_format(out, ": %s.", amount_text(total, query->unit).text);
    if (panel->comparison)
        output_format(out, " Red paths have a larger %s in B, and blue ones a smaller.",
                      panel->comparison->is_of_shares ? "share" : "weight");
    if (panel->excerpt.left_out)
        output_format(out, " Paths of up to %s each, %s in all, are merged into their callers.",
                      amount_text(panel->excerpt.heaviest, query->unit).text,
                      amount_text(panel->excerpt.left_out, query->unit).text);
    output_text(out, "</text>\n");
}

static void print_panel(const struct panel *panel, uint32_t top, struct output *out)
{
    uint64_t starts[LEVEL_LIMIT + 2] = {0}; // of the next frame of each level
    output_format(out, "<svg class=\"panel\" x=\"1%%\" y=\"%u\" width=\"98%%\" height=\"%u\">\n", top, panel->height);
    print_heading(panel, out);
    vector_each (item, &panel->excerpt.items) {
        print_frame(panel, (size_t)(item - panel->excerpt.items.items), starts[item->depth], out);
        starts[item->depth + 1] = starts[item->depth];
        starts[item->depth] += panel->explorer.branches.items[item->branch].weights.total;
    }
    output_text(out, "</svg>\n");
}

static void print_panels(const struct panel *const *panels, size_t count, struct output *out)
{
    uint32_t height = FOOT_HEIGHT, top = 0;
    for (size_t i = 0; i < count; i++)
        height += panels[i]->height;
    output_format(out,
                  "<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n<svg xmlns=\"http://www.w3.org/2000/svg\" width=\"%d\" "
                  "height=\"%u\" viewBox=\"0 0 %d %u\">\n<style>\n%s</style>\n"
                  "<rect width=\"100%%\" height=\"100%%\" fill=\"#fff\"/>\n",
                  WIDTH, height, WIDTH, height, asset_flame_svg_css);
    for (size_t i = 0; i < count; top += panels[i++]->height)
        print_panel(panels[i], top, out);
    output_format(out, "<text id=\"status\" x=\"1%%\" y=\"%u\"/>\n<script><![CDATA[\n%s]]></script>\n</svg>\n",
                  height - 9, asset_flame_svg_js);
}

static void compare_panel(struct panel *panel, const struct comparison *comparison, enum side side)
{
    panel_init(panel, &comparison->sides[side].outline);
    panel->comparison = comparison;
    panel->side = side;
    panel->others = comparison_match_excerpt(comparison, side, &panel->explorer, &panel->excerpt);
}

void flame_svg_print_comparison(const struct comparison *comparison, struct output *out)
{
    SCOPED(panel) struct panel a;
    SCOPED(panel) struct panel b;
    compare_panel(&a, comparison, SIDE_A);
    compare_panel(&b, comparison, SIDE_B);
    print_panels((const struct panel *[]){&b, &a}, SIDE_COUNT, out);
}

struct error *export_svg(const struct export_job *job)
{
    SCOPED(call_tree) struct call_tree tree = {0};
    struct outline outline;
    TRY(outline_of_query(job->query, &tree, &outline));
    SCOPED(panel) struct panel panel;
    panel_init(&panel, &outline);
    print_panels((const struct panel *[]){&panel}, 1, job->out);
    return NULL;
}
