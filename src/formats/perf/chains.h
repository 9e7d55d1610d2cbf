// Turns the call chain, the stack copy or the branches of a sample into places.
#pragma once

#include "formats/perf/processes.h"
#include "model/places.h"
#include "symbols/unwind.h"

// Set the first five and leave the rest zero. Each thread needs its own, with its own unwinder.
struct chain_reader {
    struct places *places;
    const struct address_space *kernel;
    struct unwinder *unwinder; // NULL for a machine whose stacks cannot be walked; freed with the reader
    enum unwind_machine machine;
    bool has_call_sites; // the recorder has turned return addresses into those of the calls
    // While it recalls, it uses only what it has seen before, and of an address space only the version. So it touches
    // nothing that another thread may change. If that was not enough, it sets `has_missed`, and the places are wrong.
    bool recalls, has_missed;
    enum unwind_end walk_end; // of the last chain; UNWIND_WHOLE if there was no stack to walk
    struct unwind_result unwound;
    struct address_cache cache;
};

void chain_reader_fini(struct chain_reader *reader);

// These append to `out`, innermost first. A chain is false if a caller lay in no map, and ends there.
void chain_read_place(struct chain_reader *reader, const struct address_space *user, const struct perf_sample *sample,
                      place_vector *out);
bool chain_read(struct chain_reader *reader, const struct address_space *user, const struct perf_event_attr *attr,
                const struct perf_sample *sample, place_vector *out);
// Appends one place.
void chain_read_branch_end(struct chain_reader *reader, const struct address_space *user, uint64_t address,
                           place_vector *out);

// Walks a sample's copy of the stack, and leaves `state` where that ended. False if it has no registers of user code.
bool perf_sample_unwind(struct unwinder *unwinder, enum unwind_machine machine, const struct address_space *space,
                        const struct perf_event_attr *attr, const struct perf_sample *sample,
                        struct unwind_state *state, struct unwind_result *out, enum unwind_end *end);
