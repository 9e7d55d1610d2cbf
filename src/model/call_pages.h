// One task of a query as pages that can be read in any order, with one of them in memory. Where the source can seek, a
// page is a place in it. Else the pages are kept in a temporary file.
#pragma once

#include "model/query.h"

struct call_page {
    uint64_t place; // a mark of the source, or an offset in the temporary file
    uint64_t last_time;
    uint32_t count, size;        // of events, and of bytes in that file
    uint32_t depth, least_depth; // how many calls are open at its start; and at least, from there to its end
};

struct call_pages {
    VECTOR(struct call_page) list;
    bool is_complete;
    // The rest is private.
    struct call_source *indexer, *seeker;
    int spool;
    uint64_t spool_size;
    uint32_t depth;
    byte_vector bytes;
    struct call_buffer loaded;
    size_t loaded_page; // plus one
};

// The list is empty at first.
MUST_CHECK struct error *call_pages_create(struct query *query, uint32_t task, struct call_pages **out);
void call_pages_destroy(struct call_pages *pages);
SCOPE_DESTROYS(call_pages)

// Lists one more page, or finds that the list is complete.
MUST_CHECK struct error *call_pages_extend(struct call_pages *pages);
// The batch is valid until another page is loaded.
MUST_CHECK struct error *call_pages_load(struct call_pages *pages, size_t page, struct call_batch *out);
