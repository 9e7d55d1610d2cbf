// Turns the call chain, the stack copy or the branches of a sample into places.
#pragma once

#include "formats/perf/processes.h"
#include "model/places.h"
#include "symbols/unwind.h"

struct chain_reader {
    struct places *places;
    const struct address_space *kernel;
    struct unwinder *unwinder; // NULL for a machine whose stacks cannot be walked
    enum unwind_machine machine;
    bool has_call_sites; // the recorder has turned return addresses into those of the calls
    uint64_t stack_ends[UNWIND_END_COUNT];
    struct unwind_result unwound;
};

// These append to the stream's frames, innermost first. A chain is false if a caller lay in no map, and ends there.
void chain_read_place(struct chain_reader *reader, const struct address_space *user, const struct perf_sample *sample,
                      struct sample_stream *stream);
bool chain_read(struct chain_reader *reader, const struct address_space *user, const struct perf_event_attr *attr,
                const struct perf_sample *sample, struct sample_stream *stream);
// Appends one place.
void chain_read_branch_end(struct chain_reader *reader, const struct address_space *user, uint64_t address,
                           struct sample_stream *stream);

// Walks a sample's copy of the stack, and leaves `state` where that ended. False if it has no registers of user code.
bool perf_sample_unwind(struct unwinder *unwinder, enum unwind_machine machine, const struct address_space *space,
                        const struct perf_event_attr *attr, const struct perf_sample *sample,
                        struct unwind_state *state, struct unwind_result *out, enum unwind_end *end);
