// Arguments and return values. A NOTE_VALUES holds them one after another, as the function's types say.
#pragma once

#include "base/cursor.h"

// The numbers are part of the file format.
enum value_format {
    VALUE_AUTOMATIC, // decimal if small, else hexadecimal
    VALUE_SIGNED,
    VALUE_UNSIGNED,
    VALUE_HEXADECIMAL,
    VALUE_OCTAL,
    VALUE_CHARACTER,
    VALUE_FLOAT,
    VALUE_STRING,
    VALUE_STD_STRING,
    VALUE_POINTER, // an address, or VALUE_NAMES_FUNCTION and a function's id
    VALUE_ENUM,    // `detail` is NAME=NUMBER,NAME=NUMBER...
    VALUE_STRUCT,  // has no bytes; `detail` is the type's name
    VALUE_UNKNOWN, // has no bytes: the compiler dropped it
    VALUE_FORMAT_COUNT,
};

#define VALUE_NAMES_FUNCTION 0xfe00000000000000U

// A string is a byte for its length and that many bytes, or this byte and the eight of its address. One that has the
// longest length was longer still.
enum { STRING_UNREADABLE = 0xff, STRING_LONGEST = 97 };

enum { ARGUMENT_LIMIT = 32, LONG_DOUBLE_SIZE = 10 };

struct value_type {
    uint8_t format; // enum value_format
    uint8_t size;   // in bytes, unless a string: 1, 2, 4, 8, or LONG_DOUBLE_SIZE
    uint8_t number; // the N of argN, or zero
    bool is_hidden; // kept only for a condition or a weight
    const char *detail;
};

struct value {
    uint64_t number; // a string's address, if that is all that is known
    bool has_text;
    struct cursor bytes;
};

static inline bool value_is_string(const struct value_type *type)
{
    return type->format == VALUE_STRING || type->format == VALUE_STD_STRING;
}

bool value_type_is_valid(const struct value_type *type);
struct value value_read(struct cursor *values, const struct value_type *type);
// The integer argN among `values`. False if it is not there.
bool values_find_argument(struct cursor values, const struct value_type *types, size_t count, unsigned number,
                          int64_t *out);
