// Opens events with perf_event_open(2), and empties the rings that they fill: one for each processor.
#pragma once

#include "base/running.h"

#include <linux/perf_event.h>

struct ring {
    int cpu, descriptor;
    struct perf_event_mmap_page *page;
};

// An event on one thread and processor.
struct ring_source {
    int descriptor;
    uint32_t event; // its place among the attributes
    uint64_t id;
};

struct rings {
    size_t size; // of each ring's data
    VECTOR(struct ring) list;
    VECTOR(struct ring_source) sources;
    // Of the call that failed.
    int failure;
    uint32_t failed_event;
    bool failed_to_map;
};

// A tid of -1 stands for all. False if the kernel refused; either way, release the rings.
bool rings_open(struct rings *rings, const struct perf_event_attr *attrs, size_t count, const pid_vector *tids,
                size_t size);
void rings_fini(struct rings *rings);

void rings_enable(const struct rings *rings, bool enabled);
// A record is valid during its call.
void rings_give(struct rings *rings, void (*take)(void *context, const uint8_t *record), void *context);
