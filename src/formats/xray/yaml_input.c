#include "formats/xray/yaml_input.h"

#include "base/text.h"

#include <ctype.h>

static int read_more(void *context, unsigned char *buffer, size_t size, size_t *got)
{
    struct yaml_input *input = context;
    struct cursor in;
    if (input->offset == input->gap.offset)
        input->offset = input->gap.end;
    if ((input->read_error = file_window_at(&input->window, input->offset, 1, &in)))
        return 0;
    *got =
        MIN(MIN(size, cursor_left(&in)), input->offset < input->gap.offset ? input->gap.offset - input->offset : size);
    input->offset += *got;
    return cursor_read(&in, buffer, *got);
}

size_t yaml_input_line(const struct yaml_input *input)
{
    size_t line = input->parser.error ? input->parser.problem_mark.line : input->event.start_mark.line;
    return line + 1 + (line >= input->gap.first_line ? input->gap.line_count : 0);
}

static struct error *advance(struct yaml_input *input)
{
    const yaml_parser_t *parser = &input->parser;
    yaml_event_delete(&input->event);
    if (yaml_parser_parse(&input->parser, &input->event))
        return NULL;
    if (input->read_error)
        return MOVE(input->read_error);
    size_t skipped = parser->problem_offset >= input->gap.offset ? input->gap.end - input->gap.offset : 0;
    if (parser->error == YAML_READER_ERROR)
        return error_new("%s: byte %zu is not YAML text: %s", input->window.path, parser->problem_offset + skipped,
                         parser->problem);
    return yaml_input_error(input, "malformed YAML: %s", (const char *)memory_require((void *)parser->problem));
}

struct error *yaml_input_init(struct yaml_input *input, const char *path, int descriptor, uint64_t size,
                              struct yaml_gap gap)
{
    *input = (struct yaml_input){.window = {path, descriptor, size}, .gap = gap};
    memory_require(yaml_parser_initialize(&input->parser) ? input : NULL);
    yaml_parser_set_input(&input->parser, read_more, input);
    do
        TRY(advance(input));
    while (input->event.type == YAML_STREAM_START_EVENT || input->event.type == YAML_DOCUMENT_START_EVENT);
    return NULL;
}

void yaml_input_fini(struct yaml_input *input)
{
    yaml_event_delete(&input->event);
    yaml_parser_delete(&input->parser);
    file_window_fini(&input->window);
}

struct error *yaml_input_fault(const struct yaml_input *input, char *owned_text)
{
    SCOPED(memory) char *text = owned_text;
    return error_new("%s: line %zu: %s", input->window.path, yaml_input_line(input), text);
}

// NULL unless the current event is a scalar.
static const char *scalar_of(const struct yaml_input *input)
{
    return input->event.type == YAML_SCALAR_EVENT ? (const char *)input->event.data.scalar.value : NULL;
}

struct error *yaml_input_text(struct yaml_input *input, const char *what, struct cursor *out)
{
    if (!scalar_of(input))
        return yaml_input_error(input, "%s must be a single value", what);
    *out = cursor_over(scalar_of(input), input->event.data.scalar.length);
    return NULL;
}

struct error *yaml_input_list(struct yaml_input *input, const char *what, yaml_item_reader *read, void *context)
{
    static const char *const nulls[] = {"", "~", "null", "Null", "NULL"};
    if (scalar_of(input) && text_in(scalar_of(input), nulls, COUNT_OF(nulls)))
        return NULL;
    if (input->event.type != YAML_SEQUENCE_START_EVENT)
        return yaml_input_error(input, "%s must be a list", what);
    for (;;) {
        TRY(advance(input));
        if (input->event.type == YAML_SEQUENCE_END_EVENT)
            return NULL;
        TRY(read(input, context));
    }
}

struct error *yaml_input_number(struct yaml_input *input, const char *what, bool is_signed, size_t size, uint64_t *out)
{
    const char *text = scalar_of(input) ? scalar_of(input) : "";
    bool is_negative = is_signed && *text == '-';
    char *end = NULL;
    errno = 0;
    uint64_t magnitude = strtoull(text + is_negative, &end, 0);
    uint64_t most = (UINT64_MAX >> (64 - 8 * size + is_signed)) + is_negative;
    if (!isdigit((uint8_t)text[is_negative]) || *end || errno || magnitude > most)
        return yaml_input_error(input, "%s: '%s' is not a whole number that fits %zu bits", what, text, 8 * size);
    *out = is_negative ? -magnitude : magnitude;
    return NULL;
}

static struct error *read_word(struct yaml_input *input, const char *what, const char *const *words, size_t count,
                               uint64_t *out)
{
    SCOPED(error)
    struct error *error =
        text_to_row(what, scalar_of(input) ? scalar_of(input) : "", words, sizeof(*words), count, out);
    return error ? yaml_input_error(input, "%s", error_text(error)) : NULL;
}

static struct error *read_value(struct yaml_input *input, const struct yaml_key *key, void *out)
{
    static const char *const truths[] = {"false", "true", "no", "yes", "off", "on"};
    uint64_t value = 0;
    if (key->type == YAML_OTHER)
        return key->read(input, out);
    if (key->type == YAML_IGNORED)
        return yaml_input_text(input, key->name, &(struct cursor){0});
    if (key->type == YAML_WORD)
        TRY(read_word(input, key->name, key->words, key->word_count, &value));
    else if (key->type == YAML_BOOLEAN)
        TRY(read_word(input, key->name, truths, COUNT_OF(truths), &value));
    else
        TRY(yaml_input_number(input, key->name, key->type == YAML_SIGNED, key->size, &value));
    value = key->type == YAML_BOOLEAN ? value % 2 : value;
    memcpy((char *)out + key->offset, &value, key->size);
    return NULL;
}

// Keys mostly come in the order of their table, so the search starts after the previous one.
static const struct yaml_key *find_key(const struct yaml_key *keys, const struct yaml_key *likely, const char *name)
{
    for (; likely->name; likely++)
        if (strcmp(likely->name, name) == 0)
            return likely;
    for (; keys->name; keys++)
        if (strcasecmp(keys->name, name) == 0)
            return keys;
    return NULL;
}

struct error *yaml_input_map(struct yaml_input *input, const char *what, const struct yaml_key *keys, void *out)
{
    if (input->event.type != YAML_MAPPING_START_EVENT)
        return yaml_input_error(input, "%s must be a map of keys and values", what);
    uint32_t seen = 0;
    for (const struct yaml_key *key = keys;; key++) {
        TRY(advance(input));
        if (input->event.type == YAML_MAPPING_END_EVENT)
            break;
        const char *name = scalar_of(input) ? scalar_of(input) : "";
        if (!(key = find_key(keys, key, name)))
            return yaml_input_error(input, "'%s' is not a key of %s", name, what);
        if (seen & 1U << (key - keys))
            return yaml_input_error(input, "%s has '%s' twice", what, name);
        seen |= 1U << (key - keys);
        TRY(advance(input));
        TRY(read_value(input, key, out));
    }
    for (const struct yaml_key *key = keys; key->name; key++)
        if (key->is_required && !(seen & 1U << (key - keys)))
            return yaml_input_error(input, "%s lacks '%s'", what, key->name);
    return NULL;
}

struct error *yaml_input_end(struct yaml_input *input)
{
    TRY(advance(input));
    TRY(advance(input));
    if (input->event.type != YAML_STREAM_END_EVENT)
        return yaml_input_error(input, "a second YAML document begins here; give each as a file of its own");
    return NULL;
}

bool yaml_input_is_cut_off(struct yaml_input *input)
{
    size_t line_ends = 0;
    for (uint64_t offset = 0; offset < input->window.end;) {
        struct cursor in;
        SCOPED(error) struct error *error = file_window_at(&input->window, offset, 1, &in);
        if (error || (offset + cursor_left(&in) == input->window.end && strchr("\r\n}", in.end[-1])))
            return false;
        for (offset += cursor_left(&in); in.at < in.end; in.at++)
            line_ends += *in.at == '\n';
    }
    return yaml_input_line(input) > line_ends;
}
