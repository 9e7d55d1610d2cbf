#include "base/text.h"

#include "base/clock.h"

#include <ctype.h>
#include <inttypes.h>
#include <stdio.h>

const uint8_t text_digit_ranks[UINT8_MAX + 1] = {['0'] = 1, 2,  3,  4,  5,  6,          7,  8,  9,  10, ['A'] = 11,
                                                 12,        13, 14, 15, 16, ['a'] = 11, 12, 13, 14, 15, 16};

// The length of the character at `at` if it is well-formed UTF-8 (RFC 3629) past ASCII and no control code, else 0.
static size_t printable_length(const uint8_t *at, size_t left)
{
    size_t length = (size_t)__builtin_clz(~((uint32_t)at[0] << 24));
    if (length < 2 || length > 4 || length > left)
        return 0;
    uint32_t point = at[0] & (0x7fU >> length);
    for (size_t i = 1; i < length; i++) {
        if ((at[i] & 0xc0) != 0x80)
            return 0;
        point = point << 6 | (at[i] & 0x3f);
    }
    static const uint32_t least[] = {[2] = 0xa0, [3] = 0x800, [4] = 0x10000};
    bool surrogate = point >= 0xd800 && point <= 0xdfff;
    bool reorders = (point >= 0x202a && point <= 0x202e) || (point >= 0x2066 && point <= 0x2069);
    return point < least[length] || point > 0x10ffff || surrogate || reorders ? 0 : length;
}

static size_t printable_start(const char *text, size_t size)
{
    size_t at = 0;
    for (size_t length = 1; length; at += length) {
        while (at < size && text[at] >= ' ' && text[at] <= '~')
            at++;
        length = at < size ? printable_length((const uint8_t *)text + at, size - at) : 0;
    }
    return at;
}

bool text_is_printable(const char *text)
{
    return !text[printable_start(text, strlen(text))];
}

char *text_printable_sized(const char *text, size_t size)
{
    char *copy = memory_require(malloc(size * 4 + 1));
    char *out = copy;
    for (size_t at = 0; at < size;) {
        size_t length = printable_start(text + at, size - at);
        out = mempcpy(out, text + at, length);
        if ((at += length) < size)
            out += snprintf(out, 5, "\\x%02x", (uint8_t)text[at++]);
    }
    *out = '\0';
    return copy;
}

char *text_printable(const char *text)
{
    return text_printable_sized(text, strlen(text));
}

bool text_starts_with(const char *text, const char *prefix)
{
    return strncmp(text, prefix, strlen(prefix)) == 0;
}

bool text_in(const char *text, const char *const *list, size_t count)
{
    for (size_t i = 0; i < count; i++)
        if (strcmp(text, list[i]) == 0)
            return true;
    return false;
}

struct words words_split(const char *text, const char *separators)
{
    struct words words = {.storage = memory_require(strdup(text))};
    for (char *rest = words.storage, *word; (word = strsep(&rest, separators));) {
        word += strspn(word, " \t");
        for (char *end = word + strlen(word); end > word && isspace((uint8_t)end[-1]);)
            *--end = '\0';
        if (*word)
            vector_push(&words.list, word);
    }
    return words;
}

void words_fini(struct words *words)
{
    vector_fini(&words->list);
    free(words->storage);
}

struct error *text_to_number(const char *what, const char *text, uint64_t least, uint64_t most, uint64_t *out)
{
    char *end = NULL;
    errno = 0;
    *out = strtoull(text, &end, 10);
    if (!isdigit((uint8_t)*text) || *end || errno || *out < least || *out > most)
        return error_new("%s: '%s' is not a whole number from %" PRIu64 " to %" PRIu64, what, text, least, most);
    return NULL;
}

struct error *text_to_nanoseconds(const char *what, const char *text, uint64_t bare_unit, uint64_t *out)
{
    static const struct {
        const char *name;
        uint64_t nanoseconds;
    } units[] = {{"ns", 1},          {"nsec", 1},          {"us", 1000},        {"usec", 1000},
                 {"ms", 1000000},    {"msec", 1000000},    {"s", SECOND},       {"sec", SECOND},
                 {"m", 60000000000}, {"min", 60000000000}, {"h", 3600000000000}};
    static const char digits[] = "0123456789";

    size_t whole = strspn(text, digits);
    const char *fraction = text + whole + (text[whole] == '.');
    size_t decimals = strspn(fraction, digits);
    if (whole + decimals == 0)
        return error_new("%s: '%s' is not a time, such as 10us or 1.5ms", what, text);
    const char *unit_name = fraction + decimals + strspn(fraction + decimals, " ");
    uint64_t unit = bare_unit;
    if (*unit_name) {
        size_t row = 0;
        SCOPED(memory) char *context = memory_format("%s: the unit of '%s'", what, text);
        TRY(text_choose(context, unit_name, units, &row));
        unit = units[row].nanoseconds;
    }
    // Integers throughout: a timestamp has more digits than a double.
    uint64_t part = 0;
    for (size_t i = decimals; i--;)
        part = (part + (uint64_t)(fraction[i] - '0') * unit) / 10;
    errno = 0;
    uint64_t count = whole ? strtoull(text, NULL, 10) : 0;
    if (errno || __builtin_mul_overflow(count, unit, out) || __builtin_add_overflow(*out, part, out))
        return error_new("%s: '%s' is too long a time", what, text);
    return NULL;
}

struct error *text_to_row(const char *what, const char *text, const void *rows, size_t row_size, size_t row_count,
                          size_t *out)
{
    SCOPED(vector) VECTOR(char) names = {0};
    for (*out = 0; *out < row_count; ++*out) {
        const char *name = *(const char *const *)((const char *)rows + *out * row_size);
        if (!name)
            continue;
        if (strcasecmp(name, text) == 0)
            return NULL;
        vector_append(&names, ", ", names.count ? 2 : 0);
        vector_append(&names, name, strlen(name));
    }
    return error_new("%s: '%s' is not one of %.*s", what, text, (int)names.count, names.items);
}

struct error *text_to_period(const char *what, const char *text, uint64_t bare_unit, uint64_t *out)
{
    TRY(text_to_nanoseconds(what, text, bare_unit, out));
    return *out ? NULL : error_new("%s: it must be more than zero", what);
}

struct error *text_to_bytes(const char *what, const char *text, uint64_t least, uint64_t *out)
{
    static const char *const units[] = {"", "b", "k", "kb", "m", "mb", "g", "gb"};
    char *unit = NULL;
    uint64_t number = strtoull(text, &unit, 10);
    unit += strspn(unit, " ");
    for (size_t i = 0; i < COUNT_OF(units); i++)
        if (strcasecmp(unit, units[i]) == 0 && number < 1UL << 33 && (*out = number << i / 2 * 10) >= least)
            return NULL;
    return error_new("%s: '%s' is not a size of at least %" PRIu64 "K; write for example 64M", what, text, least >> 10);
}
