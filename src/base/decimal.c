#include "base/decimal.h"

#include <string.h>

#define TEN(row, a, b)                                                                                              \
    row(a, b, 0), row(a, b, 1), row(a, b, 2), row(a, b, 3), row(a, b, 4), row(a, b, 5), row(a, b, 6), row(a, b, 7), \
        row(a, b, 8), row(a, b, 9)
#define HUNDRED(row, a)                                                                                             \
    TEN(row, a, 0), TEN(row, a, 1), TEN(row, a, 2), TEN(row, a, 3), TEN(row, a, 4), TEN(row, a, 5), TEN(row, a, 6), \
        TEN(row, a, 7), TEN(row, a, 8), TEN(row, a, 9)
#define THOUSAND(row)                                                                                     \
    HUNDRED(row, 0), HUNDRED(row, 1), HUNDRED(row, 2), HUNDRED(row, 3), HUNDRED(row, 4), HUNDRED(row, 5), \
        HUNDRED(row, 6), HUNDRED(row, 7), HUNDRED(row, 8), HUNDRED(row, 9)
#define PADDED(a, b, c) {(a) ? '0' + (a) : ' ', (a) + (b) ? '0' + (b) : ' ', '0' + (c), '.'}
#define DECIMALS(a, b, c) {'0' + (a), '0' + (b), '0' + (c), ' '}

const char padded_numbers[1000][4] = {THOUSAND(PADDED)};
const char three_decimals[1000][4] = {THOUSAND(DECIMALS)};

enum { DIGITS_LIMIT = 20 };

char *put_number(char *at, uint64_t value, size_t width)
{
    size_t count = 1;
    for (uint64_t limit = 10; value >= limit && ++count < DIGITS_LIMIT;)
        limit *= 10;
    for (; width > count; width--)
        *at++ = ' ';
    char *end = at + count, *digit = end;
    for (; value >= 1000; value /= 1000)
        memcpy(digit -= 3, three_decimals[value % 1000], 3);
    for (const char *from = three_decimals[value] + 3; digit > at;)
        *--digit = *--from;
    return end;
}
