// Between the ticks of a clock and nanoseconds. A frequency is in ticks a second, and must not be zero.
#pragma once

#include "base/clock.h"

// Nanoseconds a tick, as a whole part and a fraction of 2^64, to save a division for each event.
struct tick_length {
    uint64_t whole, fraction;
};

static inline struct tick_length tick_length_at(uint64_t frequency)
{
    __uint128_t rest = (__uint128_t)(SECOND % frequency) << 64;
    return (struct tick_length){SECOND / frequency, (uint64_t)((rest + frequency - 1) / frequency)};
}

static inline uint64_t saturate(__uint128_t value)
{
    return value >> 64 ? UINT64_MAX : (uint64_t)value;
}

// Rounded down.
static inline uint64_t ticks_to_nanoseconds(uint64_t ticks, struct tick_length length)
{
    return saturate((__uint128_t)ticks * length.whole + ((__uint128_t)ticks * length.fraction >> 64));
}

// The fewest ticks that make up as much.
static inline uint64_t ticks_from_nanoseconds(uint64_t nanoseconds, uint64_t frequency)
{
    return saturate(((__uint128_t)nanoseconds * frequency + SECOND - 1) / SECOND);
}
