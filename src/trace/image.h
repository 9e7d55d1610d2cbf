// A traced process, from one exec to the next: which files it has where.
#pragma once

#include "base/running.h"
#include "trace/coroutines.h"
#include "trace/planner.h"
#include "trace/stacks.h"

struct placement {
    uint64_t bias, dynamic;
    struct traced_file *file;
};

struct image {
    struct planner *planner;
    VECTOR(struct placement) placements; // in the order of loading
    struct coroutines coroutines;
    struct running_maps maps;                // while modules are being added
    VECTOR(struct running_mapping) mappings; // those of `maps`
    struct address_space space;              // empty until a stack is unwound
    size_t thread_count;
    uint64_t exit_time; // zero unless it has called _exit
};

// A copy of `parent`, which may be NULL.
struct image *image_create(struct planner *planner, const struct image *parent);
void image_destroy(struct image *image);

// `tid` is a thread that waits for the plan.
void image_add_module(struct image *image, int32_t tid, const struct module_place *place);
struct plan image_plan(struct image *image, const struct module_place *place);

void image_plan_all(struct image *image);

// NULL if no file has code there.
const struct placement *image_placement_at(const struct image *image, uint64_t address);
// Sets `out` to those levels of a stack that are traced functions, outermost first.
void image_frames_of(const struct image *image, const struct level *levels, size_t count, frame_vector *out);
// Whether the code at `address` belongs to the function.
bool image_function_holds(const struct image *image, function_id id, uint64_t address);

// Turn the data of a record into notes in `store`, and return the event's `note`.
uint32_t image_entry_note(struct image *image, function_id id, struct cursor *data, bool is_tail_call,
                          byte_vector *store);
uint32_t image_exit_note(struct image *image, function_id id, struct cursor data, byte_vector *store);
