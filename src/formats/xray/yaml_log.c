// Logs in YAML. They are parsed once, into a spool.
#include "formats/xray/spool.h"
#include "formats/xray/yaml_input.h"
#include "model/values.h"

#include <ctype.h>

struct parse {
    struct xray_record record;
    struct xray_log *log;
    struct xray_spool *spool;
    uint32_t record_count;
    bool has_header;
    byte_vector values, notes; // of the record
};

static void parse_fini(struct parse *parse)
{
    vector_fini(&parse->values);
    vector_fini(&parse->notes);
}
SCOPE_FINISHES(parse)

static void add_note(struct parse *parse, enum note_tag tag)
{
    if (parse->values.count)
        parse->record.note =
            notes_add(&parse->notes, parse->record.note, tag, parse->values.items, parse->values.count);
    parse->values.count = 0;
}

static struct error *read_argument(struct yaml_input *input, void *context)
{
    struct parse *parse = context;
    uint64_t value = 0;
    TRY(yaml_input_number(input, "args", false, sizeof(value), &value));
    vector_append(&parse->values, &value, sizeof(value));
    return parse->values.count > ARGUMENT_LIMIT * sizeof(value) ? yaml_input_error(input, "more than 32 args") : NULL;
}

static struct error *read_arguments(struct yaml_input *input, void *context)
{
    TRY(yaml_input_list(input, "args", read_argument, context));
    add_note(context, NOTE_VALUES);
    return NULL;
}

// With the tag !bytes, each character stands for one byte of a payload, but the parser has made UTF-8 of them.
static struct error *read_data(struct yaml_input *input, void *context)
{
    struct parse *parse = context;
    struct cursor text;
    TRY(yaml_input_text(input, "data", &text));
    const char *tag = (const char *)input->event.data.scalar.tag;
    bool is_binary = tag && strcmp(tag, "!bytes") == 0;
    while (cursor_left(&text)) {
        uint8_t byte = cursor_u8(&text);
        if (is_binary && (byte == 0xc2 || byte == 0xc3))
            byte = (uint8_t)(byte << 6 | (cursor_u8(&text) & 0x3f));
        vector_push(&parse->values, byte);
    }
    add_note(parse, NOTE_PAYLOAD);
    return NULL;
}

static struct error *read_record(struct yaml_input *input, void *context)
{
    static const struct yaml_key keys[] = {
        {"type", YAML_UNSIGNED, YAML_MEMBER(struct parse, record.type), true},
        {"func-id", YAML_SIGNED, YAML_MEMBER(struct parse, record.function)},
        {"function", YAML_IGNORED},
        {"args", YAML_OTHER, .read = read_arguments},
        {"cpu", YAML_UNSIGNED, YAML_MEMBER(struct parse, record.cpu), true},
        {"thread", YAML_UNSIGNED, YAML_MEMBER(struct parse, record.tid)},
        {"process", YAML_UNSIGNED, YAML_MEMBER(struct parse, record.pid)},
        {"kind", YAML_WORD, YAML_MEMBER(struct parse, record.kind), true, xray_kind_names, XRAY_KIND_COUNT},
        {"tsc", YAML_UNSIGNED, YAML_MEMBER(struct parse, record.time), true},
        {"data", YAML_OTHER, .read = read_data},
        {0},
    };
    struct parse *parse = context;
    parse->record = (struct xray_record){.place = (uint64_t)yaml_input_line(input) << 32 | parse->record_count++};
    parse->notes.count = 0;
    TRY(yaml_input_map(input, "a record", keys, parse));
    return xray_spool_add(parse->spool, &parse->record, parse->notes.items);
}

static struct error *read_records(struct yaml_input *input, void *context)
{
    return yaml_input_list(input, "records", read_record, context);
}

static struct error *read_header(struct yaml_input *input, void *context)
{
    static const struct yaml_key keys[] = {
        {"version", YAML_UNSIGNED, YAML_MEMBER(struct xray_header, version), true},
        {"type", YAML_UNSIGNED, YAML_MEMBER(struct xray_header, type), true},
        {"constant-tsc", YAML_BOOLEAN, YAML_MEMBER(struct xray_header, has_constant_tsc), true},
        {"nonstop-tsc", YAML_BOOLEAN, YAML_MEMBER(struct xray_header, has_nonstop_tsc), true},
        {"cycle-frequency", YAML_UNSIGNED, YAML_MEMBER(struct xray_header, frequency), true},
        {0},
    };
    struct parse *parse = context;
    TRY(yaml_input_map(input, "the header", keys, &parse->log->header));
    parse->has_header = true;
    return NULL;
}

struct error *xray_yaml_survey(struct xray_log *log, uint64_t size)
{
    static const struct yaml_key keys[] = {
        {"header", YAML_OTHER, .is_required = true, .read = read_header},
        {"records", YAML_OTHER, .is_required = true, .read = read_records},
        {0},
    };
    SCOPED(xray_spool) struct xray_spool spool;
    TRY(xray_spool_init(&spool));
    SCOPED(parse) struct parse parse = {.log = log, .spool = &spool};
    SCOPED(yaml_input) struct yaml_input input;
    TRY(yaml_input_init(&input, log->recording->path, log->descriptor, size));
    SCOPED(error) struct error *error = yaml_input_map(&input, "an XRay log", keys, &parse);
    if (!error)
        TRY(yaml_input_end(&input));
    else if (parse.has_header && yaml_input_is_cut_off(&input))
        xray_log_warn_of_cut(log, size);
    else
        return MOVE(error);
    return xray_spool_finish(&spool, log);
}

// By its first word outside comments. Only ASCII is looked at, so that a byte-order mark or UTF-16 makes no difference.
bool xray_yaml_recognises(struct cursor head)
{
    char word[8] = "";
    size_t length = 0;
    bool in_comment = false, has_comment = false;
    while (cursor_left(&head) && length < sizeof(word) - 1) {
        uint8_t byte = cursor_u8(&head);
        if (!byte || byte >= 0x80)
            continue;
        if (length && !isalpha(byte))
            break;
        in_comment = byte != '\n' && byte != '\r' && (in_comment || byte == '#' || byte == '%');
        has_comment |= in_comment;
        if (!in_comment && isalpha(byte))
            word[length++] = (char)byte;
        else if (!in_comment && !isspace(byte) && !strchr("-{\"'", byte))
            return false;
    }
    return strcasecmp(word, "header") == 0 || strcasecmp(word, "records") == 0 || (has_comment && !cursor_left(&head));
}
