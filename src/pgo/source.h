// What DWARF says of an image's code. A unit is read, and a function's lines are, when they are first asked for.
#pragma once

#include "model/trie.h"
#include "pgo/dwarf/entries.h"
#include "pgo/frames.h"
#include "pgo/image.h"

// One address range of a function. Functions of the same name count as one.
struct part {
    spot start, end;
    name_id name;
    uint32_t next_of_function;
    uint32_t unit;
    const uint8_t *entry; // the function's, in the unit
    bool has_lines;
};

// Zero is none.
typedef uint32_t part_id;

// Where an instruction came from. Discriminators are as DWARF has them.
struct origin {
    bool is_known;
    node_id inliners; // the frames that it is inlined in, as a path of `chains`
    struct frame own;
};

struct source_unit;
struct source_step;

struct source {
    struct image *image;
    struct dwarf *dwarf;
    struct interner *names;
    struct frame_table *frames;
    struct trie chains; // of frame ids
    VECTOR(struct part) parts;
    bool is_for_gcc;
    struct error *error; // from the first unit that could not be read
    // The rest is private.
    dwarf_range_vector ranges;
    VECTOR(struct source_unit) units;
    VECTOR(struct source_step) steps;
    struct map first_parts, gathered, stem_heads, callees;
    id_vector stem_links;
};

// The arguments must outlive the source.
void source_init(struct source *source, struct image *image, struct dwarf *dwarf, struct interner *names,
                 struct frame_table *frames);
void source_fini(struct source *source);

// The instruction's part.
part_id source_part(struct source *source, spot at);
// The first of all the parts that have this one's name; `next_of_function` leads to the others.
part_id source_function(struct source *source, part_id part);
// Afterwards `parts` holds those of the whole binary.
void source_read_all(struct source *source);
// The compiler that made a function of `parts`, as it calls itself: "GNU C17 12.2.0 -O2". Empty if that is unknown.
const char *source_compiler(struct source *source, name_id function);

// Whether a function is entered at `at`, and by what name calls know it.
bool source_callee(struct source *source, spot at, name_id *out);
// Whether the instruction is among a part's first two, or is a return or just before one. There, a stack that was
// walked by frame pointers lacks a frame.
bool source_is_frame_edge(struct source *source, spot at);

struct origin source_origin(struct source *source, step_id step);

// ---- Discriminators ----

// What tells apart the blocks of one line, without what later passes packed in beside it.
profile_place source_base_place(const struct source *source, profile_place place);
// How many times the loop optimiser copied the instruction.
uint32_t source_duplication(const struct source *source, profile_place place);
// In a build with probes, the discriminator of a call holds the index of the call's probe.
uint32_t discriminator_probe_index(uint32_t discriminator);
