// Logs in YAML. They are parsed once, into a spool. Threads parse runs of whole records, each as a list of its own. One
// parser then takes what is left: the header, the last run, and all from the first run that was not such a list.
#include "base/text.h"
#include "formats/xray/spool.h"
#include "formats/xray/yaml_input.h"
#include "model/values.h"

#include <ctype.h>

struct parse {
    struct xray_record record;
    struct xray_log *log;
    struct xray_spool *spool; // if NULL, the records go to the batch
    struct xray_batch batch;
    uint32_t record_count;
    bool has_header;
    byte_vector values, notes; // of the record
};

static void parse_fini(struct parse *parse)
{
    xray_batch_fini(&parse->batch);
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
    parse->notes.count = parse->values.count = 0;
    TRY(yaml_input_map(input, "a record", keys, parse));
    if (parse->spool)
        return xray_spool_add(parse->spool, &parse->record, parse->notes.items);
    xray_batch_add(&parse->batch, &parse->record, parse->notes.items);
    return NULL;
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

// ---- Runs of records ----

struct pass {
    struct parse *whole;
    struct file_window window;
    char *mark;          // with which a record begins: a line's end, the indent and a dash
    uint64_t next;       // where the next run begins
    struct yaml_gap gap; // the runs that have been added
    struct error *error;
};

struct run {
    struct pass *pass;
    uint64_t offset, end;
    size_t line_count;
    bool is_list;
    struct parse parse;
};

// As the tools write it: on the line after `records:`. Leaves the mark NULL if it is not found.
static struct error *find_first_record(struct pass *pass)
{
    struct cursor in;
    TRY(file_window_at(&pass->window, 0, 1, &in));
    SCOPED(memory) char *head = memory_require(strndup((const char *)in.at, cursor_left(&in)));
    char *key = strstr(head, "\nrecords:"), *at = key ? key + strlen("\nrecords:") : head;
    at += strspn(at, " \r");
    size_t indent = *at == '\n' ? strspn(at + 1, " ") : 0;
    if (!key || *at != '\n' || !text_starts_with(at + 1 + indent, "- "))
        return NULL;
    pass->mark = memory_format("\n%*s- ", (int)indent, "");
    pass->next = pass->gap.offset = pass->gap.end = (uint64_t)(at + 1 - head);
    for (const char *before = head; before <= at; before++)
        pass->gap.first_line += *before == '\n';
    return NULL;
}

static bool take_run(void *context)
{
    enum { RUN_SIZE = WORK_SIZE(256 << 10), LOOK_AHEAD = 4096 };
    struct run *run = context;
    struct pass *pass = run->pass;
    if (pass->next + RUN_SIZE >= pass->window.end)
        return false;
    struct cursor in;
    SCOPED(error) struct error *error = file_window_at(&pass->window, pass->next + RUN_SIZE, LOOK_AHEAD, &in);
    const uint8_t *found = error ? NULL : memmem(in.at, cursor_left(&in), pass->mark, strlen(pass->mark));
    if (!found)
        return false;
    run->offset = pass->next;
    run->end = pass->next = file_window_offset(&pass->window, found + 1);
    return true;
}

static struct error *read_run(struct run *run)
{
    const struct file_window *window = &run->pass->window;
    SCOPED(yaml_input) struct yaml_input input;
    TRY(yaml_input_init(&input, window->path, window->descriptor, run->end, (struct yaml_gap){.end = run->offset}));
    TRY(read_records(&input, &run->parse));
    // The list ends where the text does, unless something else follows it.
    run->line_count = yaml_input_line(&input) - 1;
    TRY(yaml_input_end(&input));
    run->is_list = yaml_input_line(&input) - 1 == run->line_count;
    return NULL;
}

static bool parse_run(void *context)
{
    struct run *run = context;
    xray_batch_clear(&run->parse.batch);
    run->parse.record_count = 0;
    run->is_list = false;
    error_destroy(read_run(run)); // the last parser will meet it again
    return true;
}

static bool add_run(void *context)
{
    struct run *run = context;
    struct pass *pass = run->pass;
    if (!run->is_list)
        return false;
    vector_each (record, &run->parse.batch.records) {
        record->place += (uint64_t)(pass->gap.first_line + pass->gap.line_count) << 32 | pass->whole->record_count;
        if ((pass->error = xray_spool_add(pass->whole->spool, record, run->parse.batch.notes.items)))
            return false;
    }
    pass->whole->record_count += run->parse.record_count;
    pass->gap.line_count += run->line_count;
    pass->gap.end = run->end;
    return true;
}

static struct error *read_runs(struct parse *whole, uint64_t size, size_t jobs, struct yaml_gap *out)
{
    static const struct relay_stage stages[] = {{take_run, true}, {parse_run, false}, {add_run, true}};
    struct pass pass = {whole, {whole->log->recording->path, whole->log->descriptor, size}};
    pass.error = find_first_record(&pass);
    size_t count = MIN(workers_count(jobs), size / XRAY_SLICE_SIZE + 1);
    SCOPED(memory) struct run *runs = NEW_ARRAY(struct run, count);
    for (size_t i = 0; i < count; i++)
        runs[i].pass = &pass;
    if (pass.mark)
        workers_relay(runs, sizeof(*runs), count, stages, COUNT_OF(stages));
    for (size_t i = 0; i < count; i++)
        parse_fini(&runs[i].parse);
    file_window_fini(&pass.window);
    free(pass.mark);
    *out = pass.gap;
    return pass.error;
}

// ---- The whole ----

struct error *xray_yaml_survey(struct xray_log *log, uint64_t size, size_t jobs)
{
    static const struct yaml_key keys[] = {
        {"header", YAML_OTHER, .is_required = true, .read = read_header},
        {"records", YAML_OTHER, .is_required = true, .read = read_records},
        {0},
    };
    SCOPED(xray_spool) struct xray_spool spool;
    TRY(xray_spool_init(&spool));
    SCOPED(parse) struct parse parse = {.log = log, .spool = &spool};
    struct yaml_gap gap;
    TRY(read_runs(&parse, size, jobs, &gap));
    SCOPED(yaml_input) struct yaml_input input;
    TRY(yaml_input_init(&input, log->recording->path, log->descriptor, size, gap));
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
