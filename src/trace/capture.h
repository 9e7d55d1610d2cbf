// Decides, for each function, which values its stub logs.
#pragma once

#include "model/rules.h"
#include "runtime/protocol.h"
#include "trace/signature.h"

struct capturer {
    struct rules *rules;
    bool is_automatic; // -a
    struct interner details;
};

struct captures {
    struct capture list[CAPTURE_LIMIT];
    uint16_t count;
    uint8_t result_parts;
    uint8_t plain_result_size; // zero unless the result is just the low bytes of its register
    bool has_callsite;         // the return address follows the arguments
    bool has_pointers;         // that may be functions'
    bool lacks_types;          // that were asked for
};

// Finds what is wrong with the specifications in the rules.
MUST_CHECK struct error *capturer_init(struct capturer *capturer, struct rules *rules, bool is_automatic);
void capturer_fini(struct capturer *capturer);

// Whether the options ask for arguments or results.
bool capturer_is_needed(const struct capturer *capturer);
// Also gives the function its types in the catalog. `binary` has its code, and is NULL for a library call.
void capturer_plan(struct capturer *capturer, function_id id, struct binary *binary, struct captures *out);
