#include "pgo/script.h"

#include "base/line_reader.h"
#include "pgo/script_lines.h"

#include <inttypes.h>

// Where some process has the binary's code.
struct load {
    uint64_t start, bias;
};

enum script_kind { KIND_UNKNOWN, KIND_BRANCHES, KIND_WITH_STACKS };

struct script {
    const struct sample_selection *selection;
    const struct image *image;
    struct virtual_unwinder *unwinder;
    struct line_reader *lines;
    enum script_kind kind;
    // Samples do not name their process, so every load stays in force until another takes its addresses.
    VECTOR(struct load) loads; // by start
    struct load latest;
    uint64_t count;
    word_vector stack;
    size_t line_number;
    struct error *error;
    size_t bad_lines, first_bad_line;
    bool has_event_names;
    bool has_stacks;
};

static void script_fini(struct script *script)
{
    if (script->lines)
        line_reader_destroy(script->lines);
    vector_fini(&script->loads);
    vector_fini(&script->stack);
}
SCOPE_FINISHES(script)

static void note_bad_line(struct script *script)
{
    if (!script->bad_lines++)
        script->first_bad_line = script->line_number;
}

// ---- Mappings ----

bool selection_has_mapping(const struct sample_selection *selection, const struct image *image, const char *path,
                           const char *build_id)
{
    if (selection->is_kernel)
        return text_starts_with(path, "[kernel.kallsyms]");
    const char *own = image->file->build_id;
    size_t shared = MIN(strlen(own), strlen(build_id));
    if (shared)
        return strncmp(own, build_id, shared) == 0;
    return strcmp(basename(path), basename(image->file->path)) == 0;
}

void selection_show_mapping(const struct sample_selection *selection, const char *path, uint64_t start)
{
    if (!selection->mappings)
        return;
    SCOPED(memory) char *safe = text_printable(path);
    output_format(selection->mappings, "Mmap: Binary %s loaded at 0x%" PRIx64 ": \n", safe, start);
}

static uint64_t code_size(const struct script *script)
{
    return script->image->end - SPOT_FIRST;
}

static void add_load(struct script *script, uint64_t bias)
{
    struct load load = {script->image->base + bias, bias};
    size_t first = vector_count_up_to(&script->loads, start, load.start), last = first;
    vector_reserve(&script->loads, 1);
    struct load *loads = script->loads.items;
    while (first && load.start - loads[first - 1].start < code_size(script))
        first--;
    while (last < script->loads.count && loads[last].start - load.start < code_size(script))
        last++;
    memmove(loads + first + 1, loads + last, (script->loads.count - last) * sizeof(load));
    script->loads.count += first + 1 - last;
    loads[first] = script->latest = load;
}

// Zero if no load holds the address.
static inline uint64_t file_address(struct script *script, uint64_t address)
{
    if (LIKELY(address - script->latest.start < code_size(script)))
        return address - script->latest.bias;
    size_t after = script->loads.count > 1 ? vector_count_up_to(&script->loads, start, address) : 0;
    if (!after || address - script->loads.items[after - 1].start >= code_size(script))
        return 0;
    script->latest = script->loads.items[after - 1];
    return address - script->latest.bias;
}

static void read_mapping(struct script *script, char *text)
{
    const struct sample_selection *selection = script->selection;
    struct mapping_line mapping;
    if (!script_mapping_parse(text, &mapping)) {
        note_bad_line(script);
        return;
    }
    selection_show_mapping(selection, mapping.path, mapping.start);
    if (!mapping.is_executable || (selection->has_pid && mapping.pid != selection->pid) ||
        !selection_has_mapping(selection, script->image, mapping.path, mapping.build_id))
        return;
    uint64_t bias = mapping.start - script->image->base;
    if (selection->is_kernel || image_load_bias(script->image, mapping.start, mapping.offset, &bias))
        add_load(script, bias);
}

// ---- Samples ----

static void read_sample(struct script *script, const struct script_line *line, uint64_t *branches)
{
    const string_vector *events = &script->selection->events;
    script->has_event_names |= line->text != NULL;
    if (line->is_bad)
        note_bad_line(script);
    if (!line->word_count)
        return;
    for (size_t i = 0; i < line->word_count; i++)
        branches[i] = file_address(script, branches[i]);
    if (!script->kind) {
        script->kind = script->stack.count ? KIND_WITH_STACKS : KIND_BRANCHES;
        // A blank line ends a sample that has no branches, so those that were added cannot be told from perf's own.
        if (script->kind == KIND_BRANCHES && script->has_stacks)
            script->error =
                error_new("%s:%zu: a blank line stands between these branches and their stack; remove the blank "
                          "lines within samples",
                          script->lines->path, script->line_number);
    }
    struct branch_sample sample = {script->count,
                                   file_address(script, line->number),
                                   script->stack.items,
                                   script->kind == KIND_WITH_STACKS ? script->stack.count : 0,
                                   branches,
                                   line->word_count / 2};
    bool is_wanted = !line->text || !events->count || text_in(line->text, events->items, events->count);
    if (is_wanted && (sample.depth || script->kind == KIND_BRANCHES))
        virtual_unwinder_add(script->unwinder, &sample);
}

static void read_line(struct script *script, const struct script_line *line, uint64_t *words)
{
    script->line_number++;
    if (line->kind == LINE_FRAME) {
        vector_push(&script->stack, file_address(script, line->number));
        script->has_stacks = true;
        return;
    }
    if (line->kind == LINE_MAPPING)
        read_mapping(script, line->text);
    else if (line->kind == LINE_SAMPLE)
        read_sample(script, line, words);
    script->stack.count = 0;
    if (line->kind != LINE_BLANK)
        script->count = line->kind == LINE_COUNT ? line->number : 1;
}

// ---- Pieces of the text ----

// One worker's.
struct piece {
    struct line_piece text;
    struct script *script;
    VECTOR(struct script_line) lines;
    word_vector words;
};

static void parse_piece(void *worker)
{
    struct piece *piece = worker;
    piece->lines.count = piece->words.count = 0;
    vector_reserve(&piece->words, 0);
    for (char *text; (text = line_reader_next(&piece->text.lines)); piece->lines.count++)
        script_line_parse(text, vector_reserve(&piece->lines, 1), &piece->words);
}

static struct error *add_piece(void *worker)
{
    struct piece *piece = worker;
    uint64_t *words = piece->words.items;
    for (size_t i = 0; i < piece->lines.count && !piece->script->error; words += piece->lines.items[i++].word_count)
        read_line(piece->script, &piece->lines.items[i], words);
    return MOVE(piece->script->error);
}

static struct error *read_pieces(struct script *script)
{
    size_t count = line_reader_workers(script->lines, script->selection->jobs);
    SCOPED(memory) struct piece *pieces = NEW_ARRAY(struct piece, count);
    for (size_t i = 0; i < count; i++)
        pieces[i].script = script;
    struct error *error =
        line_reader_share(script->lines, pieces, sizeof(*pieces), count, (struct line_work){parse_piece, add_piece});
    for (size_t i = 0; i < count; i++) {
        vector_fini(&pieces[i].lines);
        vector_fini(&pieces[i].words);
    }
    return error;
}

static void say_doubts(const struct script *script, const struct notices *notices)
{
    const char *path = script->lines->path;
    if (script->bad_lines)
        notices_say(notices, "warning: %s:%zu: this line cannot be read in full; %zu such lines in all", path,
                    script->first_bad_line, script->bad_lines);
    if (script->stack.count && script->kind == KIND_WITH_STACKS)
        notices_say(notices, "warning: %s: is cut off in the middle of a sample", path);
    if (!script->loads.count)
        notices_say(notices, "warning: %s: no mmap event is for %s, so it is taken to lie at 0x%" PRIx64, path,
                    script->image->file->path, script->image->base);
    if (script->has_event_names != (script->selection->events.count > 0))
        notices_say(notices, "warning: %s: %s", path,
                    script->has_event_names ? "the samples of all events are used; --perf-event chooses"
                                            : "samples do not name their event, so all are used");
}

struct error *script_read(const char *path, const struct sample_selection *selection, const struct image *image,
                          struct virtual_unwinder *unwinder, const struct notices *notices)
{
    SCOPED(script) struct script script = {selection, image, unwinder, .latest = {image->base, 0}, .count = 1};
    TRY(line_reader_create(path, &script.lines));
    TRY(read_pieces(&script));
    if (!script.kind)
        return error_new("%s: holds no branch samples; 'perf script --show-mmap-events -F ip,brstack' prints them",
                         path);
    if (selection->is_kernel && !script.loads.count)
        return error_new("%s: no mmap event is for the kernel", path);
    say_doubts(&script, notices);
    return NULL;
}
