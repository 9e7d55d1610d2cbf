// Where the calling convention puts arguments, as the `place` of a struct capture. Zero is a valid place.
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

enum { INTEGER_REGISTERS = 6, VECTOR_REGISTERS = 8, STACK_SLOT_LIMIT = 4096 };

// These count from zero.
uint16_t place_of_integer(size_t index);
uint16_t place_of_vector(size_t index);
uint16_t place_of_stack_slot(size_t index);

uint16_t place_of_return_address(void);
// False for a register that holds no argument.
bool place_of_register(const char *name, uint16_t *out);
bool place_of_dwarf_register(unsigned number, uint16_t *out);
