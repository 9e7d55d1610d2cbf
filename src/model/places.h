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
    struct address_cache cache;
};

// The arguments must outlive it.
struct places *places_create(struct samples *samples, struct dsos *dsos, bool inlines);
void places_destroy(struct places *places);

// The first place, shifted, and their count; zero if nothing is mapped there.
uint32_t places_look_up(struct places *places, const struct address_space *space, uint64_t address);

// Appends the address's places to the stream's frames. False if nothing is mapped there.
static inline bool places_add(struct places *places, const struct address_space *space, uint64_t address,
                              struct sample_stream *stream)
{
    struct address_entry *entry = address_cache_entry(&places->cache, space->version, address);
    if (UNLIKELY(!address_entry_holds(entry, space->version, address)))
        *entry = (struct address_entry){address, space->version, places_look_up(places, space, address)};
    uint32_t count = entry->value & PLACE_COUNT_LIMIT, first = entry->value >> PLACE_COUNT_BITS;
    place_id *out = vector_reserve(&stream->frames, PLACE_COUNT_LIMIT);
    *out = first;
    for (uint32_t i = 1; UNLIKELY(i < count); i++)
        out[i] = first + i;
    stream->frames.count += count;
    return count;
}

// Appends a place for an address that lies in no map.
void places_add_unmapped(struct places *places, uint64_t address, struct sample_stream *stream);
// Whether there are more places than an address can stand for.
bool places_overflow(const struct places *places);
