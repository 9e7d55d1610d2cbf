// Makes a recording out of records in the kernel's form. It puts them in order, turns each copy of a stack into a call
// chain, and at the end stores the symbols that were hit.
#pragma once

#include "base/rings.h"
#include "formats/perf/records.h"
#include "sample/tap.h"
#include "symbols/unwind.h"

struct sample_sink_options {
    const char *path; // see file_create_recording()
    // As they were opened, with times of the monotonic clock. The file's have call chains in place of stacks.
    const struct perf_events *events;
    bool is_plain;          // not compressed
    int descriptor;         // if not zero, an empty file to write to instead
    struct sample_tap *tap; // if not NULL, it gets the samples in place of the file
};

struct sample_summary {
    uint64_t samples, lost, joined, size;
    uint64_t stack_ends[UNWIND_END_COUNT]; // of the stacks that were walked; joined ones are whole
};

struct sample_sink;

// What the options point to must outlive the sink.
MUST_CHECK struct error *sample_sink_create(const struct sample_sink_options *options, struct sample_sink **out);
void sample_sink_destroy(struct sample_sink *sink);
SCOPE_DESTROYS(sample_sink)

// Announces the threads and maps of a process that is running already.
void sample_sink_add_process(struct sample_sink *sink, int32_t pid);
// Empties the rings.
void sample_sink_drain(struct sample_sink *sink, struct rings *rings);
// Call it before each emptying of all the rings. True asks for the next round within a few milliseconds.
bool sample_sink_begin_round(struct sample_sink *sink);
MUST_CHECK struct error *sample_sink_end_round(struct sample_sink *sink);
MUST_CHECK struct error *sample_sink_finish(struct sample_sink *sink, const struct notices *notices,
                                            struct sample_summary *out);

// ---- For a sampler that makes its own samples ----

// Has `see` called with every other record as it takes effect; NULL for nobody.
void sample_sink_observe(struct sample_sink *sink, void (*see)(void *context, const struct perf_record *record),
                         void *context);
// Makes all records that have been added take effect.
void sample_sink_catch_up(struct sample_sink *sink);
// Sets `out` to the callers of a thread's innermost frame.
enum unwind_end sample_sink_unwind(struct sample_sink *sink, int32_t pid, int32_t tid, const struct stack_copy *stack,
                                   struct unwind_state *state, struct unwind_result *out);
// A sample of the first event, which takes effect at once.
void sample_sink_write(struct sample_sink *sink, const struct perf_sample *sample);

#if defined(__aarch64__)
#define UNWIND_THIS_MACHINE UNWIND_ARM64
#else
#define UNWIND_THIS_MACHINE UNWIND_X86_64
#endif
