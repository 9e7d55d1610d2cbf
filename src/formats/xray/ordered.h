// The records of all of a log's threads as one sequence, with nothing paired or left out.
#pragma once

#include "formats/xray/log.h"

// Returns whether to go on. `notes` are those that the records refer to.
typedef bool xray_record_consumer(void *context, const struct xray_record *records, size_t count, const uint8_t *notes);

// In the order of the file; for a flight recorder's, thread by thread. If `by_time`, that order only breaks ties, and a
// thread whose own times are out of order is held in memory.
MUST_CHECK struct error *xray_log_in_order(const struct xray_log *log, bool by_time, xray_record_consumer *consume,
                                           void *context);
