// A path as one line of folded stacks has it, kept up to date during a walk of a trie.
#pragma once

#include "base/vector.h"

// All zeroes is empty.
struct folded_path {
    VECTOR(char) text; // each name and a semicolon; no terminator
    VECTOR(size_t) ends;
};

// Keeps `level` names, and adds this one. A semicolon within it would start a frame, so it becomes a colon.
static inline void folded_path_set(struct folded_path *path, size_t level, const char *name)
{
    vector_reserve(&path->ends, 1);
    path->ends.count = level;
    path->text.count = level ? *vector_last(&path->ends) : 0;
    size_t length = strlen(name);
    char *copy = memcpy(vector_reserve(&path->text, length + 1), name, length + 1);
    while ((copy = strchr(copy, ';')))
        *copy = ':';
    path->text.count += length;
    vector_push(&path->text, ';');
    vector_push(&path->ends, path->text.count);
}

static inline void folded_path_fini(struct folded_path *path)
{
    vector_fini(&path->text);
    vector_fini(&path->ends);
}
SCOPE_FINISHES(folded_path)
