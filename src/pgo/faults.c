#include "pgo/faults.h"

#include "model/profile.h"

#include <inttypes.h>

static const struct {
    enum fault_unit unit;
    const char *text;
} kinds[FAULT_COUNT] = {
    [FAULT_FRAME_EDGE] = {OF_SAMPLES, "samples were taken in a prologue or epilogue, and are left out"},
    [FAULT_BOGUS_TIP] = {OF_SAMPLES, "samples have a stack that starts far from their last branch, which is believed"},
    [FAULT_BAD_RETURN_ADDRESS] = {OF_SAMPLES, "samples have their stack cut at a return address that follows no call"},
    [FAULT_HALF_OUTSIDE] = {OF_RANGES, "ranges have one end outside the binary's code, and are left out"},
    [FAULT_NOT_STRAIGHT] = {OF_RANGES, "ranges run backward or over a jump, and are left out"},
    [FAULT_CALL_NOT_ON_STACK] = {OF_BRANCHES, "branches are calls that the stack does not show"},
    [FAULT_RETURN_WITHOUT_CALL] = {OF_BRANCHES, "branches return to where there is no call, and cut their context"},
    [FAULT_NO_FUNCTION] = {OF_RANGES, "ranges are in code that has no debug information"},
    [FAULT_NO_CALL_PROBE] = {OF_CONTEXTS, "contexts are cut at a call that has no probe"},
};

void faults_add(struct faults *faults, enum fault fault, spot at, uint64_t count)
{
    count_add(map_put(&faults->counts[fault], at), count);
}

static int compare_spots(const void *left, const void *right)
{
    return COMPARE(((const struct map_entry *)left)->key, ((const struct map_entry *)right)->key);
}

void faults_say(const struct faults *faults, const struct image *image, bool lists_addresses,
                const struct notices *notices)
{
    for (size_t fault = 0; fault < FAULT_COUNT; fault++) {
        SCOPED(vector) VECTOR(struct map_entry) places = {0};
        uint64_t count = 0, total = faults->totals[kinds[fault].unit];
        map_each (entry, &faults->counts[fault])
            count_add(&count, vector_push(&places, *entry)->value);
        if (!count)
            continue;
        notices_say(notices, "warning: %.2f%% (%" PRIu64 "/%" PRIu64 ") of %s", 100.0 * (double)count / (double)total,
                    count, total, kinds[fault].text);
        if (!lists_addresses)
            continue;
        vector_sort(&places, compare_spots);
        vector_each (place, &places)
            if (place->key >= SPOT_FIRST)
                notices_say(notices, "  %" PRIu64 " at 0x%" PRIx64, place->value,
                            image_address(image, (spot)place->key));
    }
}

void faults_fini(struct faults *faults)
{
    for (size_t fault = 0; fault < FAULT_COUNT; fault++)
        map_fini(&faults->counts[fault]);
}
