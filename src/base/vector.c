#include "base/vector.h"

#include "base/memory.h"

void *vector_grow(void *items, size_t item_size, size_t wanted, size_t *capacity)
{
    *capacity = MAX(wanted, *capacity * 2 + 8);
    return memory_require(reallocarray(items, *capacity, item_size));
}
