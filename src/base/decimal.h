// Writes numbers many times as fast as printf().
#pragma once

#include <stddef.h>
#include <stdint.h>

// "  7." and "007 "
extern const char padded_numbers[1000][4], three_decimals[1000][4];

// Aligned to the right. Returns the end.
char *put_number(char *at, uint64_t value, size_t width);
