// The comments that read= and -W put on a thread's calls.
#pragma once

#include "model/calls.h"
#include "runtime/protocol.h"

enum { READING_FIGURES = 5 };

// All zeroes to start with.
struct readings {
    VECTOR(struct start_of_call {
        uint64_t stack;
        int64_t figures[READING_FIGURES];
    }) starts;
    char *comment; // for the next entry or exit
};

void readings_fini(struct readings *readings);
void readings_take(struct readings *readings, int32_t tid, const struct read_question *question);
void readings_note_cpu(struct readings *readings, uint32_t cpu);
// Gives the comment to the last event.
void readings_attach(struct readings *readings, struct call_buffer *calls);
