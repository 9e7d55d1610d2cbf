// The step from one amount to another, as text.
#pragma once

#include "views/table.h"
#include "views/words.h"

static inline uint64_t change_size(uint64_t before, uint64_t after)
{
    return after > before ? after - before : before - after;
}

// With its sign, unless it is zero.
struct short_text change_amount(uint64_t before, uint64_t after, enum unit unit);
// The same; or "new" if it was zero.
struct short_text change_percent(uint64_t before, uint64_t after);
// If the output has colour, red for more and green for less.
void table_change(struct table *table, const char *text);
