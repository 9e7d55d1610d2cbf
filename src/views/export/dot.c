#include "views/export/dot.h"

#include "views/words.h"

#include <math.h>

void dot_print_text(struct output *out, const char *text, size_t length_limit, bool is_record)
{
    int length = text_clip(text, length_limit);
    for (const char *at = text; at < text + length; at++) {
        if (*at == '&' || *at == '<' || *at == '>') {
            output_markup(out, (char[]){*at, '\0'});
            continue;
        }
        output_text(out, strchr(is_record ? "\"\\{}|" : "\"\\", *at) ? "\\" : "");
        output_bytes(out, at, 1);
    }
    output_text(out, text[length] ? "..." : "");
}

struct hsv {
    double hue; // in sixths of the circle
    double saturation, value;
};

static struct hsv hsv_of(uint32_t color)
{
    double red = (color >> 16) / 255.0, green = (color >> 8 & 255) / 255.0, blue = (color & 255) / 255.0;
    double most = fmax(red, fmax(green, blue)), range = most - fmin(red, fmin(green, blue));
    if (range == 0)
        return (struct hsv){0, 0, most};
    double hue = most == red     ? (green - blue) / range
                 : most == green ? 2 + (blue - red) / range
                                 : 4 + (red - green) / range;
    return (struct hsv){fmod(hue + 6, 6), range / most, most};
}

static uint32_t channel_of(struct hsv color, int offset)
{
    double sector = fmod(offset + color.hue, 6), dimming = fmax(0, fmin(1, fmin(sector, 4 - sector)));
    return (uint32_t)lround(255 * color.value * (1 - color.saturation * dimming));
}

uint32_t dot_color(const uint32_t *stops, size_t count, double position)
{
    double scaled = fmin(fmax(position, 0), 1) * (double)(count - 1);
    size_t stop = MIN((size_t)scaled, count - 2);
    double part = scaled - (double)stop;
    struct hsv from = hsv_of(stops[stop]), to = hsv_of(stops[stop + 1]);
    struct hsv color = {6 + from.hue + part * remainder(to.hue - from.hue, 6),
                        from.saturation + part * (to.saturation - from.saturation),
                        from.value + part * (to.value - from.value)};
    return channel_of(color, 5) << 16 | channel_of(color, 3) << 8 | channel_of(color, 1);
}

static void print_value(struct output *out, const struct dot_figures *figures, enum statistic statistic)
{
    if (statistic)
        output_format(out, statistic == STATISTIC_COUNT ? "%.0f" : "%e", figures->values[statistic]);
}

static double largest_of(const struct dot_figures *figures, size_t count, enum statistic statistic)
{
    double largest = 0;
    for (size_t i = 0; i < count; i++)
        largest = fmax(largest, figures[i].values[statistic]);
    return largest;
}

static void end_item(struct output *out, const struct dot_figures *figures, enum statistic statistic, double largest)
{
    // ColorBrewer's OrRd, by Cynthia Brewer.
    static const uint32_t stops[] = {0xFFF7EC, 0xFEE8C8, 0xFDD49E, 0xFDBB84, 0xFC8D59,
                                     0xEF6548, 0xD7301F, 0xB30000, 0x7F0000};
    if (statistic)
        output_format(out, "\" color=\"#%06X",
                      dot_color(stops, COUNT_OF(stops), largest > 0 ? sqrt(figures->values[statistic] / largest) : 0));
    output_text(out, "\"];\n");
}

// XRay's ids, unless they would not tell the vertices apart.
static uint32_t *number_vertices(const struct dot_graph *self)
{
    const struct call_graph *graph = &self->graph;
    uint32_t *numbers = NEW_ARRAY(uint32_t, graph->vertices.count);
    SCOPED(map) struct map seen = {0};
    bool clashes = false;
    for (size_t i = 1; i < graph->vertices.count; i++) {
        numbers[i] = (uint32_t)catalog_number(outline_catalog(&self->outline), graph->vertices.items[i].function);
        clashes |= (*map_put(&seen, numbers[i]))++ || !numbers[i];
    }
    for (uint32_t i = 0; clashes && i < graph->vertices.count; i++)
        numbers[i] = i;
    return numbers;
}

struct error *export_dot(const struct export_job *job)
{
    struct dot_style style;
    SCOPED(dot_graph) struct dot_graph self = {0};
    TRY(dot_style_parse(job->dot, STATISTIC_COUNT, &style));
    struct catalog *catalog = &job->query->recording->catalog;
    bool has_numbers = catalog->functions.count && catalog->functions.items->has_number;
    TRY(dot_graph_init(&self, job->query, &style, !has_numbers));
    struct output *out = job->out;
    SCOPED(memory) uint32_t *numbers = number_vertices(&self);
    output_text(out, style.vertex_label ? "digraph xray {\nnode [shape=record];\n" : "digraph xray {\n");
    double largest = largest_of(self.edges, self.graph.edges.count, style.edge_color);
    vector_each (edge, &self.graph.edges) {
        const struct dot_figures *figures = &self.edges[edge - self.graph.edges.items];
        output_format(out, "F%u -> F%u [label=\"", numbers[edge->caller], numbers[edge->callee]);
        print_value(out, figures, style.edge_label);
        end_item(out, figures, style.edge_color, largest);
    }
    largest = largest_of(self.vertices, self.graph.vertices.count, style.vertex_color);
    for (size_t i = 1; i < self.graph.vertices.count; i++) {
        output_format(out, "F%u [label=\"%s", numbers[i], style.vertex_label ? "{" : "");
        dot_print_text(out, catalog_name(catalog, self.graph.vertices.items[i].function), style.name_length,
                       style.vertex_label);
        output_text(out, style.vertex_label ? "|" : "");
        print_value(out, &self.vertices[i], style.vertex_label);
        output_text(out, style.vertex_label ? "}" : "");
        end_item(out, &self.vertices[i], style.vertex_color, largest);
    }
    output_text(out, "}\n");
    return NULL;
}
