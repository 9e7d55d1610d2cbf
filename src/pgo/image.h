// The machine code of the binary that a profile is for. A function is decoded when an address in it is first asked for.
#pragma once

#include "arch/code.h"
#include "base/map.h"
#include "symbols/elf_file.h"

// An address in the binary, less the image's origin. Spots sort as addresses do.
typedef uint32_t spot;

enum { SPOT_NONE, SPOT_EXTERNAL, SPOT_FIRST };

enum step_kind { STEP_PLAIN, STEP_CALL, STEP_RETURN, STEP_JUMP, STEP_INDIRECT_JUMP };

// An instruction. Ids are dense from one on, so what others know of instructions can lie in arrays.
typedef uint32_t step_id;

struct step {
    spot at;
    uint8_t length;
    uint8_t kind;
};

// From a symbol to the next one.
struct stretch {
    spot start, end;
    const char *name;
    bool is_decoded;
};

enum { STEP_PAGE_SIZE = 1 << 16 };

struct image {
    const struct elf_file *file;
    uint64_t base;           // of the first executable segment, rounded down to a page
    uint64_t first_loadable; // likewise of the first segment that is not at zero
    uint64_t origin;
    spot end;
    bool is_flow_sensitive;
    VECTOR(struct stretch) stretches; // by start; all but one of the names for an address have no extent
    VECTOR(struct step) steps;
    // By spot; zero where none starts, or not yet. Code may lie far apart, so pages where none is known share
    // `no_steps`.
    step_id **step_pages, *no_steps;
};

// Symbols come from `debug`, which may be NULL, if the file has none. Both must outlive the image.
MUST_CHECK struct error *image_init(struct image *image, const struct elf_file *file, const struct elf_file *debug);
void image_fini(struct image *image);

static inline uint64_t image_address(const struct image *image, spot at)
{
    return at < SPOT_FIRST ? at : image->origin + at;
}

// The nearest spot, for an address that lies outside.
static inline spot image_clamp(const struct image *image, uint64_t address)
{
    return address < image->base ? SPOT_EXTERNAL : (spot)MIN(address - image->origin, image->end);
}

static inline step_id *image_slot(const struct image *image, spot at)
{
    return &image->step_pages[at / STEP_PAGE_SIZE][at % STEP_PAGE_SIZE];
}

step_id image_decode(struct image *image, spot at);

// Zero unless an instruction starts at `at`, which is at most the image's end.
static inline step_id image_step(struct image *image, spot at)
{
    step_id id = *image_slot(image, at);
    return LIKELY(id) ? id : image_decode(image, at);
}

// SPOT_EXTERNAL unless an instruction starts at `address`.
static inline spot image_spot(struct image *image, uint64_t address)
{
    uint64_t at = address - image->origin;
    return at < image->end && image_step(image, (spot)at) ? (spot)at : SPOT_EXTERNAL;
}

static inline struct step image_get(const struct image *image, step_id id)
{
    return image->steps.items[id];
}

static inline enum step_kind image_kind(struct image *image, spot at)
{
    return image_get(image, image_step(image, at)).kind;
}

// The first instruction that starts in [from, last], or zero.
static inline step_id image_first(struct image *image, spot from, spot last)
{
    for (spot at = from; at <= last && at < image->end; at++)
        if (image_step(image, at))
            return *image_slot(image, at);
    return 0;
}

static inline step_id image_next(struct image *image, step_id id, spot last)
{
    struct step step = image_get(image, id);
    return image_first(image, step.at + step.length, last);
}

#define image_each(id, image, from, last) \
    for (step_id id = image_first(image, from, last); id; id = image_next(image, id, last))

// The call that returns to `at`, or SPOT_NONE.
spot image_call_before(struct image *image, spot at);
// Whether control can run from `first` to `last` with no branch taken.
bool image_is_straight(struct image *image, spot first, spot last);

// What to add to an address of the file to get that in a process, which mapped executable code from `offset` at
// `start`. False if the file has no code there.
bool image_load_bias(const struct image *image, uint64_t start, uint64_t offset, uint64_t *bias);
