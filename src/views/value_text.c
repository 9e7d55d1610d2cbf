#include "views/value_text.h"

#include "base/text.h"
#include "views/style.h"

#include <inttypes.h>

static void put(byte_vector *out, const char *text)
{
    vector_append(out, text, strlen(text));
}

// Frees `text`.
static void put_owned(byte_vector *out, char *text)
{
    put(out, text);
    free(text);
}

static void put_hexadecimal(byte_vector *out, uint64_t number)
{
    put(out, number ? "0x" : "0");
    for (int shift = number ? (63 - __builtin_clzl(number)) / 4 * 4 : -1; shift >= 0; shift -= 4)
        vector_push(out, (uint8_t)"0123456789abcdef"[number >> shift & 15]);
}

static void put_decimal(byte_vector *out, uint64_t number, bool is_signed)
{
    char text[AMOUNT_ROOM];
    bool is_negative = is_signed && (int64_t)number < 0;
    put(out, is_negative ? "-" : "");
    vector_append(out, text, (size_t)(put_number(text, is_negative ? -number : number, 0) - text));
}

static void put_automatic(byte_vector *out, uint64_t number)
{
    enum { SMALL = 100000 };
    if (number >> 16 == 0xffff) // a negative int, in a register twice as wide
        number = (uint64_t)sign_extend(number, 32);
    if (number + SMALL <= 2UL * SMALL)
        put_decimal(out, number, true);
    else
        put_hexadecimal(out, number);
}

static void put_quoted(byte_vector *out, struct cursor bytes, char quote)
{
    static const char plain[] = "\n\t\r\\", letters[] = "ntr\\";
    SCOPED(vector) VECTOR(char) escaped = {0};
    bool is_cut = cursor_left(&bytes) == STRING_LONGEST;
    vector_push(&escaped, quote);
    for (const char *at = (const char *)bytes.at; at < (const char *)bytes.end - is_cut; at++) {
        const char *special = *at ? strchr(plain, *at) : NULL;
        if (special || *at == quote)
            vector_push(&escaped, '\\');
        vector_push(&escaped, *(special ? &letters[special - plain] : at));
    }
    vector_append(&escaped, "...", is_cut ? 3 : 0);
    vector_push(&escaped, quote);
    put_owned(out, text_printable_sized(escaped.items, escaped.count));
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
    put_owned(out, memory_format(fits_six_decimals ? "%Lf" : "%Le", value));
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
            put(out, out->count > start ? "|" : "");
            put_owned(out, text_printable_sized(name, (size_t)(sign - name)));
            left &= ~own;
        }
        if (is_exact)
            return;
        are_flags &= own != 3; // a plain count has a third member
        name = end + (*end == ',');
    }
    if (out->count == start || !are_flags) {
        out->count = start;
        put_decimal(out, number, true);
    } else if (left) {
        put(out, "|");
        put_hexadecimal(out, left);
    }
}

static void put_pointer(byte_vector *out, struct catalog *catalog, uint64_t number)
{
    if (number - VALUE_NAMES_FUNCTION >= catalog->functions.count) {
        put_hexadecimal(out, number);
        return;
    }
    put(out, "&");
    put(out, catalog_name(catalog, (function_id)number));
}

static void put_value(byte_vector *out, struct catalog *catalog, const struct value_type *type, struct value value)
{
    switch ((enum value_format)type->format) {
    case VALUE_AUTOMATIC:
        put_automatic(out, value.number);
        break;
    case VALUE_SIGNED:
    case VALUE_UNSIGNED:
        put_decimal(out, value.number, type->format == VALUE_SIGNED);
        break;
    case VALUE_OCTAL:
        put_owned(out, memory_format("%#" PRIo64, value.number));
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
            put_hexadecimal(out, value.number);
        put(out, !value.has_text && !value.number                     ? "NULL"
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
        put_owned(out, text_printable(type->detail));
        put(out, "{...}");
        break;
    case VALUE_UNKNOWN:
        put(out, "<optimized out>");
        break;
    default:
        put_hexadecimal(out, value.number);
    }
}

static void put_values(byte_vector *out, struct catalog *catalog, size_t first, size_t count, struct cursor notes)
{
    struct cursor values = notes_find(notes, NOTE_VALUES);
    size_t start = out->count;
    for (size_t i = first; i < first + count; i++) {
        const struct value_type *type = &catalog->types.items[i];
        struct value value = value_read(&values, type);
        if (values.failed || type->is_hidden)
            continue;
        put(out, out->count > start ? ", " : "");
        put_value(out, catalog, type, value);
    }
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
