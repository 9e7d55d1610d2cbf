#include "views/replay_text.h"

#include "base/text.h"
#include "views/value_text.h"

#include <inttypes.h>

// The quick path copies in blocks, so what it copies from and to has a block to spare.
enum { BLOCK = 32, QUICK_NAME_LIMIT = 1024, QUICK_ROOM = 2 * REPLAY_INDENT_LIMIT + QUICK_NAME_LIMIT + 8 * BLOCK };

// What a line shows of a function.
struct replay_label {
    // Its name, and then for each shape the end of a line that has no more than that.
    char *text;
    uint32_t ends[LINE_SHAPE + 1];
    bool has_parentheses; // of its own
    bool is_quick;
};

struct printing {
    const struct replay_options *options;
    const struct replay_layout *layout;
    const struct query *query;
    struct catalog *catalog;
    struct replay_label *labels;
    const uint8_t *notes;
    byte_vector *text;
};

static bool has_usual_options(const struct replay_layout *layout)
{
    const struct replay_options *options = layout->options;
    return layout->fields.chosen == USUAL_FIELDS && layout->fields.leading < 0 && !layout->fields.color &&
           !options->flat && !options->column_view && !options->no_comment && !options->srcline;
}

static const struct replay_label *label_of(const struct printing *self, function_id id)
{
    struct replay_label *label = &self->labels[id];
    if (label->text)
        return label;
    const struct function *function = catalog_function(self->catalog, id);
    const char *name = catalog_name(self->catalog, id), *last = strrchr(name, ')');
    SCOPED(memory) char *library = text_printable(self->options->libname ? function->library : "");
    SCOPED(memory) char *whole = memory_format("%s%s%s", name, *library ? "@" : "", library);
    label->has_parentheses = !*library && last && !strpbrk(last, ":>") && !strstr(name, "operator(cast)");
    const char *parentheses = label->has_parentheses ? "" : "()";
    label->text = memory_format("%s%s%s {\n} /* %s */\n%s%s;\n%*s", whole, whole, parentheses, whole, whole,
                                parentheses, BLOCK, "");
    label->ends[0] = (uint32_t)strlen(whole);
    for (size_t shape = 1; shape <= LINE_SHAPE; shape++)
        label->ends[shape] = (uint32_t)(strchr(label->text + label->ends[shape - 1], '\n') + 1 - label->text);
    label->is_quick = has_usual_options(self->layout) && label->ends[0] <= QUICK_NAME_LIMIT && !function->off_cpu;
    return label;
}

// ---- The parts of a line ----

static void add_color(const struct printing *self, const char *code)
{
    if (self->layout->fields.color)
        append_text(self->text, code);
}

static void begin_comment(const struct printing *self)
{
    add_color(self, color_code(COLOR_GRAY));
    append_text(self->text, " /* ");
}

static void end_comment(const struct printing *self)
{
    append_text(self->text, " */");
    add_color(self, COLOR_RESET);
}

static void add_label(const struct printing *self, function_id function)
{
    const struct replay_label *label = label_of(self, function);
    vector_append(self->text, label->text, label->ends[0]);
}

static void add_backtrace(const struct printing *self, const struct replay_line *line)
{
    struct cursor callers = notes_find(notes_of(self->notes, line->entry_note), NOTE_BACKTRACE);
    for (unsigned level = 0; cursor_left(&callers); level++) {
        function_id caller = cursor_u32(&callers);
        if (caller < self->catalog->functions.count)
            append_format(self->text, "  backtrace%s/* [%2u] %s */\n", self->layout->columns.items[line->task].tid_text,
                          level, catalog_name(self->catalog, caller));
    }
}

static void add_arguments(const struct printing *self, const struct replay_line *line)
{
    size_t start = self->text->count;
    append_text(self->text, "(");
    if (!self->options->no_args)
        value_text_arguments(self->text, self->catalog, line->function, notes_of(self->notes, line->entry_note));
    if (self->text->count == start + 1 && self->labels[line->function].has_parentheses)
        self->text->count = start;
    else
        append_text(self->text, ")");
}

// Whether there was one.
static bool add_result(const struct printing *self, const struct replay_line *line)
{
    static const char sign[] = " = ";
    size_t start = self->text->count;
    append_text(self->text, sign);
    if (!self->options->no_args)
        value_text_result(self->text, self->catalog, line->function, notes_of(self->notes, line->exit_note));
    if (self->text->count == start + strlen(sign))
        self->text->count = start;
    return self->text->count > start;
}

static void add_call(const struct printing *self, const struct replay_line *line)
{
    struct cursor color = notes_find(notes_of(self->notes, line->entry_note), NOTE_COLOR);
    bool is_colored = !color.failed;
    add_color(self, is_colored ? color_code(cursor_u8(&color) % COLOR_COUNT) : "");
    add_label(self, line->function);
    add_color(self, is_colored ? COLOR_RESET : "");
    add_arguments(self, line);
}

static void add_source(const struct printing *self, const struct function *function)
{
    if (!self->options->srcline || !*function->file)
        return;
    begin_comment(self);
    append_printable(self->text, function->file, strlen(function->file));
    append_format(self->text, ":%u", function->line);
    end_comment(self);
}

static void add_noted_text(const struct printing *self, uint32_t note, enum note_tag tag, const char *before)
{
    struct cursor text = notes_find(notes_of(self->notes, note), tag);
    if (text.failed)
        return;
    begin_comment(self);
    append_text(self->text, before);
    append_printable(self->text, (const char *)text.at, cursor_left(&text));
    end_comment(self);
}

static void add_repeats(const struct printing *self, uint32_t note)
{
    struct cursor repeats = notes_find(notes_of(self->notes, note), NOTE_REPEATS);
    if (repeats.failed)
        return;
    begin_comment(self);
    char *at = put_number(append_reserve(self->text, AMOUNT_ROOM), cursor_u64(&repeats), 0);
    append_commit(self->text, stpcpy(at, " times"));
    end_comment(self);
}

static void add_remark(const struct printing *self, uint8_t kind)
{
    static const char *const remarks[1 << CALL_KIND_BITS] = {
        [CALL_INFERRED] = "exit inferred", [CALL_SUSPENDED] = "suspended", [CALL_RESUMED] = "resumed"};
    if (!remarks[kind] || self->options->no_comment)
        return;
    begin_comment(self);
    append_text(self->text, remarks[kind]);
    end_comment(self);
}

// ---- Lines ----

static void print_flat(const struct printing *self, const struct replay_line *line, uint64_t number)
{
    bool is_entry = line->flags & LINE_ENTRY;
    append_format(self->text, "[%" PRIu64 "] %s %d/%u: ip (%s), time (%" PRIu64, number,
                  is_entry ? "==>" : "<==", self->query->recording->tasks.items[line->task].tid, line->depth,
                  catalog_name(self->catalog, line->function), line->time);
    if (!is_entry)
        append_format(self->text, ":%" PRIu64, line->duration);
    append_text(self->text, ")\n");
}

// As uftrace words it.
static void print_switch(const struct printing *self, enum off_cpu off_cpu, bool has_entry, bool has_exit)
{
    add_color(self, color_code(COLOR_GREEN));
    append_format(self->text, "/* linux:%s%s */",
                  !has_entry ? "sched-in"
                  : has_exit ? "schedule"
                             : "sched-out",
                  has_entry && off_cpu == OFF_CPU_PREEMPTED ? " (pre-empted)" : "");
    add_color(self, COLOR_RESET);
    append_text(self->text, "\n");
}

static void print_call(const struct printing *self, const struct replay_line *line, bool has_entry, bool has_exit)
{
    if (has_entry)
        add_call(self, line);
    append_text(self->text, !has_entry ? "}" : has_exit ? "" : " {");
    if (has_exit && (add_result(self, line) || has_entry))
        append_text(self->text, ";");
    if (has_entry) {
        add_source(self, catalog_function(self->catalog, line->function));
        add_noted_text(self, line->entry_note, NOTE_CALLSITE, "from ");
    } else if (!self->options->no_comment) {
        begin_comment(self);
        add_label(self, line->function);
        end_comment(self);
    }
    add_noted_text(self, line->entry_note, NOTE_COMMENT, "");
    add_noted_text(self, line->exit_note, NOTE_COMMENT, "");
    add_repeats(self, line->entry_note);
    add_remark(self, line->entry_kind);
    add_remark(self, line->exit_kind);
    append_text(self->text, "\n");
}

static __attribute__((noinline)) void print_line(const struct printing *self, const struct replay_line *line)
{
    bool has_entry = line->flags & LINE_ENTRY, has_exit = line->flags & LINE_EXIT;
    add_backtrace(self, line);
    struct replay_line shown = *line;
    struct cursor run_time = notes_find(notes_of(self->notes, line->exit_note), NOTE_RUN_TIME);
    shown.duration = run_time.failed ? line->duration : cursor_u64(&run_time);
    replay_fields_print(&self->layout->fields, has_entry || has_exit ? &shown : NULL, self->text);
    if (!has_entry && !has_exit) {
        append_text(self->text, "\n");
        return;
    }
    size_t indent = self->layout->columns.items[line->task].indent;
    append_blanks(self->text, 2 * (MIN(indent, REPLAY_INDENT_LIMIT) + MIN(line->depth, REPLAY_INDENT_LIMIT)));
    if (line->depth > REPLAY_INDENT_LIMIT)
        append_format(self->text, "[%u] ", line->depth);
    enum off_cpu off_cpu = catalog_function(self->catalog, line->function)->off_cpu;
    if (off_cpu)
        print_switch(self, off_cpu, has_entry, has_exit);
    else
        print_call(self, line, has_entry, has_exit);
}

// ---- The quick path: what print_line() makes of the usual options and a line with no more to it than values ----

#define PUT_LITERAL(at, text) ((char *)memcpy(at, text, sizeof(text)) + sizeof(text) - 1)

static inline bool is_just_values(const uint8_t *notes, uint32_t note)
{
    struct cursor own = notes_of(notes, note);
    if (cursor_u8(&own) == NOTE_VALUES)
        cursor_sized(&own);
    return !cursor_left(&own);
}

static inline bool has_only_values(const struct printing *self, const struct replay_line *line)
{
    return (line->flags & ~LINE_SHAPE) == LINE_NOTES && is_just_values(self->notes, line->entry_note) &&
           is_just_values(self->notes, line->exit_note);
}

// Up to where the call begins.
static inline char *put_margin(char *at, const struct replay_line *line, const struct replay_column *column,
                               enum unit unit, bool has_exit)
{
    memset(at, ' ', 16);
    at = has_exit ? put_amount(at + 1, line->duration, unit, false) : at + 1 + AMOUNT_WIDTH;
    memcpy(at, column->tid_text, sizeof(column->tid_text));
    at += column->tid_length;
    size_t done = 0, indent = 2UL * line->depth;
    do
        memset(at + done, ' ', 2UL * BLOCK);
    while ((done += 2UL * BLOCK) < indent);
    return at + indent;
}

static inline char *put_label(char *at, const struct replay_label *label, size_t start, size_t end)
{
    const char *text = label->text + start;
    size_t done = 0;
    do
        memcpy(at + done, text + done, BLOCK);
    while ((done += BLOCK) < end - start);
    return at + (end - start);
}

// `at` is where the call begins.
static __attribute__((noinline)) void finish_with_values(const struct printing *self, const struct replay_line *line,
                                                         char *at)
{
    unsigned shape = line->flags & LINE_SHAPE;
    const struct replay_label *label = &self->labels[line->function];
    if (shape == LINE_EXIT) {
        append_commit(self->text, PUT_LITERAL(at, "}"));
        bool has_result = add_result(self, line);
        at = append_reserve(self->text, QUICK_ROOM);
        at = PUT_LITERAL(at, ";") - !has_result;
        append_commit(self->text, put_label(at, label, label->ends[LINE_ENTRY] + strlen("}"), label->ends[LINE_EXIT]));
        return;
    }
    append_commit(self->text, put_label(at, label, 0, label->ends[0]));
    add_arguments(self, line);
    if (line->exit_note)
        add_result(self, line);
    if (shape == LINE_ENTRY)
        append_text(self->text, " {\n");
    else
        append_text(self->text, ";\n");
}

// Returns the first line that it cannot print.
static const struct replay_line *print_quickly(const struct printing *self, const struct replay_line *line,
                                               const struct replay_line *end)
{
    const struct replay_label *labels = self->labels;
    const struct replay_column *columns = self->layout->columns.items;
    enum unit unit = self->query->unit;
    char *at = append_reserve(self->text, 0), *limit = at;
    for (; line < end; line++) {
        const struct replay_label *label = &labels[line->function];
        unsigned flags = line->flags;
        if (UNLIKELY(!label->is_quick || line->depth > REPLAY_INDENT_LIMIT) ||
            (UNLIKELY(flags - 1 >= LINE_SHAPE) && !has_only_values(self, line)))
            break;
        if (UNLIKELY(at >= limit)) {
            append_commit(self->text, at);
            at = append_reserve(self->text, 2UL * QUICK_ROOM);
            limit = at + QUICK_ROOM;
        }
        at = put_margin(at, line, &columns[line->task], unit, flags & LINE_EXIT);
        if (LIKELY(flags <= LINE_SHAPE)) {
            at = put_label(at, label, label->ends[flags - 1], label->ends[flags]);
            continue;
        }
        finish_with_values(self, line, at);
        at = append_reserve(self->text, 2UL * QUICK_ROOM);
        limit = at + QUICK_ROOM;
    }
    append_commit(self->text, at);
    return line;
}

void replay_printer_print(struct replay_printer *printer, const struct replay_block *block)
{
    const struct replay_layout *layout = printer->layout;
    struct catalog *catalog = &layout->fields.query->recording->catalog;
    vector_extend(&printer->labels, catalog->functions.count);
    const struct printing self = {
        layout->options,    layout,        layout->fields.query, catalog, printer->labels.items,
        block->notes.items, &printer->text};
    printer->text.count = 0;
    if (block->has_header)
        replay_fields_print_header(&layout->fields, &printer->text);
    const struct replay_line *first = block->lines.items, *end = first + block->lines.count;
    for (const struct replay_line *line = first; (line = print_quickly(&self, line, end)) < end; line++) {
        label_of(&self, line->function);
        if (layout->options->flat)
            print_flat(&self, line, block->first_number + (size_t)(line - first));
        else
            print_line(&self, line);
    }
}

void replay_printer_fini(struct replay_printer *printer)
{
    vector_each (label, &printer->labels)
        free(label->text);
    vector_fini(&printer->labels);
    vector_fini(&printer->text);
}
