// The pseudo probes that clang's -fpseudo-probe-for-profiling leaves in a binary: marks on basic blocks and calls.
#pragma once

#include "pgo/frames.h"
#include "pgo/image.h"

enum { PROBE_ENTRY_INDEX = 1 };

struct probe {
    spot at;
    uint32_t index, discriminator;
    uint32_t copy : 31, is_call : 1;
    uint32_t next_here; // the id of the next probe at this spot
};

// One copy of a function: on its own, or inlined in another copy. Its probes have consecutive ids.
struct probe_copy {
    uint32_t inliner; // zero for none
    uint32_t site;    // the index of the inliner's call probe
    name_id name;
    uint32_t first_probe, probe_count;
    uint64_t checksum;
};

// Id zero is none, for probes and for copies.
struct probes {
    VECTOR(struct probe) list;
    VECTOR(struct probe_copy) copies;
    struct map first_at; // by spot
};

bool probes_are_in(const struct elf_file *file);
// Reads the probes of the functions whose GUIDs are in `wanted`.
MUST_CHECK struct error *probes_read(struct probes *probes, const struct image *image, const struct map *wanted,
                                     struct interner *names);
void probes_fini(struct probes *probes);

#define probes_each(probe, probes, at)                                                        \
    for (const struct probe *probe = (probes)->list.items + map_get(&(probes)->first_at, at); \
         probe != (probes)->list.items; probe = (probes)->list.items + probe->next_here)

// NULL if the instruction has none.
const struct probe *probes_call_at(const struct probes *probes, spot at);
