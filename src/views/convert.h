// A recording in one of the formats of llvm-xray's convert.
#pragma once

#include "base/output.h"
#include "model/query.h"

enum convert_format { CONVERT_RAW, CONVERT_YAML, CONVERT_TRACE_EVENT };

struct convert_options {
    enum convert_format format;
    bool has_names; // in place of XRay's ids. Other recordings always get names, since nothing else knows their ids.
    bool by_time;
};

// A single XRay log that no filter touches keeps all its records in raw and YAML, whether they pair up or not.
MUST_CHECK struct error *convert_print(struct query *query, const struct convert_options *options,
                                       const struct notices *notices, struct output *out);
