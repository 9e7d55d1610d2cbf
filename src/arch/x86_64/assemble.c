#include "arch/x86_64/instruction.h"

// `after` bytes of the instruction follow the distance.
static void put_distance(struct assembly *out, uint64_t target, size_t after)
{
    uint32_t distance = (uint32_t)(target - (out->address + out->size + sizeof(distance) + after));
    out->fields[out->field_count].offset = (uint16_t)out->size;
    out->fields[out->field_count++].target = target;
    put(out, &distance, sizeof(distance));
}

void assemble_jump(struct assembly *out, uint64_t target)
{
    PUT(out, 0xe9);
    put_distance(out, target, 0);
}

void assemble_short_jump(struct assembly *out, uint64_t target)
{
    PUT(out, 0xeb, (uint8_t)(target - (out->address + out->size + SHORT_JUMP_SIZE)));
}

void assemble_jump_through(struct assembly *out, uint64_t pointer)
{
    PUT(out, 0xff, 0x25);
    put_distance(out, pointer, 0);
}

void assemble_padding(struct assembly *out, size_t size)
{
    for (; size > 5; size--)
        PUT(out, 0x66);
    if (size == 5)
        PUT(out, 0x0f, 0x1f, 0x44, 0, 0);
    else
        put(out, "\x90\x90\x90\x90", size);
}

void assemble_stub_entry(struct assembly *out, uint64_t body_pointer, uint64_t hook_pointer)
{
    PUT(out, 0xff, 0x35);
    put_distance(out, body_pointer, 0);
    assemble_jump_through(out, hook_pointer);
}

void assemble_distance(struct assembly *out, uint64_t target)
{
    put_distance(out, target, 0);
}

static void copy_instruction(struct assembly *out, const uint8_t *bytes, const struct instruction *instruction)
{
    if (!instruction->field_size) {
        put(out, bytes, instruction->length);
        return;
    }
    size_t after = instruction->length - instruction->field - 4U;
    put(out, bytes, instruction->field);
    put_distance(out, instruction->target, after);
    put(out, bytes + instruction->length - after, after);
}

static bool move_call(struct assembly *out, const uint8_t *bytes, uint64_t address,
                      const struct instruction *instruction)
{
    size_t modrm = 1;
    while (instruction->is_indirect && bytes[modrm - 1] != 0xff)
        modrm++;
    if (instruction->is_indirect) {
        bool is_far = (bytes[modrm] & 0x38) != 0x10;
        bool may_use_rsp = (bytes[modrm] & 7) == 4 && (bytes[modrm] >= 0xc0 || (bytes[modrm + 1] & 7) == 4);
        if (is_far || may_use_rsp)
            return false;
    }
    // A real call, over an int3, keeps the depth of the return predictor right; then its return address is overwritten.
    PUT(out, 0xe8, 1, 0, 0, 0, 0xcc);
    PUT(out, 0x50, 0x48, 0x8d, 0x05); // push %rax; lea next(%rip), %rax
    put_distance(out, address + instruction->length, 0);
    PUT(out, 0x48, 0x89, 0x44, 0x24, 0x08, 0x58); // mov %rax, 8(%rsp); pop %rax
    if (instruction->is_indirect) {
        copy_instruction(out, bytes, instruction);
        out->bytes[out->size - instruction->length + modrm] ^= 0x30; // call becomes jmp
    } else {
        assemble_jump(out, instruction->target);
    }
    return true;
}

bool assemble_moved(struct assembly *out, struct code_view code, uint64_t address,
                    const struct instruction *instruction)
{
    const uint8_t *bytes = code.bytes + (address - code.address);
    if (instruction->flow == FLOW_CALL)
        return move_call(out, bytes, address, instruction);
    if (instruction->field_size == 1) {
        uint8_t opcode = bytes[instruction->field - 1];
        if (opcode == 0xeb) {
            PUT(out, 0xe9);
        } else if ((opcode & 0xf0) == 0x70) {
            PUT(out, 0x0f, (uint8_t)(opcode + 0x10));
        } else { // loop and jrcxz have no long form: branch over a short jump over a long one
            put(out, bytes, instruction->field);
            PUT(out, SHORT_JUMP_SIZE, 0xeb, JUMP_SIZE, 0xe9);
        }
        put_distance(out, instruction->target, 0);
    } else if (instruction->field_size == 2) {
        return false;
    } else if (!instruction->is_padding || bytes[0] == 0xcc) {
        copy_instruction(out, bytes, instruction);
    }
    return true;
}
