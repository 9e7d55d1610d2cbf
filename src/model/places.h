// Turns the addresses of a recorded process into places. One thread at a time.
#pragma once

#include "model/samples.h"
#include "symbols/address_space.h"

// An address stands for one or more consecutive places, innermost first: its inlined frames, then its function.
enum { PLACE_COUNT_BITS = 6, PLACE_COUNT_LIMIT = (1 << PLACE_COUNT_BITS) - 1 };

struct places {
    struct samples *samples;
    struct dsos *dsos;
    bool inlines;
    // The rest is private.
    VECTOR(struct dso_places) by_dso;
    struct map unmapped;
};

// The arguments must outlive it.
struct places *places_create(struct samples *samples, struct dsos *dsos, bool inlines);
void places_destroy(struct places *places);

// The first place, shifted, and their count; zero if nothing is mapped there.
uint32_t places_look_up(struct places *places, const struct address_space *space, uint64_t address);

// The place of an address that lies in no map.
place_id places_unmapped(struct places *places, uint64_t address);
// Whether there are more places than an address can stand for, or than the input may have.
bool places_overflow(const struct places *places);
