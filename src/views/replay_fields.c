#include "views/replay_fields.h"

#include "base/text.h"

#include <inttypes.h>

static const struct {
    const char *name, *heading;
} rows[] = {
    [FIELD_DURATION] = {"duration", " DURATION "}, [FIELD_TID] = {"tid", "   TID  "},
    [FIELD_ADDRESS] = {"addr", "   ADDRESS  "},    [FIELD_TIME] = {"time", "     TIMESTAMP    "},
    [FIELD_DELTA] = {"delta", " TIMEDELTA"},       [FIELD_ELAPSED] = {"elapsed", "  ELAPSED "},
    [FIELD_TASK] = {"task", "      TASK NAME"},    [FIELD_MODULE] = {"module", "     MODULE NAME"},
};

struct error *replay_fields_parse(const char *text, uint32_t *chosen)
{
    *chosen = USUAL_FIELDS;
    return fields_choose("-f", text, rows, chosen);
}

void replay_fields_init(struct replay_fields *fields, const struct query *query, uint32_t chosen, bool color)
{
    *fields = (struct replay_fields){.query = query, .chosen = chosen, .leading = -1, .tid_width = 6, .color = color};
    fields->origin = query->rules->actions & ACTION_WEIGHT ? 0 : recording_origin(query->recording);
    const struct moment *moment = query->rules->from.is_given ? &query->rules->from : &query->rules->until;
    int field = moment->is_elapsed ? FIELD_ELAPSED : FIELD_TIME;
    if (moment->is_given && chosen && !(chosen & 1U << field))
        fields->leading = field;
    vector_each (task, &query->recording->tasks)
        if (task->tid > 999999)
            fields->tid_width = 7;
}

// The fields in their order, for `position` from -1 up. Negative where there is none.
static int field_at(const struct replay_fields *fields, int position)
{
    return position < 0 ? fields->leading : fields->chosen & 1U << position ? position : -1;
}

static int width_of(const struct replay_fields *fields, int field)
{
    return field == FIELD_TID ? fields->tid_width + 2 : (int)strlen(rows[field].heading);
}

void replay_fields_print_header(const struct replay_fields *fields, byte_vector *out)
{
    const char *before = "#";
    for (int position = -1; position < (int)COUNT_OF(rows); position++) {
        int field = field_at(fields, position);
        if (field < 0)
            continue;
        bool is_weight = field == FIELD_DURATION && (fields->query->rules->actions & ACTION_WEIGHT);
        append_format(out, "%s%-*s", before, width_of(fields, field), is_weight ? "   WEIGHT" : rows[field].heading);
        before = " ";
    }
    if (fields->chosen)
        append_text(out, "   FUNCTION\n");
}

static void print_name(const char *name, int width, byte_vector *out)
{
    SCOPED(memory) char *cut = text_printable_sized(name, strnlen(name, (size_t)width));
    append_blanks(out, (size_t)MAX(width - (int)strlen(cut), 0));
    append_text(out, cut);
}

static void print_field(const struct replay_fields *fields, int field, const struct replay_line *line, byte_vector *out)
{
    const struct recording *recording = fields->query->recording;
    const struct function *function = catalog_function(&recording->catalog, line->function);
    const struct module *module = &recording->catalog.modules.items[function->module];
    const struct task *task = &recording->tasks.items[line->task];
    char *at = append_reserve(out, AMOUNT_ROOM);
    if (field == FIELD_DURATION) {
        enum unit unit = line->flags & LINE_EXIT ? fields->query->unit : UNIT_NANOSECONDS;
        append_commit(out, put_amount(at, line->duration, unit, fields->color));
    } else if (field == FIELD_TID) {
        append_commit(out, stpcpy(put_number(stpcpy(at, "["), (uint32_t)task->tid, (size_t)fields->tid_width), "]"));
    } else if (field == FIELD_ADDRESS) {
        append_format(out, "%12" PRIx64, module->bias + function->address);
    } else if (field == FIELD_TIME) {
        append_commit(out, fields->query->unit == UNIT_NANOSECONDS ? put_timestamp(at, line->time)
                                                                   : put_number(at, line->time, 18));
    } else if (field == FIELD_DELTA || field == FIELD_ELAPSED) {
        uint64_t since = field == FIELD_ELAPSED ? fields->origin
                         : line->previous_time  ? line->previous_time
                                                : line->time;
        append_commit(out, put_amount(at, line->time - since, fields->query->unit, fields->color));
    } else {
        print_name(field == FIELD_TASK ? task->name : basename(module->path), width_of(fields, field), out);
    }
}

void replay_fields_print(const struct replay_fields *fields, const struct replay_line *line, byte_vector *out)
{
    for (int position = -1; position < (int)COUNT_OF(rows); position++) {
        int field = field_at(fields, position);
        if (field < 0)
            continue;
        append_blanks(out, line ? 1 : 1 + (size_t)width_of(fields, field));
        if (line)
            print_field(fields, field, line, out);
    }
    if (fields->chosen)
        append_text(out, " | ");
}
