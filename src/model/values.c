#include "model/values.h"

bool value_type_is_valid(const struct value_type *type)
{
    if (type->format == VALUE_STRUCT || type->format == VALUE_UNKNOWN)
        return type->size == 0;
    if (type->format == VALUE_FLOAT)
        return type->size == sizeof(float) || type->size == sizeof(double) || type->size == LONG_DOUBLE_SIZE;
    return type->format < VALUE_FORMAT_COUNT && type->size >= 1 && type->size <= sizeof(uint64_t);
}

struct value value_read(struct cursor *values, const struct value_type *type)
{
    size_t size = type->size;
    bool has_text = false;
    if (value_is_string(type)) {
        size = cursor_u8(values);
        has_text = size != STRING_UNREADABLE;
        size = has_text ? size : sizeof(uint64_t);
    }
    struct value value = {.has_text = has_text, .bytes = cursor_take(values, size)};
    if (!has_text && size && size <= sizeof(uint64_t)) {
        struct cursor bytes = value.bytes;
        value.number = cursor_unsigned(&bytes, size);
        if (type->format == VALUE_AUTOMATIC || type->format == VALUE_SIGNED || type->format == VALUE_ENUM)
            value.number = (uint64_t)sign_extend(value.number, (unsigned)size * 8);
    }
    return value;
}

bool values_find_argument(struct cursor values, const struct value_type *types, size_t count, unsigned number,
                          int64_t *out)
{
    for (const struct value_type *type = types; type < types + count; type++) {
        struct value value = value_read(&values, type);
        if (type->number != number || value.has_text || type->format == VALUE_FLOAT || !type->size)
            continue;
        // Of an argument whose width nobody gave, an int fills only the low half.
        bool is_negative_int = type->format == VALUE_AUTOMATIC && value.number >> 16 == 0xffff;
        *out = is_negative_int ? sign_extend(value.number, 32) : (int64_t)value.number;
        return !values.failed;
    }
    return false;
}
