// The wire format of protocol buffers.
#pragma once

#include "base/bytes.h"
#include "base/cursor.h"

enum wire_type { WIRE_VARINT = 0, WIRE_64 = 1, WIRE_SIZED = 2, WIRE_32 = 5 };

#define PROTOBUF_TAG(field, type) ((field) << 3 | (type))

static inline void protobuf_put_number(byte_vector *out, uint32_t field, uint64_t value)
{
    bytes_put_varint(out, PROTOBUF_TAG(field, WIRE_VARINT));
    bytes_put_varint(out, value);
}

static inline void protobuf_put_bytes(byte_vector *out, uint32_t field, const void *bytes, size_t size)
{
    bytes_put_varint(out, PROTOBUF_TAG(field, WIRE_SIZED));
    bytes_put_sized(out, bytes, size);
}

static inline void protobuf_put_text(byte_vector *out, uint32_t field, const char *text)
{
    protobuf_put_bytes(out, field, text, strlen(text));
}

// Begins a message or a packed list. Hand the result to protobuf_end().
static inline size_t protobuf_begin(byte_vector *out, uint32_t field)
{
    bytes_put_varint(out, PROTOBUF_TAG(field, WIRE_SIZED));
    vector_push(out, 0);
    return out->count;
}

static inline void protobuf_end(byte_vector *out, size_t start)
{
    uint8_t length[VARINT_MAX_SIZE];
    size_t size = out->count - start, extra = (size_t)(put_varint(length, size) - length) - 1;
    if (extra) {
        vector_extend(out, out->count + extra);
        memmove(out->items + start + extra, out->items + start, size);
    }
    memcpy(out->items + start - 1, length, extra + 1);
}

struct protobuf_field {
    uint64_t number;
    enum wire_type type;
    uint64_t value;      // zero if it is sized
    struct cursor bytes; // of its value, so that a packed list and a single varint read alike
};

// False at the end, and if the cursor fails.
static inline bool protobuf_next(struct cursor *in, struct protobuf_field *field)
{
    if (!cursor_left(in))
        return false;
    uint64_t tag = cursor_varint(in);
    *field = (struct protobuf_field){.number = tag >> 3, .type = tag & 7, .bytes = *in};
    if (field->type == WIRE_SIZED)
        field->bytes = cursor_sized(in);
    else if (field->type == WIRE_VARINT)
        field->value = cursor_varint(in);
    else if (field->type == WIRE_64 || field->type == WIRE_32)
        field->value = cursor_unsigned(in, field->type == WIRE_64 ? 8 : 4);
    else
        cursor_fail(in);
    field->bytes.end = in->at;
    if (!field->number)
        cursor_fail(in);
    return !in->failed;
}
