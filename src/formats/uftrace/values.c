#include "formats/uftrace/values.h"

// Returns the end.
static inline uint8_t *convert_value(struct uftrace_value_context context, const struct uftrace_layout *layout,
                                     struct cursor stored, uint8_t *out)
{
    if (LIKELY(layout->type.size == sizeof(uint64_t) && !value_is_string(&layout->type))) {
        uint64_t pointee = uftrace_pointee(context.folder, layout, stored), value = cursor_u64(&stored);
        union uftrace_known known = {UNLIKELY(pointee) ? address_map_get(&context.epoch->functions, pointee) : 0};
        value = known.function ? VALUE_NAMES_FUNCTION + known.function - 1 : value;
        return mempcpy(out, &value, sizeof(value));
    }
    size_t size = layout->type.size;
    if (value_is_string(&layout->type))
        size = *out++ = (uint8_t)MIN(cursor_left(&stored), STRING_UNREADABLE - 1);
    cursor_read(&stored, out, size);
    return out + size;
}

uint32_t uftrace_take_values(struct uftrace_value_context context, function_id function, bool is_exit,
                             struct cursor *in)
{
    struct cursor rest = *in;
    uint8_t values[ARGUMENT_LIMIT * STRING_UNREADABLE], *out = values;
    struct uftrace_list list = uftrace_layouts_of(context.folder->layouts.items[function], is_exit);
    for (; list.at < list.end; list.at++)
        out = convert_value(context, list.at, uftrace_take_value(&rest, list.at), out);
    uftrace_skip_padding(&rest, in->at);
    *in = rest;
    return in->failed ? 0 : notes_add(context.notes, 0, NOTE_VALUES, values, (size_t)(out - values));
}
