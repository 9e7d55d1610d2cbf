// The figures of the HTML page, as the JSON that assets/page_data.js reads.
#pragma once

#include "model/comparison.h"

// All threads, one thread, or a side of a comparison.
struct page_view {
    const char *label; // printable
    struct outline outline;
};

struct page {
    struct query *query; // of a comparison, B's
    VECTOR(struct page_view) views;
    size_t thread_count;                 // also those that have no view
    struct map histograms;               // counts, by histogram_key() with the view for the group
    const struct comparison *comparison; // NULL for one recording; else the views are A and B
};

// A view gets no more than `budget` frames in each direction, and half as many functions and pairs of them. The views
// of single threads share one budget.
void page_data_write(const struct page *page, size_t budget, byte_vector *out);
