// How a profile's counts are spread, which tells a compiler what is hot and a user whether there were enough samples.
#pragma once

#include "model/profile.h"

enum { SUMMARY_CUTOFF_COUNT = 16, SUMMARY_SCALE = 1000000 };

// The `number` largest counts, none less than `least`, make up `cutoff` millionths of the total.
struct summary_entry {
    uint64_t cutoff, least, number;
};

struct profile_summary {
    uint64_t total, largest, largest_head, count_number, function_number;
    struct summary_entry entries[SUMMARY_CUTOFF_COUNT];
};

// The contexts of a function count as one.
struct profile_summary profile_summarize(const struct profile *profile);
// `least` of the first entry at or past `cutoff`, which must be less than SUMMARY_SCALE.
uint64_t summary_count_at(const struct profile_summary *summary, uint64_t cutoff);

// The mean count of a place, in the sparsest of the dense functions that hold `cutoff` millionths of all counts.
double profile_density(const struct profile *profile, uint64_t cutoff);
