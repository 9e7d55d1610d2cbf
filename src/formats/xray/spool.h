// A temporary file of decoded records, grouped by thread, for logs that are slow to read one thread at a time.
#pragma once

#include "formats/xray/log.h"

struct xray_spool {
    int descriptor;
    uint64_t size;
    size_t held; // bytes that wait to be written
    struct xray_survey survey;
    VECTOR(struct xray_batch) waiting; // by thread
};

// Release the spool even on failure.
MUST_CHECK struct error *xray_spool_init(struct xray_spool *spool);
MUST_CHECK struct error *xray_spool_add(struct xray_spool *spool, const struct xray_record *record,
                                        const uint8_t *notes);
// From here on, the log is read from the spool's file.
MUST_CHECK struct error *xray_spool_finish(struct xray_spool *spool, struct xray_log *log);
void xray_spool_fini(struct xray_spool *spool);
SCOPE_FINISHES(xray_spool)
