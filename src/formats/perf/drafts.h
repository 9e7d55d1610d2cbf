// Turns samples into places ahead of their turn, on a worker's own thread. The maps may change before that turn comes,
// so a draft supposes those that the worker saw last, and holds only if they are still in force then.
#pragma once

#include "formats/perf/chains.h"

struct draft {
    uint64_t weight;
    int32_t pid, tid;
    uint32_t cpu, version;       // the latter of the process's maps
    uint32_t first_frame, depth; // no places for a record that has no draft
    uint8_t walk_end;
    bool is_broken;
};

enum { DRAFT_PROCESSES = 1024 };

// All zeroes to start with.
struct drafts {
    bool has_callers;
    VECTOR(struct draft) list; // one for each record
    place_vector frames;
    // The rest is private.
    uint32_t versions[DRAFT_PROCESSES]; // by pid; processes that share a slot only spoil each other's drafts
    uint32_t kernel_version, supposed_kernel_version;
};

// Takes the place of the earlier drafts.
void drafts_make(struct drafts *drafts, struct chain_reader *chains, const struct perf_events *events,
                 const struct perf_record *records, size_t count);
void drafts_fini(struct drafts *drafts);

static inline void drafts_note_maps(struct drafts *drafts, int32_t pid, const struct address_space *user,
                                    const struct address_space *kernel)
{
    drafts->versions[(uint32_t)pid % DRAFT_PROCESSES] = user->version;
    drafts->kernel_version = kernel->version;
}

static inline bool drafts_hold(const struct drafts *drafts, const struct draft *draft, const struct address_space *user,
                               const struct address_space *kernel)
{
    return draft->version == user->version && drafts->supposed_kernel_version == kernel->version;
}

// The cache is too large to stay near the processor while a file streams through it. This fetches what
// a sample will need of it, by the maps that the worker saw last.
static inline __attribute__((always_inline)) void drafts_prefetch(const struct drafts *drafts,
                                                                  struct chain_reader *chains,
                                                                  const struct perf_event *event,
                                                                  const struct perf_record *record)
{
    if (event->time_at < 3 * sizeof(uint64_t) || record->size < event->time_at)
        return;
    // As a rule, the address and the thread stand before the time. Where they do not, this is only in vain.
    const uint8_t *fields = record->bytes + event->time_at - 2 * sizeof(uint64_t);
    uint64_t address = perf_word(fields, 0);
    uint32_t version =
        address >> 63 ? drafts->kernel_version : drafts->versions[perf_word(fields, 1) % DRAFT_PROCESSES];
    __builtin_prefetch(address_cache_entry(&chains->cache, version, address));
}
