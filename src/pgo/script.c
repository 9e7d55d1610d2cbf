#include "pgo/script.h"

#include "base/line_reader.h"
#include "base/text.h"

#include <inttypes.h>

typedef VECTOR(uint64_t) address_vector;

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
    address_vector stack, branches;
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
    vector_fini(&script->branches);
}
SCOPE_FINISHES(script)

static void note_bad_line(struct script *script)
{
    if (!script->bad_lines++)
        script->first_bad_line = script->lines->number;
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
static uint64_t file_address(struct script *script, uint64_t address)
{
    if (LIKELY(address - script->latest.start < code_size(script)))
        return address - script->latest.bias;
    size_t after = script->loads.count > 1 ? vector_count_up_to(&script->loads, start, address) : 0;
    if (!after || address - script->loads.items[after - 1].start >= code_size(script))
        return 0;
    script->latest = script->loads.items[after - 1];
    return address - script->latest.bias;
}

struct mapping_line {
    int64_t pid;
    uint64_t start, offset;
    const char *build_id, *path;
    bool is_executable;
};

static bool scan_prefixed(char **text, uint64_t *out)
{
    scan_word(text, "0x");
    return scan_hexadecimal(text, out);
}

// PID/TID: [START(SIZE) @ OFFSET DEVICE-OR-<BUILD ID>]: PERMISSIONS PATH
static bool parse_mapping(char *text, struct mapping_line *out)
{
    *out = (struct mapping_line){.pid = strtoll(text, &text, 10), .build_id = ""};
    uint64_t size = 0;
    char *at = strchr(text, '['), *end = strstr(text, "]: ");
    if (!at || !end || !scan_word(&at, "[") || !scan_prefixed(&at, &out->start) || !scan_word(&at, "(") ||
        !scan_prefixed(&at, &size) || !scan_word(&at, ") @ ") || !scan_prefixed(&at, &out->offset))
        return false;
    if (scan_word(&at, " <") && end[-1] == '>') {
        end[-1] = '\0';
        out->build_id = at;
    }
    char *permissions = end + strlen("]: "), *blank = strchr(permissions, ' ');
    if (!blank)
        return false;
    out->is_executable = memchr(permissions, 'x', (size_t)(blank - permissions));
    out->path = skip_blanks(blank);
    return true;
}

static void read_mapping(struct script *script, char *text)
{
    const struct sample_selection *selection = script->selection;
    struct mapping_line mapping;
    scan_word(&text, "2");
    if (!parse_mapping(text, &mapping)) {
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

static char *skip_token(char *text)
{
    while ((unsigned char)*text > ' ')
        text++;
    return skip_blanks(text);
}

// 0xFROM/0xTO[/MORE] ...; returns where it stopped.
static char *read_branches(struct script *script, char *text)
{
    script->branches.count = 0;
    for (uint64_t from, to; *text; text = skip_token(text)) {
        char *start = text;
        if (!scan_prefixed(&text, &from) || !scan_word(&text, "/0x") || !scan_hexadecimal(&text, &to))
            return start;
        uint64_t *out = vector_reserve(&script->branches, 2);
        out[0] = file_address(script, from);
        out[1] = file_address(script, to);
        script->branches.count += 2;
    }
    return text;
}

// Steps over "EVENT:". False if samples of that event are not wanted.
static bool read_event(struct script *script, char **text)
{
    char *end = *text + strcspn(*text, " \t");
    if (end == *text || end[-1] != ':')
        return true;
    const string_vector *events = &script->selection->events;
    const char *name = *text;
    end[-1] = '\0';
    *text = skip_blanks(end);
    script->has_event_names = true;
    return !events->count || text_in(name, events->items, events->count);
}

// [EVENT:] [IP] BRANCH...
static void read_sample(struct script *script, char *text)
{
    bool is_wanted = read_event(script, &text);
    struct branch_sample sample = {.count = script->count};
    char *after = text;
    if (scan_hexadecimal(&after, &sample.ip) && (*after == ' ' || *after == '\t'))
        text = skip_blanks(after);
    if (*read_branches(script, text) && (script->branches.count || strstr(text, "/0x")))
        note_bad_line(script);
    if (!script->branches.count)
        return;
    if (!script->kind)
        script->kind = script->stack.count ? KIND_WITH_STACKS : KIND_BRANCHES;
    sample.ip = file_address(script, sample.ip);
    sample.stack = script->stack.items;
    sample.depth = script->kind == KIND_WITH_STACKS ? script->stack.count : 0;
    sample.branches = script->branches.items;
    sample.branch_count = script->branches.count / 2;
    if (is_wanted && (sample.depth || script->kind == KIND_BRANCHES))
        virtual_unwinder_add(script->unwinder, &sample);
}

static void read_line(struct script *script, char *line)
{
    char *text = skip_blanks(line), *after = line;
    uint64_t number = 0;
    if (scan_decimal(&after, &number) && !*after) {
        script->count = number;
        script->stack.count = 0;
        return;
    }
    after = text;
    if (scan_hexadecimal(&after, &number) && !*after) {
        vector_push(&script->stack, file_address(script, number));
        script->has_stacks = true;
        return;
    }
    // A line that starts with a branch, as nearly all do, need not be searched.
    char *mapping = text[0] == '0' && text[1] == 'x' ? NULL : strstr(text, "PERF_RECORD_MMAP");
    if (mapping)
        read_mapping(script, mapping + strlen("PERF_RECORD_MMAP"));
    else if (*text)
        read_sample(script, text);
    script->stack.count = 0;
    script->count = *text ? 1 : script->count;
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
    for (char *line; (line = line_reader_next(script.lines));) {
        bool is_first = !script.kind;
        read_line(&script, line);
        // A blank line ends a sample that has no branches, so those that were added cannot be told from perf's own.
        if (script.kind == KIND_BRANCHES && script.has_stacks && is_first)
            return error_new("%s:%zu: a blank line stands between these branches and their stack; remove the blank "
                             "lines within samples",
                             path, script.lines->number);
    }
    TRY(line_reader_finish(script.lines));
    if (!script.kind)
        return error_new("%s: holds no branch samples; 'perf script --show-mmap-events -F ip,brstack' prints them",
                         path);
    if (selection->is_kernel && !script.loads.count)
        return error_new("%s: no mmap event is for the kernel", path);
    say_doubts(&script, notices);
    return NULL;
}
