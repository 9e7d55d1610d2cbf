// Chooses whole samples by their process, thread and processor.
#pragma once

#include "model/samples.h"

enum choice_subject { CHOICE_PID, CHOICE_TID, CHOICE_CPU, CHOICE_PROCESS_NAME, CHOICE_THREAD_NAME, CHOICE_COUNT };

// As the user wrote them: lists such as 1,3-5, or regular expressions. All zeroes lets everything through.
struct sample_choice_options {
    string_vector included[CHOICE_COUNT], excluded[CHOICE_COUNT];
};

struct sample_choice {
    VECTOR(struct choice_test) tests;
    VECTOR(uint8_t) verdicts; // by thread
};

// Release the choice even on failure.
MUST_CHECK struct error *sample_choice_init(struct sample_choice *choice, const struct sample_choice_options *options);
void sample_choice_fini(struct sample_choice *choice);
SCOPE_FINISHES(sample_choice)

bool sample_choice_keeps(struct sample_choice *choice, const struct samples *samples, const struct sample *sample);
