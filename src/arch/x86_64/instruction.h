// What the tracer's stubs and the branch sampler's code cache share in reading and writing instructions.
#pragma once

#include "arch/code.h"

#include <Zydis/Zydis.h>
#include <string.h>

// With no `operands`, it decodes as little as it can.
bool instruction_decode(struct code_view code, uint64_t address, ZydisDecodedInstruction *out,
                        ZydisDecodedOperand *operands);

static inline bool register_is_part_of(ZydisRegister part, ZydisRegister whole)
{
    return ZydisRegisterGetLargestEnclosing(ZYDIS_MACHINE_MODE_LONG_64, part) == whole;
}

static inline void put(struct assembly *out, const void *bytes, size_t size)
{
    memcpy(out->bytes + out->size, bytes, size);
    out->size += size;
}

#define PUT(out, ...) put(out, (const uint8_t[]){__VA_ARGS__}, sizeof((const uint8_t[]){__VA_ARGS__}))
