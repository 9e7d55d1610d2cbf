// Spreads an input that must be read and used in order over several workers. Each takes a piece in its turn, works on
// it while the others do the same, and delivers it in its turn. So the result does not depend on their number.
#pragma once

#include <stdbool.h>
#include <stddef.h>

struct relay;

// Each gets its worker's part. No two calls of `take` overlap, and no two of `deliver`.
struct relay_steps {
    bool (*take)(void *part, struct relay *relay); // false if nothing follows this piece
    void (*work)(void *part);
    bool (*deliver)(void *part); // false drops all later pieces
};

// Returns when all is delivered. `count` is from workers_count().
void relay_run(const struct relay_steps *steps, void *parts, size_t part_size, size_t count);
// For `take`, before it changes what the other steps read: waits until all earlier pieces are delivered.
void relay_drain(struct relay *relay);
