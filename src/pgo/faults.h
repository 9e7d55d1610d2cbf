// Counts what is wrong with samples, to say each kind once.
#pragma once

#include "pgo/image.h"

enum fault {
    FAULT_FRAME_EDGE,
    FAULT_BOGUS_TIP,
    FAULT_BAD_RETURN_ADDRESS,
    FAULT_HALF_OUTSIDE,
    FAULT_NOT_STRAIGHT,
    FAULT_CALL_NOT_ON_STACK,
    FAULT_RETURN_WITHOUT_CALL,
    FAULT_NO_FUNCTION,
    FAULT_NO_CALL_PROBE,
    FAULT_COUNT,
};

enum fault_unit { OF_SAMPLES, OF_RANGES, OF_BRANCHES, OF_CONTEXTS, FAULT_UNIT_COUNT };

// All zeroes is empty.
struct faults {
    uint64_t totals[FAULT_UNIT_COUNT];
    struct map counts[FAULT_COUNT]; // by spot
};

void faults_add(struct faults *faults, enum fault fault, spot at, uint64_t count);
void faults_say(const struct faults *faults, const struct image *image, bool lists_addresses,
                const struct notices *notices);
void faults_fini(struct faults *faults);
SCOPE_FINISHES(faults)
