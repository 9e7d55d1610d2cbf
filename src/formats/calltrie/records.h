// All of a recording but its events, to bytes and back.
#pragma once

#include "model/recording.h"

// How much of each of a recording's lists has been written.
struct records_progress {
    size_t facts, warnings, modules, functions;
    bool is_summary;
    enum unit unit;
};

// Appends what is new in the recording, until `out` holds about `size` bytes. False if more is left.
bool records_write_news(byte_vector *out, size_t size, const struct recording *recording,
                        struct records_progress *progress);
void records_write_task(byte_vector *out, const struct recording *recording, uint32_t task);

// Adds the records to the recording. NULL, or what is wrong with them.
const char *records_read(struct cursor in, struct recording *recording);
