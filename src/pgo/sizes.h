// How many bytes of machine code a function takes, as exactly for a calling context as the binary tells.
#pragma once

#include "pgo/subject.h"

// Functions are spread over shards by name, so that several workers can build them.
enum { SIZE_SHARD_COUNT = 32 };

struct size_shard {
    // From a function outward through what it is inlined in. A key is a frame: the caller, and the place of the call.
    struct trie inliners;
    VECTOR(uint64_t) bytes;           // by node, plus one; zero where it is not known
    VECTOR(struct size_piece) pieces; // that wait to go in
};

struct sizes {
    struct pgo_subject *subject;
    struct size_shard shards[SIZE_SHARD_COUNT];
    const struct size_shard *stand_in; // NULL until it is needed
    VECTOR(struct size_link) links;
    VECTOR(frame_id) own_frames; // by name, plus one
};

// Measures the sampled functions. See workers_count() for `jobs`.
void sizes_init(struct sizes *sizes, struct pgo_subject *subject, size_t jobs);
void sizes_fini(struct sizes *sizes);
SCOPE_FINISHES(sizes)

// Without what is inlined in it.
uint32_t sizes_of(struct sizes *sizes, struct profile *profile, const struct profile_node *context);
