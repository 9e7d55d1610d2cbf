// How many bytes of machine code a function takes, as exactly for a calling context as the binary tells.
#pragma once

#include "pgo/subject.h"

struct sizes {
    struct pgo_subject *subject;
    // From a function outward through what it is inlined in. A key is a frame: the caller, and the place of the call.
    struct trie inliners;
    VECTOR(uint64_t) bytes; // by node, plus one; zero where it is not known
};

// Measures the sampled functions.
void sizes_init(struct sizes *sizes, struct pgo_subject *subject);
void sizes_fini(struct sizes *sizes);
SCOPE_FINISHES(sizes)

// Without what is inlined in it.
uint32_t sizes_of(struct sizes *sizes, struct profile *profile, const struct profile_node *context);
