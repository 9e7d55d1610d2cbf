// The names of the kernel's generic events.
#pragma once

#include "formats/perf/file.h"

// Sets the type and the config. Takes perf's short names too, and rHEX for a raw event. False if it is unknown.
bool perf_event_from_name(const char *name, struct perf_event_attr *attr);
// As its recorder named it, else by its numbers. The caller frees it.
char *perf_event_name(const struct perf_file *file, const struct perf_event *event);
// Whether its period is in nanoseconds.
bool perf_event_is_clock(const struct perf_event_attr *attr);
