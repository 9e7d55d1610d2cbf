#include "pgo/unsymbolized.h"

#include "base/line_reader.h"
#include "formats/profile/text.h"

#include <inttypes.h>
#include <stdio.h>

// ---- Reading ----

struct reader {
    struct pgo_subject *subject;
    uint64_t base;
    struct counters *counters;
    struct line_reader *lines;
};

static char *next_line(struct reader *reader)
{
    char *line = NULL;
    while ((line = line_reader_next(reader->lines)) && !*(line = skip_blanks(line)))
        ;
    return line;
}

static bool parse_key(struct reader *reader, char *text, uint32_t *out)
{
    struct pgo_subject *subject = reader->subject;
    if (subject->has_probes) {
        uint64_t address = 0;
        bool is_valid = scan_word(&text, "0x") && scan_hexadecimal(&text, &address) && !*text;
        *out = image_spot(&subject->image, address + reader->base);
        return is_valid;
    }
    profile_place place = 0;
    if (!profile_text_cut_place(text, &place))
        return false;
    *out = frame_table_add(&subject->frames, interner_add(subject->names, text), place);
    return true;
}

static struct error *read_context(struct reader *reader, char *line, node_id *out)
{
    char *frames = profile_text_context_frames(line);
    *out = TRIE_ROOT;
    for (char *frame; frames && (frame = profile_text_next_frame(&frames));) {
        uint32_t key = 0;
        if (!parse_key(reader, frame, &key))
            return line_error(reader->lines, "a frame should be %s",
                              reader->subject->has_probes ? "the address of a call, as the binary has probes"
                                                          : "NAME:LINE[.DISCRIMINATOR]");
        *out = trie_child(&reader->counters->contexts, *out, key);
        if (trie_node(&reader->counters->contexts, *out)->depth > PROFILE_DEPTH_LIMIT)
            return line_error(reader->lines, "the context has more than %d frames", PROFILE_DEPTH_LIMIT);
    }
    return frames ? NULL : line_error(reader->lines, "the context lacks its closing bracket");
}

static struct error *read_spans(struct reader *reader, char *line, const char *separator, node_id context,
                                struct map *counts)
{
    uint64_t left = 0;
    if (!line || !scan_decimal(&line, &left) || *line)
        return line_error(reader->lines, "the number of %s should stand here",
                          counts == &reader->counters->ranges ? "ranges" : "branches");
    for (uint64_t from, to, count; left; left--) {
        line = next_line(reader);
        if (!line || !scan_hexadecimal(&line, &from) || !scan_word(&line, separator) || !scan_hexadecimal(&line, &to) ||
            !scan_word(&line, ":") || !scan_decimal(&line, &count) || *line)
            return line_error(reader->lines, "FROM%sTO:COUNT should stand here", separator);
        const struct image *image = &reader->subject->image;
        span_id span = counters_span(reader->counters, image_clamp(image, from + reader->base),
                                     image_clamp(image, to + reader->base));
        if (count)
            counter_add(counts, context, span, count);
    }
    return NULL;
}

static struct error *read_groups(struct reader *reader)
{
    struct counters *counters = reader->counters;
    for (char *line; (line = next_line(reader));) {
        node_id context = TRIE_ROOT;
        if ((counters->ranges.count || counters->branches.count) && counters->has_contexts != (*line == '['))
            return line_error(reader->lines, "counts with and without contexts cannot be mixed");
        if (*line == '[') {
            counters->has_contexts = true;
            TRY(read_context(reader, line, &context));
            line = next_line(reader);
        }
        TRY(read_spans(reader, line, "-", context, &counters->ranges));
        TRY(read_spans(reader, next_line(reader), "->", context, &counters->branches));
    }
    return NULL;
}

struct error *unsymbolized_read(const char *path, struct pgo_subject *subject, uint64_t base, struct counters *counters)
{
    SCOPED(line_reader) struct line_reader *lines = NULL;
    TRY(line_reader_create(path, &lines));
    SCOPED(error) struct error *error = read_groups(&(struct reader){subject, base, counters, lines});
    TRY(line_reader_finish(lines));
    return MOVE(error);
}

// ---- Writing ----

struct named_context {
    const char *name;
    node_id id;
};

static int compare_names(const void *left, const void *right)
{
    return strcmp(((const struct named_context *)left)->name, ((const struct named_context *)right)->name);
}

static int compare_spans(const void *left, const void *right)
{
    const struct span *first = left, *second = right;
    return first->from != second->from ? COMPARE(first->from, second->from) : COMPARE(first->to, second->to);
}

static char *context_name(const struct pgo_subject *subject, uint64_t base, const id_vector *keys)
{
    char *text = NULL;
    size_t size = 0;
    FILE *out = memory_require(open_memstream(&text, &size));
    vector_each (key, keys) {
        fputs(key == keys->items ? "" : " @ ", out);
        if (subject->has_probes) {
            fprintf(out, "0x%" PRIx64, image_address(&subject->image, *key) - base);
            continue;
        }
        struct frame frame = subject_frame(subject, *key);
        char place[PLACE_TEXT_SIZE] = "";
        *profile_text_place(place, frame.place) = '\0';
        fputs(subject->names->strings.items[frame.name], out);
        if (key != vector_last(keys))
            fprintf(out, ":%s", place);
    }
    fclose(out);
    return memory_require(text);
}

static void write_spans(const struct image *image, uint64_t base, const struct count_groups *groups, node_id context,
                        const char *indent, const char *separator, struct output *out)
{
    size_t size = groups_size(groups, context);
    qsort(groups_begin(groups, context), size, sizeof(struct span_count), compare_spans);
    output_format(out, "%s%zu\n", indent, size);
    groups_each (item, groups, context)
        output_format(out, "%s%" PRIx64 "%s%" PRIx64 ":%" PRIu64 "\n", indent,
                      image_address(image, item->span.from) - base, separator,
                      image_address(image, item->span.to) - base, item->count);
}

void unsymbolized_write(const struct pgo_subject *subject, uint64_t base, struct counters *counters, struct output *out)
{
    SCOPED(count_groups) struct count_groups ranges = counters_group(counters, &counters->contexts, &counters->ranges);
    SCOPED(count_groups)
    struct count_groups branches = counters_group(counters, &counters->contexts, &counters->branches);
    SCOPED(vector) VECTOR(struct named_context) contexts = {0};
    SCOPED(vector) id_vector keys = {0};
    struct string_pool names = {0};
    for (node_id id = 0; id < counters->contexts.nodes.count; id++)
        if (groups_size(&ranges, id) || groups_size(&branches, id) || !counters->has_contexts) {
            counters_keys(counters, id, &keys);
            vector_push(&contexts,
                        (struct named_context){string_pool_take(&names, context_name(subject, base, &keys)), id});
        }
    vector_sort(&contexts, compare_names);
    const char *indent = counters->has_contexts ? "  " : "";
    vector_each (context, &contexts) {
        if (counters->has_contexts)
            output_format(out, "[%s]\n", context->name);
        write_spans(&subject->image, base, &ranges, context->id, indent, "-", out);
        write_spans(&subject->image, base, &branches, context->id, indent, "->", out);
    }
    string_pool_fini(&names);
}
