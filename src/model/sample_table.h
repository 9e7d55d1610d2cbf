// Sums samples into rows: one for each event and each value of the chosen keys.
#pragma once

#include "model/pairs.h"
#include "model/sample_choice.h"
#include "model/sample_filter.h"
#include "model/stack_trie.h"

enum sample_key {
    KEY_COMM,
    KEY_PID,
    KEY_TID,
    KEY_DSO,
    KEY_SYMBOL,
    KEY_ADDRESS,
    KEY_SRCLINE,
    KEY_DSO_TO, // from here on, of branches
    KEY_SYMBOL_TO,
    KEY_DSO_FROM,
    KEY_SYMBOL_FROM,
    KEY_COUNT,
};

struct sample_table_options {
    uint32_t keys; // a bit for each
    enum sample_detail detail;
    enum { PATHS_NONE, PATHS_FROM_CALLER, PATHS_FROM_CALLEE } paths;
    bool shows_children;
    bool hides_addresses;               // so that all of a file that has no symbol is `unknown`
    string_vector comms, dsos, symbols; // if not empty, the only ones that have rows to show
    struct sample_choice *choice;
    struct sample_filter *filter;
};

struct sample_row {
    uint64_t children; // of the samples that have it anywhere in their chain, each once
    uint64_t last_sample;
    uint64_t self, count;
    uint32_t event, thread; // the thread and places are the first that fell in the row
    place_id place, source;
    uint32_t group; // its places' values of the keys
    bool is_hidden;
};

struct sample_totals {
    uint64_t weight, count, broken_count;
};

struct sample_table {
    struct samples *samples;
    struct sample_table_options options;
    VECTOR(struct sample_row) rows;
    VECTOR(struct sample_totals) totals; // by event
    struct trie paths;                   // of rows; it can be walked, but no longer searched
    VECTOR(uint64_t) path_weights;       // by node: of the samples whose chain ends there
    struct interner texts;
    // The rest is private.
    VECTOR(struct place_label) places;
    VECTOR(struct place_row) place_rows;
    VECTOR(struct thread_label) threads;
    VECTOR(uint32_t) function_texts, module_texts, path;
    struct pairs groups, row_ids;
    struct stack_finger finger;
    uint64_t sample_number;
};

// Reads all samples. Release the table even on failure.
MUST_CHECK struct error *sample_table_init(struct sample_table *table, struct samples *samples,
                                           const struct sample_table_options *options);
void sample_table_fini(struct sample_table *table);
SCOPE_FINISHES(sample_table)

static inline bool sample_key_is_number(enum sample_key key)
{
    return key == KEY_PID || key == KEY_TID || key == KEY_ADDRESS;
}

// A number, or the id in `texts` of a text that is safe to print.
uint64_t sample_table_value(const struct sample_table *table, const struct sample_row *row, enum sample_key key);
// The row of another event that has the same keys, or NULL.
const struct sample_row *sample_table_twin(const struct sample_table *table, const struct sample_row *row,
                                           uint32_t event);
