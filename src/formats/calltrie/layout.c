#include "formats/calltrie/layout.h"

#include "base/bytes.h"

#include <xxhash.h>

enum { LEAST_WORTH_PACKING = 96 };

uint64_t chunk_checksum(const void *payload, size_t size)
{
    return XXH3_64bits(payload, size);
}

uint32_t chunk_header_checksum(const struct chunk_header *header)
{
    return (uint32_t)XXH3_64bits(header, offsetof(struct chunk_header, header_checksum));
}

void block_write(byte_vector *out, ZSTD_CCtx *packer, const void *bytes, size_t size)
{
    bytes_put_varint(out, size);
    uint8_t *scratch = vector_reserve(out, VARINT_MAX_SIZE + size) + VARINT_MAX_SIZE;
    size_t packed = !packer || size < LEAST_WORTH_PACKING ? size : ZSTD_compress2(packer, scratch, size, bytes, size);
    if (ZSTD_isError(packed) || packed >= size) {
        bytes_put_sized(out, bytes, size);
        return;
    }
    bytes_put_varint(out, packed);
    memmove(out->items + out->count, scratch, packed);
    out->count += packed;
}

void block_read(struct cursor *in, ZSTD_DCtx *unpacker, size_t limit, byte_vector *out)
{
    uint64_t size = cursor_varint(in);
    struct cursor stored = cursor_sized(in);
    out->count = 0;
    if (size == cursor_left(&stored) && size <= limit)
        vector_append(out, stored.at, size);
    else if (size <= limit &&
             ZSTD_decompressDCtx(unpacker, vector_reserve(out, size), size, stored.at, cursor_left(&stored)) == size)
        out->count = size;
    else
        cursor_fail(in);
}
