// The little of YAML that XRay's files need, on top of libyaml's events. Errors name the file and the line.
#pragma once

#include "base/file_window.h"

#include <yaml.h>

// Whole lines of the file that are passed over.
struct yaml_gap {
    uint64_t offset, end;
    size_t first_line, line_count; // the first counts from zero
};

struct yaml_input {
    struct file_window window;
    struct yaml_gap gap;
    uint64_t offset;
    struct error *read_error;
    yaml_parser_t parser;
    yaml_event_t event; // the current one
};

// Moves to the top node of the first document. The input must stay where it is; release it even on failure.
MUST_CHECK struct error *yaml_input_init(struct yaml_input *input, const char *path, int descriptor, uint64_t size,
                                         struct yaml_gap gap);
void yaml_input_fini(struct yaml_input *input);
SCOPE_FINISHES(yaml_input)

// Of the current event, or of what the parser has refused.
size_t yaml_input_line(const struct yaml_input *input);

struct error *yaml_input_fault(const struct yaml_input *input, char *owned_text);
#define yaml_input_error(input, ...) yaml_input_fault(input, memory_format(__VA_ARGS__))

// Each of these reads the node that the current event starts, and leaves the input at that node's last event.

typedef struct error *yaml_item_reader(struct yaml_input *input, void *context);
// A null is an empty list.
MUST_CHECK struct error *yaml_input_list(struct yaml_input *input, const char *what, yaml_item_reader *read,
                                         void *context);

struct yaml_key {
    const char *name;
    enum { YAML_UNSIGNED, YAML_SIGNED, YAML_BOOLEAN, YAML_WORD, YAML_IGNORED, YAML_OTHER } type;
    size_t offset, size; // of the member that it sets
    bool is_required;
    const char *const *words; // for a word; the member gets its index
    size_t word_count;
    yaml_item_reader *read; // for any other; it gets the whole struct
};

#define YAML_MEMBER(type, member) offsetof(type, member), sizeof(((type *)NULL)->member)

// `keys` ends with one that has no name.
MUST_CHECK struct error *yaml_input_map(struct yaml_input *input, const char *what, const struct yaml_key *keys,
                                        void *out);
MUST_CHECK struct error *yaml_input_number(struct yaml_input *input, const char *what, bool is_signed, size_t size,
                                           uint64_t *out);
// The bytes are valid until the input moves.
MUST_CHECK struct error *yaml_input_text(struct yaml_input *input, const char *what, struct cursor *out);
// After the top node: makes sure that nothing follows it.
MUST_CHECK struct error *yaml_input_end(struct yaml_input *input);
// After an error: whether it lies in the last line of the file, and that line has no end.
bool yaml_input_is_cut_off(struct yaml_input *input);
