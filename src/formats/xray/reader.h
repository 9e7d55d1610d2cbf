// An XRay log as a recording.
#pragma once

#include "formats/xray/log.h"
#include "model/pairing.h"

struct xray_reader {
    struct reader reader;
    struct xray_log log; // its threads are the recording's tasks
    bool wants_cpus;
    struct map functions;              // by XRay's id, as unsigned: the catalog's, plus one
    VECTOR(function_id) low_functions; // the same for low ids, quicker to ask
    struct pairing_faults faults;
};

// NULL if the recording is something else.
struct xray_reader *xray_reader_of(const struct recording *recording);
MUST_CHECK struct error *xray_reader_open_calls(struct recording *recording, uint32_t task, struct call_source **out);
