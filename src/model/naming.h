// Numbers the names of functions in the order in which it meets them, since views take functions of one name for one.
#pragma once

#include "model/catalog.h"

// All zeroes is empty.
struct naming {
    struct interner names;
    VECTOR(function_id) firsts; // by number: the first function that had it
    VECTOR(uint32_t) numbers;   // by function, plus one; zero until it has been met
};

void naming_fini(struct naming *naming);
uint32_t naming_meet(struct naming *naming, struct catalog *catalog, function_id function);

static inline uint32_t naming_number(struct naming *naming, struct catalog *catalog, function_id function)
{
    return LIKELY(function < naming->numbers.count && naming->numbers.items[function])
               ? naming->numbers.items[function] - 1
               : naming_meet(naming, catalog, function);
}
