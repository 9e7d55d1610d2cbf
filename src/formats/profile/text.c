#include "formats/profile/text.h"

#include "base/decimal.h"
#include "base/line_reader.h"
#include "formats/profile/order.h"

// ---- Writing ----

enum { NUMBER_SIZE = 20 };

char *profile_text_place(char *out, profile_place place)
{
    out = put_number(out, place_offset(place), 0);
    if (!place_discriminator(place))
        return out;
    *out = '.';
    return put_number(out + 1, place_discriminator(place), 0);
}

static void write_number(struct output *out, char before, uint64_t number)
{
    char *at = output_reserve(out, NUMBER_SIZE + 1);
    *at = before;
    output_commit(out, put_number(at + 1, number, 0));
}

// Starts a line, and ends the one before.
static char *start_line(struct output *out, size_t depth)
{
    char *at = output_reserve(out, depth + 1 + PLACE_TEXT_SIZE + 1);
    *at = '\n';
    return (char *)memset(at + 1, ' ', depth) + depth;
}

static void start_place(struct output *out, size_t depth, profile_place place)
{
    char *at = profile_text_place(start_line(out, depth), place);
    *at = ':';
    output_commit(out, at + 1);
}

static void write_name(const struct profile_order *order, name_id name, uint64_t count, struct output *out)
{
    output_text(out, " ");
    output_text(out, profile_name(order->profile, name));
    write_number(out, ':', count);
}

static void write_note(struct output *out, size_t depth, const char *name, uint64_t value)
{
    output_commit(out, start_line(out, depth));
    output_text(out, name);
    write_number(out, ' ', value);
}

static void write_body(const struct profile_order *order, const struct profile_node *node, size_t depth,
                       struct output *out)
{
    SCOPED(vector) link_vector links = {0};
    profile_order_targets(order, &node->body, &links);
    size_t next = 0;
    vector_each (place, &node->body.counts) {
        start_place(out, depth, place->place);
        write_number(out, ' ', place->count);
        for (; next < links.count && links.items[next].place == place->place; next++)
            write_name(order, links.items[next].name, links.items[next].count, out);
    }
    links.count = 0;
    profile_order_inlined(order, node, &links);
    vector_each (link, &links) {
        start_place(out, depth, link->place);
        write_name(order, link->name, link->node->body.total, out);
        write_body(order, link->node, depth + 1, out);
    }
    if (order->profile->has_probes)
        write_note(out, depth, "!CFGChecksum:", node->body.checksum);
    if (node->body.attributes)
        write_note(out, depth, "!Attributes:", node->body.attributes);
}

static void write_context(const struct profile *profile, const struct profile_node *node, struct output *out)
{
    if (node->parent != profile->root) {
        write_context(profile, node->parent, out);
        output_text(out, ":");
        output_commit(out, profile_text_place(output_reserve(out, PLACE_TEXT_SIZE), node->site));
        output_text(out, " @ ");
    }
    output_text(out, profile_name(profile, node->name));
}

void profile_write_text(const struct profile *profile, struct output *out)
{
    SCOPED(profile_order) struct profile_order order;
    profile_order_init(&order, profile);
    vector_each (node, &order.largest) {
        output_text(out, profile->has_contexts ? "[" : "");
        write_context(profile, *node, out);
        output_text(out, profile->has_contexts ? "]" : "");
        write_number(out, ':', (*node)->body.total);
        write_number(out, ':', (*node)->body.head);
        write_body(&order, *node, 1, out);
        output_text(out, "\n");
    }
}

// ---- Reading ----

static bool scan_place(char **text, profile_place *out)
{
    uint64_t offset = 0, discriminator = 0;
    if (!scan_decimal(text, &offset) || (scan_word(text, ".") && !scan_decimal(text, &discriminator)))
        return false;
    *out = place_at((uint32_t)offset, (uint32_t)discriminator);
    return offset <= UINT32_MAX && discriminator <= UINT32_MAX;
}

char *profile_text_context_frames(char *text)
{
    size_t length = strlen(text);
    if (text[0] != '[' || text[length - 1] != ']')
        return NULL;
    text[length - 1] = '\0';
    return text + 1;
}

char *profile_text_next_frame(char **frames)
{
    char *frame = *frames, *end = strstr(frame, " @ ");
    *frames = end ? end + strlen(" @ ") : frame + strlen(frame);
    if (end)
        *end = '\0';
    return *frame ? frame : NULL;
}

bool profile_text_cut_place(char *frame, profile_place *out)
{
    char *colon = strrchr(frame, ':');
    *out = 0;
    if (!colon)
        return true;
    *colon++ = '\0';
    return scan_place(&colon, out) && !*colon;
}

// Cuts TEXT:COUNT down to the text.
static bool cut_count(char *text, uint64_t *out)
{
    char *colon = strrchr(text, ':');
    if (!colon || colon == text)
        return false;
    *colon++ = '\0';
    return scan_decimal(&colon, out) && !*colon;
}

struct reader {
    struct profile *profile;
    struct line_reader *lines;
    profile_node_vector open; // by indent, less one
};

static void open_node(struct reader *reader, struct profile_node *node, uint64_t total)
{
    node->body.exists = true;
    count_add(&node->body.total, total);
    vector_push(&reader->open, node);
}

static struct error *read_heading(struct reader *reader, char *line)
{
    struct profile *profile = reader->profile;
    uint64_t head = 0, total = 0;
    if (!cut_count(line, &head) || !cut_count(line, &total))
        return line_error(reader->lines, "NAME:TOTAL:HEAD should stand here");
    char *frames = profile_text_context_frames(line);
    if (profile->root->children.count && profile->has_contexts != (frames != NULL))
        return line_error(reader->lines, "profiles with and without contexts cannot be mixed");
    profile->has_contexts = frames;
    struct profile_node *node =
        frames ? profile->root : profile_child(profile, profile->root, 0, interner_add(&profile->names, line));
    profile_place site = 0, next_site = 0;
    size_t depth = 0;
    for (char *frame; frames && (frame = profile_text_next_frame(&frames)); site = next_site) {
        if (!profile_text_cut_place(frame, &next_site))
            return line_error(reader->lines, "a frame should be NAME:LINE[.DISCRIMINATOR]");
        if (++depth > PROFILE_DEPTH_LIMIT)
            return line_error(reader->lines, "the context has more than %d frames", PROFILE_DEPTH_LIMIT);
        node = profile_child(profile, node, site, interner_add(&profile->names, frame));
    }
    if (node == profile->root)
        return line_error(reader->lines, "the context is empty");
    count_add(&node->body.head, head);
    open_node(reader, node, total);
    return NULL;
}

static bool read_note(struct profile *profile, struct profile_body *body, char *text)
{
    bool is_checksum = scan_word(&text, "!CFGChecksum:");
    uint64_t value = 0;
    if (!is_checksum && !scan_word(&text, "!Attributes:"))
        return false;
    text = skip_blanks(text);
    if (!scan_decimal(&text, &value) || *text)
        return false;
    if (is_checksum)
        body->checksum = value;
    else
        body->attributes |= (uint32_t)value;
    profile->has_probes |= is_checksum;
    profile->is_preinlined |= (body->attributes & ATTRIBUTE_SHOULD_INLINE) != 0;
    return true;
}

// COUNT[ TARGET:COUNT]...
static bool read_counts(struct profile *profile, struct profile_body *body, profile_place place, char *text)
{
    uint64_t count = 0;
    if (!scan_decimal(&text, &count))
        return false;
    count_add(body_count(body, place), count);
    for (char *rest = NULL, *target; (target = strtok_r(text, " \t", &rest)); text = NULL) {
        if (!cut_count(target, &count))
            return false;
        count_add(body_target(body, place, interner_add(&profile->names, target)), count);
    }
    return true;
}

static bool read_entry(struct reader *reader, struct profile_node *node, char *text)
{
    struct profile *profile = reader->profile;
    profile_place place = 0;
    uint64_t total = 0;
    if (*text == '!')
        return read_note(profile, &node->body, text);
    if (!scan_place(&text, &place) || !scan_word(&text, ":"))
        return false;
    text = skip_blanks(text);
    if (*text >= '0' && *text <= '9')
        return read_counts(profile, &node->body, place, text);
    if (profile->has_contexts || !cut_count(text, &total))
        return false;
    open_node(reader, profile_child(profile, node, place, interner_add(&profile->names, text)), total);
    return true;
}

static struct error *read_lines(struct reader *reader)
{
    for (char *line; (line = line_reader_next(reader->lines));) {
        char *text = skip_blanks(line);
        size_t indent = (size_t)(text - line);
        if (!*text || *text == '#')
            continue;
        if (indent > MIN(reader->open.count, PROFILE_DEPTH_LIMIT))
            return line_error(reader->lines, "indented too far: each level is one space, and there are at most %d",
                              PROFILE_DEPTH_LIMIT);
        reader->open.count = indent;
        if (!indent)
            TRY(read_heading(reader, text));
        else if (!read_entry(reader, *vector_last(&reader->open), text))
            return line_error(reader->lines, "'LINE[.DISCRIMINATOR]: COUNT [TARGET:COUNT]...' should stand here");
    }
    return line_reader_finish(reader->lines);
}

struct error *profile_read_text(const char *path, struct profile *profile)
{
    SCOPED(line_reader) struct line_reader *lines = NULL;
    TRY(line_reader_create(path, &lines));
    struct reader reader = {profile, lines};
    struct error *error = read_lines(&reader);
    vector_fini(&reader.open);
    return error;
}
