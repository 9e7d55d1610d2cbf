#include "views/style.h"

#include "base/text.h"

#include <stdio.h>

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

const char *color_code(enum color color)
{
    static const char *const codes[COLOR_COUNT] = {"\033[91m", "\033[32m", "\033[94m", "\033[33m",
                                                   "\033[35m", "\033[36m", "\033[1m",  "\033[90m"};
    return codes[color];
}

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

char *put_timestamp(char *at, uint64_t nanoseconds)
{
    at = put_number(at, nanoseconds / 1000000000, 8);
    *at++ = '.';
    at = mempcpy(at, three_decimals[nanoseconds / 1000000 % 1000], 3);
    at = mempcpy(at, three_decimals[nanoseconds / 1000 % 1000], 3);
    return mempcpy(at, three_decimals[nanoseconds % 1000], 3);
}

char *put_percent(char *at, uint64_t part, uint64_t whole)
{
    // Close to a tie, printf() decides, since it rounds the exact binary value.
    double percent = whole ? 100.0 * (double)part / (double)whole : 0, hundredths = percent * 100 + 0.5;
    uint64_t rounded = percent < 1e6 ? (uint64_t)hundredths : 0;
    double rest = hundredths - (double)rounded;
    if (rest < 1e-6 || rest > 1 - 1e-6)
        return at + sprintf(at, "%.2f%%", percent);
    at = put_number(at, rounded / 100, 0);
    *at++ = '.';
    at = mempcpy(at, three_decimals[rounded % 100] + 1, 2);
    *at++ = '%';
    return at;
}

char *put_long_amount(char *at, uint64_t value, enum unit unit, bool color)
{
    static const struct {
        const char *name;
        uint64_t thousandth; // in nanoseconds
        enum color color;
    } scales[] = {{"ms", 1000, COLOR_GREEN},
                  {" s", 1000000, COLOR_YELLOW},
                  {" m", 60000000, COLOR_RED},
                  {" h", 3600000000, COLOR_RED}};
    if (unit != UNIT_NANOSECONDS)
        return put_number(at, value, AMOUNT_WIDTH);
    if (!value)
        return (char *)memset(at, ' ', AMOUNT_WIDTH) + AMOUNT_WIDTH;
    size_t row = 0;
    while (row + 1 < COUNT_OF(scales) && value / scales[row].thousandth > 999999)
        row++;
    uint64_t thousandths = value / scales[row].thousandth;
    at = put_number(at, thousandths / 1000, 3);
    *at++ = '.';
    at = mempcpy(at, three_decimals[thousandths % 1000], 4);
    if (!color)
        return stpcpy(at, scales[row].name);
    return stpcpy(stpcpy(stpcpy(at, color_code(scales[row].color)), scales[row].name), COLOR_RESET);
}

void append_printable(byte_vector *text, const char *bytes, size_t size)
{
    SCOPED(memory) char *safe = text_printable_sized(bytes, size);
    append_text(text, safe);
}

void output_amount(struct output *out, uint64_t value, enum unit unit)
{
    output_commit(out, put_amount(output_reserve(out, AMOUNT_ROOM), value, unit, out->color));
}

void output_printable(struct output *out, const char *text)
{
    SCOPED(memory) char *safe = text_printable(text);
    output_text(out, safe);
}

void output_csv_field(struct output *out, const char *text)
{
    bool is_formula = *text && strchr("=+-@", *text), is_quoted = is_formula || strpbrk(text, ",\";");
    output_text(out, is_formula ? "\"'" : is_quoted ? "\"" : "");
    for (; *text; text++)
        output_repeat(out, *text, *text == '"' ? 2 : 1);
    output_text(out, is_quoted ? "\"" : "");
}

struct error *fields_parse(const char *what, const char *text, const void *rows, size_t row_size, size_t row_count,
                           uint32_t *chosen)
{
    if (!text)
        return NULL;
    if (*text != '+')
        *chosen = 0;
    SCOPED(words) struct words words = words_split(text, "+,");
    vector_each (word, &words.list) {
        size_t row = 0;
        if (strcasecmp(*word, "all") == 0) {
            *chosen = (1U << row_count) - 1;
        } else if (strcasecmp(*word, "none") != 0) {
            TRY(text_to_row(what, *word, rows, row_size, row_count, &row));
            *chosen |= 1U << row;
        }
    }
    return NULL;
}
