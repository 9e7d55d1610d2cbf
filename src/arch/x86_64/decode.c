#include "arch/x86_64/instruction.h"

bool instruction_decode(struct code_view code, uint64_t address, ZydisDecodedInstruction *out,
                        ZydisDecodedOperand *operands)
{
    ZydisDecoder decoder;
    ZydisDecoderInit(&decoder, ZYDIS_MACHINE_MODE_LONG_64, ZYDIS_STACK_WIDTH_64);
    if (!code_holds(code, address))
        return false;
    const uint8_t *bytes = code.bytes + (address - code.address);
    size_t left = code.address + code.size - address;
    if (operands)
        return ZYAN_SUCCESS(ZydisDecoderDecodeFull(&decoder, bytes, left, out, operands));
    ZydisDecoderEnableMode(&decoder, ZYDIS_DECODER_MODE_MINIMAL, ZYAN_TRUE);
    return ZYAN_SUCCESS(ZydisDecoderDecodeInstruction(&decoder, NULL, bytes, left, out));
}

static enum flow flow_of(const ZydisDecodedInstruction *decoded)
{
    switch (decoded->mnemonic) {
    case ZYDIS_MNEMONIC_CALL:
        return FLOW_CALL;
    case ZYDIS_MNEMONIC_JMP:
        return FLOW_JUMP;
    case ZYDIS_MNEMONIC_RET:
    case ZYDIS_MNEMONIC_UD1:
    case ZYDIS_MNEMONIC_UD2:
    case ZYDIS_MNEMONIC_HLT:
        return FLOW_END;
    default:
        return decoded->raw.imm[0].is_relative ? FLOW_BRANCH : FLOW_ON;
    }
}

static struct instruction describe(const ZydisDecodedInstruction *decoded, uint64_t address)
{
    struct instruction out = {
        .length = decoded->length,
        .flow = flow_of(decoded),
        .is_return = decoded->mnemonic == ZYDIS_MNEMONIC_RET,
        .starts_with_lock = decoded->raw.prefix_count && decoded->raw.prefixes[0].value == 0xf0,
        .is_padding = decoded->mnemonic == ZYDIS_MNEMONIC_NOP || decoded->mnemonic == ZYDIS_MNEMONIC_INT3,
        .is_landing_mark = decoded->mnemonic == ZYDIS_MNEMONIC_ENDBR64,
    };
    int64_t distance = 0;
    if (decoded->raw.imm[0].is_relative) {
        out.field = decoded->raw.imm[0].offset;
        out.field_size = decoded->raw.imm[0].size / 8;
        distance = decoded->raw.imm[0].value.s;
    } else if (decoded->raw.disp.size == 32 && decoded->raw.modrm.mod == 0 && decoded->raw.modrm.rm == 5) {
        out.field = decoded->raw.disp.offset;
        out.field_size = 4;
        distance = decoded->raw.disp.value;
    }
    out.is_indirect = (out.flow == FLOW_CALL || out.flow == FLOW_JUMP) && !decoded->raw.imm[0].is_relative;
    out.target = out.field_size ? address + out.length + (uint64_t)distance : 0;
    return out;
}

bool code_decode(struct code_view code, uint64_t address, struct instruction *out)
{
    ZydisDecodedInstruction decoded;
    if (!instruction_decode(code, address, &decoded, NULL))
        return false;
    *out = describe(&decoded, address);
    return true;
}

enum use { USE_NONE, USE_CALLED, USE_READ, USE_REPLACED };

static enum use use_of(const ZydisDecodedInstruction *decoded, const ZydisDecodedOperand *operands, ZydisRegister held)
{
    if (decoded->mnemonic == ZYDIS_MNEMONIC_NOP)
        return USE_NONE;
    if (decoded->mnemonic == ZYDIS_MNEMONIC_XOR && operands[0].type == ZYDIS_OPERAND_TYPE_REGISTER &&
        operands[1].type == ZYDIS_OPERAND_TYPE_REGISTER && operands[0].reg.value == operands[1].reg.value)
        return register_is_part_of(operands[0].reg.value, held) ? USE_REPLACED : USE_NONE;
    enum use use = USE_NONE;
    for (const ZydisDecodedOperand *operand = operands; operand < operands + decoded->operand_count; operand++) {
        if (operand->type == ZYDIS_OPERAND_TYPE_MEMORY &&
            (register_is_part_of(operand->mem.base, held) || register_is_part_of(operand->mem.index, held)))
            return USE_READ;
        if (operand->type != ZYDIS_OPERAND_TYPE_REGISTER || !register_is_part_of(operand->reg.value, held))
            continue;
        if (decoded->mnemonic == ZYDIS_MNEMONIC_CALL || decoded->mnemonic == ZYDIS_MNEMONIC_JMP)
            return USE_CALLED;
        if (operand->actions != ZYDIS_OPERAND_ACTION_WRITE)
            return USE_READ;
        use = USE_REPLACED;
    }
    return use;
}

bool code_load_is_only_called(struct code_view function, uint64_t address)
{
    enum { PATH_LIMIT = 512 };
    ZydisDecodedInstruction decoded;
    ZydisDecodedOperand operands[ZYDIS_MAX_OPERAND_COUNT];
    if (!instruction_decode(function, address, &decoded, operands) || operands[0].type != ZYDIS_OPERAND_TYPE_REGISTER)
        return false;
    ZydisRegister held = operands[0].reg.value;
    bool outlives_calls = held == ZYDIS_REGISTER_RBX || held == ZYDIS_REGISTER_RBP || held >= ZYDIS_REGISTER_R12;

    uint64_t paths[PATH_LIMIT] = {address + decoded.length};
    size_t path_count = 1;
    bool is_called = false;
    for (size_t path = 0; path < path_count; path++)
        for (uint64_t at = paths[path]; instruction_decode(function, at, &decoded, operands); at += decoded.length) {
            struct instruction instruction = describe(&decoded, at);
            enum use use = use_of(&decoded, operands, held);
            bool is_local =
                instruction.flow != FLOW_CALL && !instruction.is_indirect && code_holds(function, instruction.target);
            bool leaves = instruction.flow != FLOW_ON && !is_local;
            // A register that calls do not keep may be an argument or a result, and a switch may go anywhere.
            if (use == USE_READ || (leaves && use != USE_CALLED &&
                                    (!outlives_calls || (instruction.flow == FLOW_JUMP && instruction.is_indirect))))
                return false;
            is_called |= use == USE_CALLED;
            if (instruction.flow != FLOW_ON && is_local) {
                size_t known = 0;
                while (known < path_count && paths[known] != instruction.target)
                    known++;
                if (known == PATH_LIMIT)
                    return false;
                paths[known] = instruction.target;
                path_count += known == path_count;
            }
            if (use == USE_REPLACED || instruction.flow >= FLOW_JUMP || (leaves && !outlives_calls))
                break;
        }
    return is_called;
}

bool code_is_entry_frame(const uint8_t *rules, size_t size)
{
    // def_cfa rsp+8; the return address at CFA-8; then nothing but padding.
    static const uint8_t usual[] = {0x0c, 7, 8, 0x90, 1};
    if (size < sizeof(usual) || memcmp(rules, usual, sizeof(usual)) != 0)
        return false;
    for (size_t i = sizeof(usual); i < size; i++)
        if (rules[i])
            return false;
    return true;
}

uint64_t code_find_main(struct code_view code, uint64_t entry)
{
    ZydisDecodedInstruction decoded;
    ZydisDecodedOperand operands[ZYDIS_MAX_OPERAND_COUNT];
    uint64_t argument = 0;
    for (uint64_t at = entry; instruction_decode(code, at, &decoded, operands) && flow_of(&decoded) == FLOW_ON;
         at += decoded.length)
        if (use_of(&decoded, operands, ZYDIS_REGISTER_RDI) == USE_REPLACED)
            argument =
                decoded.mnemonic == ZYDIS_MNEMONIC_LEA ? describe(&decoded, at).target : decoded.raw.imm[0].value.u;
    return argument;
}
