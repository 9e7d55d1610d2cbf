#include "views/value_text.h"

#include "views/style.h"

#include <endian.h>
#include <inttypes.h>

// The digits of eight nibbles, the highest first.
static inline uint64_t hexadecimal_digits(uint32_t number)
{
    uint64_t nibbles = ((uint64_t)number << 16 | number) & 0x0000ffff0000ffff;
    nibbles = (nibbles << 8 | nibbles) & 0x00ff00ff00ff00ff;
    nibbles = (nibbles << 4 | nibbles) & 0x0f0f0f0f0f0f0f0f;
    uint64_t letters = (nibbles + 0x0606060606060606) >> 4 & 0x0101010101010101;
    return htobe64(nibbles + 0x3030303030303030 + letters * ('a' - '0' - 10));
}

// These three write at `at`, which has AMOUNT_ROOM, and return the end.
static inline char *put_hexadecimal(char *at, uint64_t number)
{
    *at++ = '0';
    if (!number)
        return at;
    *at++ = 'x';
    int zeros = __builtin_clzl(number) / 4;
    number <<= 4 * zeros;
    uint64_t digits[] = {hexadecimal_digits((uint32_t)(number >> 32)), hexadecimal_digits((uint32_t)number)};
    memcpy(at, &digits[0], sizeof(*digits));
    memcpy(at + sizeof(*digits), &digits[1], sizeof(*digits));
    return at + sizeof(digits) - zeros;
}

static inline char *put_decimal(char *at, uint64_t number, bool is_signed)
{
    bool is_negative = is_signed && (int64_t)number < 0;
    *at = '-';
    return put_number(at + is_negative, is_negative ? -number : number, 0);
}

static inline char *put_automatic(char *at, uint64_t number)
{
    enum { SMALL = 100000 };
    if (number >> 16 == 0xffff) // a negative int, in a register twice as wide
        number = (uint64_t)sign_extend(number, 32);
    return number + SMALL <= 2UL * SMALL ? put_decimal(at, number, true) : put_hexadecimal(at, number);
}

#define append_number(text, put, ...) append_commit(text, put(append_reserve(text, AMOUNT_ROOM), __VA_ARGS__))

static void put_quoted(byte_vector *out, struct cursor bytes, char quote)
{
    static const char letters[UINT8_MAX + 1] = {['\n'] = 'n', ['\t'] = 't', ['\r'] = 'r', ['\\'] = '\\'};
    char escaped[2 * UINT8_MAX + sizeof("\"...\"")], *end = escaped;
    bool is_cut = cursor_left(&bytes) == STRING_LONGEST, is_printable = true;
    *end++ = quote;
    for (const uint8_t *at = bytes.at; at < bytes.end - is_cut; at++) {
        if (letters[*at] || *at == (uint8_t)quote)
            *end++ = '\\';
        *end = (char)(letters[*at] ? letters[*at] : *at);
        is_printable &= *end >= ' ' && *end <= '~';
        end++;
    }
    end = stpcpy(end, is_cut ? "..." : "");
    *end++ = quote;
    if (is_printable)
        vector_append(out, escaped, (size_t)(end - escaped));
    else
        append_printable(out, escaped, (size_t)(end - escaped));
}

static void put_float(byte_vector *out, struct cursor bytes)
{
    union {
        float single;
        double usual;
        long double extended;
    } raw = {.extended = 0};
    size_t size = cursor_left(&bytes);
    cursor_read(&bytes, &raw, size);
    long double value = size == sizeof(float) ? raw.single : size == sizeof(double) ? raw.usual : raw.extended;
    long double magnitude = value < 0 ? -value : value;
    bool fits_six_decimals = magnitude == 0 || (magnitude >= 1e-4L && magnitude < 1e15L);
    append_format(out, fits_six_decimals ? "%Lf" : "%Le", value);
}

// The name that has the value, or else those whose bits make it up.
static void put_enum(byte_vector *out, const struct value_type *type, uint64_t number)
{
    uint64_t mask = UINT64_MAX >> (64 - 8 * type->size), left = number & mask;
    size_t start = out->count;
    bool are_flags = true;
    for (const char *name = type->detail, *sign; (sign = strchr(name, '='));) {
        char *end = NULL;
        uint64_t own = strtoull(sign + 1, &end, 0) & mask;
        bool is_exact = own == (number & mask);
        if (is_exact)
            out->count = start;
        if (is_exact || (own && (own & left) == own)) {
            append_text(out, out->count > start ? "|" : "");
            append_printable(out, name, (size_t)(sign - name));
            left &= ~own;
        }
        if (is_exact)
            return;
        are_flags &= own != 3; // a plain count has a third member
        name = end + (*end == ',');
    }
    if (out->count == start || !are_flags) {
        out->count = start;
        append_number(out, put_decimal, number, true);
    } else if (left) {
        append_text(out, "|");
        append_number(out, put_hexadecimal, left);
    }
}

static void put_pointer(byte_vector *out, struct catalog *catalog, uint64_t number)
{
    if (number - VALUE_NAMES_FUNCTION >= catalog->functions.count) {
        append_number(out, put_hexadecimal, number);
        return;
    }
    append_text(out, "&");
    append_text(out, catalog_name(catalog, (function_id)number));
}

static void put_value(byte_vector *out, struct catalog *catalog, const struct value_type *type, struct value value)
{
    switch ((enum value_format)type->format) {
    case VALUE_AUTOMATIC:
        append_number(out, put_automatic, value.number);
        break;
    case VALUE_SIGNED:
    case VALUE_UNSIGNED:
        append_number(out, put_decimal, value.number, type->format == VALUE_SIGNED);
        break;
    case VALUE_OCTAL:
        append_format(out, "%#" PRIo64, value.number);
        break;
    case VALUE_CHARACTER:
        put_quoted(out, cursor_take(&value.bytes, 1), '\'');
        break;
    case VALUE_FLOAT:
        put_float(out, value.bytes);
        break;
    case VALUE_STRING:
    case VALUE_STD_STRING:
        if (value.has_text)
            put_quoted(out, value.bytes, '"');
        else if (value.number)
            append_number(out, put_hexadecimal, value.number);
        append_text(out, !value.has_text && !value.number                     ? "NULL"
                         : value.has_text && type->format == VALUE_STD_STRING ? "s"
                                                                              : "");
        break;
    case VALUE_POINTER:
        put_pointer(out, catalog, value.number);
        break;
    case VALUE_ENUM:
        put_enum(out, type, value.number);
        break;
    case VALUE_STRUCT:
        append_printable(out, type->detail, strlen(type->detail));
        append_text(out, "{...}");
        break;
    case VALUE_UNKNOWN:
        append_text(out, "<optimized out>");
        break;
    default:
        append_number(out, put_hexadecimal, value.number);
    }
}

// Most values are integers or pointers that fill a register. False, and nothing done, for any other.
static inline bool put_quickly(byte_vector *out, const struct catalog *catalog, const struct value_type *type,
                               struct cursor *values, bool follows)
{
    struct cursor rest = *values;
    uint64_t number = cursor_u64(&rest);
    bool is_address = type->format == VALUE_POINTER && number - VALUE_NAMES_FUNCTION >= catalog->functions.count;
    if (UNLIKELY(type->size != sizeof(number) || type->is_hidden || rest.failed ||
                 !(is_address || type->format == VALUE_AUTOMATIC)))
        return false;
    char *at = append_reserve(out, 2 + AMOUNT_ROOM);
    at = stpcpy(at, ", ") - (follows ? 0 : 2);
    append_commit(out, is_address ? put_hexadecimal(at, number) : put_automatic(at, number));
    *values = rest;
    return true;
}

static __attribute__((noinline)) struct cursor
put_slowly(byte_vector *out, struct catalog *catalog, const struct value_type *type, struct cursor values, bool follows)
{
    struct value value = value_read(&values, type);
    if (!values.failed && !type->is_hidden) {
        append_text(out, follows ? ", " : "");
        put_value(out, catalog, type, value);
    }
    return values;
}

static void put_values(byte_vector *out, struct catalog *catalog, size_t first, size_t count, struct cursor notes)
{
    struct cursor values = notes_find(notes, NOTE_VALUES);
    size_t start = out->count;
    for (const struct value_type *type = catalog->types.items + first; count--; type++)
        if (!put_quickly(out, catalog, type, &values, out->count > start))
            values = put_slowly(out, catalog, type, values, out->count > start);
}

void value_text_arguments(byte_vector *out, struct catalog *catalog, function_id function, struct cursor notes)
{
    const struct function *own = catalog_function(catalog, function);
    put_values(out, catalog, own->first_type, own->argument_count, notes);
}

void value_text_result(byte_vector *out, struct catalog *catalog, function_id function, struct cursor notes)
{
    const struct function *own = catalog_function(catalog, function);
    put_values(out, catalog, own->first_type + own->argument_count, own->has_result, notes);
}
