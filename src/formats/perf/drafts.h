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
