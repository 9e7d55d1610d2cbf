// The comments that read= and -W put on a thread's calls.
#pragma once

#include "model/calls.h"
#include "model/trigger.h"
#include "runtime/protocol.h"

enum { READING_FIGURES = 3, COUNTERS_OF_A_READING = 2 };

// All zeroes to start with.
struct readings {
    VECTOR(struct start_of_call {
        uint64_t stack;
        uint32_t kinds;
        int64_t figures[READING_KINDS][READING_FIGURES];
    }) starts;
    int counters[READING_KINDS][COUNTERS_OF_A_READING]; // descriptors, plus one
    char *comment;                                      // for the next entry or exit
};

// Fails unless this machine can give all the readings that the triggers ask for.
MUST_CHECK struct error *readings_check(const trigger_vector *triggers);

void readings_fini(struct readings *readings);
void readings_take(struct readings *readings, int32_t tid, const struct read_question *question);
void readings_note_cpu(struct readings *readings, uint32_t cpu);
void readings_note_variable(struct readings *readings, const char *name, int64_t value);
// Gives the comment to the last event.
void readings_attach(struct readings *readings, struct call_buffer *calls);
