#include "arch/code.h"

#include <emmintrin.h>
#include <string.h>

enum { LONGEST_REFERENCE = 7 };

// The length of the reference that `bytes` would start, or zero. Its distance is its last four bytes.
static size_t match_reference(const uint8_t *bytes, enum reference_kind *kind)
{
    switch (bytes[0]) {
    case 0xe8:
    case 0xe9:
        *kind = bytes[0] == 0xe8 ? REFERENCE_CALL : REFERENCE_JUMP;
        return 5;
    case 0x0f:
        *kind = REFERENCE_BRANCH;
        return (bytes[1] & 0xf0) == 0x80 ? 6 : 0;
    case 0xff:
        *kind = bytes[1] == 0x15 ? REFERENCE_CALL_THROUGH : REFERENCE_JUMP_THROUGH;
        return bytes[1] == 0x15 || bytes[1] == 0x25 ? 6 : 0;
    case 0x48:
    case 0x4c:
        *kind = bytes[1] == 0x8d ? REFERENCE_ADDRESS : REFERENCE_LOAD;
        return (bytes[1] == 0x8d || bytes[1] == 0x8b) && (bytes[2] & 0xc7) == 0x05 ? 7 : 0;
    default:
        return 0;
    }
}

static __m128i matches(const uint8_t *bytes, uint8_t mask, uint8_t value)
{
    __m128i masked = _mm_and_si128(_mm_loadu_si128((const __m128i *)bytes), _mm_set1_epi8((char)mask));
    return _mm_cmpeq_epi8(masked, _mm_set1_epi8((char)value));
}

// One bit for each of 16 places that is worth a closer look.
static unsigned candidates_at(const uint8_t *bytes)
{
    __m128i found = matches(bytes, 0xfe, 0xe8);
    found |= matches(bytes, 0xff, 0x0f) & matches(bytes + 1, 0xf0, 0x80);
    found |= matches(bytes, 0xff, 0xff) & matches(bytes + 1, 0xcf, 0x05);
    found |= matches(bytes, 0xfb, 0x48) & matches(bytes + 1, 0xf9, 0x89) & matches(bytes + 2, 0xc7, 0x05);
    return (unsigned)_mm_movemask_epi8(found);
}

size_t code_find_references(struct code_view code, uint64_t *at, struct reference *out, size_t capacity)
{
    enum { STEP = 16 };
    size_t count = 0;
    for (; code_holds(code, *at) && count + STEP <= capacity; *at += STEP) {
        const uint8_t *bytes = code.bytes + (*at - code.address);
        size_t left = code.address + code.size - *at;
        uint8_t last[STEP + LONGEST_REFERENCE] = {0};
        if (left < sizeof(last))
            bytes = memcpy(last, bytes, left);
        for (unsigned candidates = candidates_at(bytes); candidates; candidates &= candidates - 1) {
            size_t offset = (size_t)__builtin_ctz(candidates);
            size_t length = match_reference(bytes + offset, &out[count].kind);
            if (!length || offset + length > left)
                continue;
            int32_t distance;
            memcpy(&distance, bytes + offset + length - sizeof(distance), sizeof(distance));
            out[count].source = *at + offset;
            out[count++].target = *at + offset + length + (uint64_t)(int64_t)distance;
        }
    }
    return count;
}

bool code_find_short_jump(struct code_view code, uint64_t start, uint64_t end, uint64_t *at, struct reference *out)
{
    enum { REACH = SHORT_REACH + SHORT_JUMP_SIZE };
    uint64_t first = start - code.address > REACH ? start - REACH : code.address;
    uint64_t last = end + REACH < code.address + code.size ? end + REACH : code.address + code.size;
    for (uint64_t source = *at > first ? *at : first; source + SHORT_JUMP_SIZE <= last; source++) {
        const uint8_t *bytes = code.bytes + (source - code.address);
        uint64_t target = source + SHORT_JUMP_SIZE + (uint64_t)(int64_t)(int8_t)bytes[1];
        if (target - start >= end - start)
            continue;
        if (bytes[0] == 0xeb || (bytes[0] & 0xf0) == 0x70 || (bytes[0] & 0xfc) == 0xe0) {
            *out = (struct reference){source, target, bytes[0] == 0xeb ? REFERENCE_JUMP : REFERENCE_BRANCH};
            *at = source + 1;
            return true;
        }
    }
    return false;
}

uint64_t code_find_stack_load(struct code_view code, uint64_t start, uint64_t end, uint32_t base, uint32_t offset)
{
    enum { HEAD_SIZE = 3 }; // the prefix, the opcode and the ModRM byte
    bool is_stack = base == DWARF_STACK_POINTER;
    if ((!is_stack && base != DWARF_FRAME_POINTER) || !code_holds(code, start) || !code_holds(code, end - 1))
        return 0;
    size_t offset_size = offset > INT8_MAX ? sizeof(offset) : offset || !is_stack;
    uint8_t modrm = (offset_size > 1 ? 0x80 : offset_size ? 0x40 : 0) | (is_stack ? 4 : 5), tail[5] = {0x24};
    memcpy(tail + is_stack, &offset, offset_size);
    size_t size = HEAD_SIZE + is_stack + offset_size;
    for (uint64_t at = start; at + size <= end; at += sizeof(__m128i)) {
        const uint8_t *bytes = code.bytes + (at - code.address);
        unsigned candidates = UINT16_MAX;
        if (code_holds(code, at + sizeof(__m128i) + HEAD_SIZE))
            candidates = (unsigned)_mm_movemask_epi8(matches(bytes + 1, 0xff, 0x8b) & matches(bytes + 2, 0xc7, modrm));
        for (; candidates; candidates &= candidates - 1) {
            size_t skipped = (size_t)__builtin_ctz(candidates);
            const uint8_t *load = bytes + skipped;
            if (at + skipped + size <= end && (load[0] & 0xfb) == 0x48 && load[1] == 0x8b &&
                (load[2] & 0xc7) == modrm && memcmp(load + HEAD_SIZE, tail, size - HEAD_SIZE) == 0)
                return at + skipped;
        }
    }
    return 0;
}
