#include "arch/places.h"

#include "arch/machine.h"

#include <strings.h>

enum { FIRST_DWARF_VECTOR = 17 };

static const struct {
    const char *name;
    unsigned dwarf_number;
} integers[INTEGER_REGISTERS] = {{"rdi", 5}, {"rsi", 4}, {"rdx", 1}, {"rcx", 2}, {"r8", 8}, {"r9", 9}};

uint16_t place_of_integer(size_t index)
{
    return (uint16_t)(offsetof(struct registers, arguments) + index * sizeof(uint64_t));
}

uint16_t place_of_vector(size_t index)
{
    return (uint16_t)(offsetof(struct registers, vectors) + index * 2 * sizeof(uint64_t));
}

uint16_t place_of_return_address(void)
{
    return offsetof(struct registers, return_address);
}

uint16_t place_of_stack_slot(size_t index)
{
    return (uint16_t)(place_of_return_address() + (index + 1) * sizeof(uint64_t));
}

bool place_of_dwarf_register(unsigned number, uint16_t *out)
{
    for (size_t i = 0; i < INTEGER_REGISTERS; i++)
        if (integers[i].dwarf_number == number) {
            *out = place_of_integer(i);
            return true;
        }
    *out = place_of_vector(number - FIRST_DWARF_VECTOR);
    return number - FIRST_DWARF_VECTOR < VECTOR_REGISTERS;
}

bool place_of_register(const char *name, uint16_t *out)
{
    for (size_t i = 0; i < INTEGER_REGISTERS; i++)
        if (strcasecmp(integers[i].name, name) == 0)
            return place_of_dwarf_register(integers[i].dwarf_number, out);
    return strncasecmp(name, "xmm", 3) == 0 && name[3] >= '0' && !name[4] &&
           place_of_dwarf_register(FIRST_DWARF_VECTOR + (unsigned)(name[3] - '0'), out);
}
