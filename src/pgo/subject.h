// The binary that a profile is made for, with all that is read from it.
#pragma once

#include "pgo/probes.h"
#include "pgo/source.h"

struct subject_options {
    const char *path;
    const char *debug_path;   // NULL to look for one if the binary has no DWARF
    const char *package_path; // of split DWARF; NULL for PATH.dwp, if that exists
    bool ignores_probes;
};

struct pgo_subject {
    struct elf_file *file, *debug;
    struct dwarf *dwarf;
    struct interner *names;
    struct frame_table frames;
    struct image image;
    struct source source;
    bool has_probes;
    struct probes probes; // empty until subject_read_probes()
    struct map sampled;   // from the names of the functions that samples touch, to one of their parts
};

// `names` must outlive the subject.
MUST_CHECK struct error *pgo_subject_create(const struct subject_options *options, struct interner *names,
                                            struct pgo_subject **out);
void pgo_subject_destroy(struct pgo_subject *subject);
SCOPE_DESTROYS(pgo_subject)

void subject_note_sampled(struct pgo_subject *subject, spot at);
// Those of the sampled functions.
MUST_CHECK struct error *subject_read_probes(struct pgo_subject *subject);

static inline struct frame subject_frame(const struct pgo_subject *subject, frame_id id)
{
    return subject->frames.list.items[id];
}

// These append frames, outermost first. The first two leave out the innermost one.
void subject_push_inliners(struct pgo_subject *subject, node_id inliners, id_vector *out);
void subject_push_probe_inliners(struct pgo_subject *subject, uint32_t copy, id_vector *out);
// False if the instruction has no frames, or no call probe.
bool subject_push_call(struct pgo_subject *subject, spot call, id_vector *out);

// The node that the frames of `callers` lead to, for a function `name` that the last of them calls.
struct profile_node *subject_descend(const struct pgo_subject *subject, struct profile *profile,
                                     const id_vector *callers, name_id name);
