// Numbers and colours as the text views show them.
#pragma once

#include "base/decimal.h"
#include "base/output.h"
#include "model/recording.h"
#include "model/trigger.h"

#define COLOR_RESET "\033[0m"

const char *color_code(enum color color);

// For JSON.
static inline const char *unit_name(enum unit unit)
{
    return unit == UNIT_NANOSECONDS ? "nanoseconds" : "plain";
}

// What put_amount() may write: ten columns as a rule, but also colour codes, or up to twenty digits.
enum { AMOUNT_WIDTH = 10, AMOUNT_ROOM = 32 };

// These write at `at`, and return the end.
char *put_timestamp(char *at, uint64_t nanoseconds);        // seconds, in eighteen columns
char *put_percent(char *at, uint64_t part, uint64_t whole); // with two decimals and its sign; of nothing, 0.00%
char *put_long_amount(char *at, uint64_t value, enum unit unit, bool color);

// A time with three decimals and its unit, or a plain number. Zero is left blank.
static inline char *put_amount(char *at, uint64_t value, enum unit unit, bool color)
{
    if (UNLIKELY(value - 1 >= 999999 || unit != UNIT_NANOSECONDS))
        return put_long_amount(at, value, unit, color);
    memcpy(at, padded_numbers[(uint32_t)value / 1000], 4);
    memcpy(at + 4, three_decimals[(uint32_t)value % 1000], 4);
    at[8] = 'u';
    at[9] = 's';
    return at + AMOUNT_WIDTH;
}

// ---- Text that is made in memory. It has no terminator. ----

// Room to put so much. Hand the end of what was written to append_commit().
static inline char *append_reserve(byte_vector *text, size_t size)
{
    return (char *)vector_reserve(text, size);
}

static inline void append_commit(byte_vector *text, const char *end)
{
    text->count = (size_t)((const uint8_t *)end - text->items);
}

static inline void append_text(byte_vector *text, const char *more)
{
    vector_append(text, more, strlen(more));
}

static inline void append_blanks(byte_vector *text, size_t count)
{
    append_commit(text, (char *)memset(append_reserve(text, count), ' ', count) + count);
}

#define append_format(text, ...)                                 \
    do {                                                         \
        SCOPED(memory) char *more_ = memory_format(__VA_ARGS__); \
        append_text(text, more_);                                \
    } while (0)

// Bytes from a recording, made safe for a terminal.
void append_printable(byte_vector *text, const char *bytes, size_t size);

// ---- Text that goes straight out ----

void output_amount(struct output *out, uint64_t value, enum unit unit);
// Text from a recording, made safe for a terminal.
void output_printable(struct output *out, const char *text);

// The columns that a list such as "a,b", "+c", "all" or "none" chooses from a table whose rows start with their name.
MUST_CHECK struct error *fields_parse(const char *what, const char *text, const void *rows, size_t row_size,
                                      size_t row_count, uint32_t *chosen);
#define fields_choose(what, text, table, chosen) \
    fields_parse(what, text, table, sizeof((table)[0]), COUNT_OF(table), chosen)
