// Reads branch samples from the text of `perf script --show-mmap-events -F ip,brstack`.
#pragma once

#include "base/output.h"
#include "pgo/unwinder.h"

// Which samples of an input count, and how it is read.
struct sample_selection {
    bool is_kernel;
    bool has_pid;
    int64_t pid;
    string_vector events;    // empty for all
    struct output *mappings; // where each mapping is listed, or NULL
    uint64_t jobs;           // see workers_count()
};

// Whether a mapping is of the binary. The build id is in hexadecimal, and may be empty or padded with zeroes.
bool selection_has_mapping(const struct sample_selection *selection, const struct image *image, const char *path,
                           const char *build_id);
void selection_show_mapping(const struct sample_selection *selection, const char *path, uint64_t start);

MUST_CHECK struct error *script_read(const char *path, const struct sample_selection *selection,
                                     const struct image *image, struct virtual_unwinder *unwinder,
                                     const struct notices *notices);
