#include "views/style.h"

#include "base/clock.h"
#include "base/text.h"

#include <stdio.h>

const char *color_code(enum color color)
{
    static const char *const codes[COLOR_COUNT] = {"\033[91m", "\033[32m", "\033[94m", "\033[33m",
                                                   "\033[35m", "\033[36m", "\033[1m",  "\033[90m"};
    return codes[color];
}

char *put_timestamp(char *at, uint64_t nanoseconds)
{
    at = put_number(at, nanoseconds / SECOND, 8);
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
